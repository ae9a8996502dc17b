package detect_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

const (
	cachedProducts = `{match: "product:*", data: mutable, apply: [local_cache]}`
	fleetSecret    = "a secret of sixteen bytes"
)

// A want is the requests a second that a fleet has for one key on partition p3.
type want struct {
	key, op string
	rate    int
}

// A fleet posts its traffic once a second, and does what the detector's status tells it to.
type fleet struct {
	name     string
	capacity string // 500 requests if empty
	rules    func(at int) string
	seconds  int
	wants    func(at int) []want
	// passes is the part of a key's requests that gets past its cache, if it is more than one a TTL.
	passes  float64
	latency func(load int) float64 // 1 ms if nil
	resizes bool
	// follows says which remedies the fleet has, if not all.
	follows func(action string) bool
	// outline has a line for each change to an incident.
	outline []string
	says    []string // fragments of some update's text
}

func always[T any](value T) func(int) T { return func(int) T { return value } }

func during(from, until int, wants ...want) func(int) []want {
	return func(at int) []want {
		if at < from || at >= until {
			return nil
		}
		return wants
	}
}

func (f fleet) policyAt(t *testing.T, at int) *policy.Policy {
	text := fmt.Sprintf(`{redact_secret: %q, sources: [{name: shop, capacity: {%s}, keys: [%s]}]}`, fleetSecret, strings.TrimSpace(cmp.Or(f.capacity, "requests: 500")), f.rules(at))
	return policytest.Parse(t, text)
}

// absorb returns how many of a key's requests the remedies that are on keep from the store.
func (f fleet) absorb(w want, in alert.Incident) (remedy string, absorbed int) {
	for _, r := range in.Remedies {
		switch {
		case !slices.Contains(in.Apply, r.Action), f.follows != nil && !f.follows(r.Action):
		case r.Action == "local_cache" && w.op == "read", r.Action == "batch_writes" && w.op == "write":
			return r.Action, w.rate - max(1, int(f.passes*float64(w.rate)))
		case r.Action == "limit_key":
			remedy, absorbed = r.Action, max(w.rate-int(r.Rate), 0)
		}
	}
	return remedy, absorbed
}

func (f fleet) lines(at int, source *policy.Source, firing []alert.Incident) []byte {
	wants := slices.Clone(f.wants(at))
	for i := range 20 {
		wants = append(wants, want{fmt.Sprint("user:", i), "read", 5})
	}
	absorbed, remedies, load := make([]int, len(wants)), make([]string, len(wants)), 0
	for i, w := range wants {
		listed := place.Key(source, []byte(fleetSecret), w.key)
		if j := slices.IndexFunc(firing, func(in alert.Incident) bool { return in.Key == listed }); j >= 0 {
			remedies[i], absorbed[i] = f.absorb(w, firing[j])
		}
		load += w.rate - absorbed[i]
	}
	latency := 1.0
	if f.latency != nil {
		latency = f.latency(load)
	}
	var text []byte
	const line = `{"ts":%q,"span_ms":1000,"key":%q,"op":%q,"partition":%q,"count":%d,"absorbed":%d,"remedy":%q,"latency_ms":%g}` + "\n"
	now := instant(float64(at) + 0.3).Format(time.RFC3339Nano)
	for i, w := range wants {
		text = fmt.Appendf(text, line, now, w.key, w.op, "p3", w.rate, absorbed[i], remedies[i], latency)
	}
	for i := range 60 {
		text = fmt.Appendf(text, line, now, fmt.Sprint("cart:", i), "read", fmt.Sprint("p", i%3), 5, 0, "", 1.0)
	}
	return text
}

// run hands the source to a new detector every few seconds, and at each change of policy.
func (f fleet) run(t *testing.T) (updates []alert.Incident) {
	var (
		flushes            []*flush.Flush
		kafkaPartitionPace summary.Pace
		detector           *detect.Detector
	)
	for at := range f.seconds {
		p := f.policyAt(t, at)
		source, limits := p.Sources[0], p.DetectFor(p.Sources[0])
		if at%7 == 0 || f.rules(at) != f.rules(at-1) {
			detector = takeOver(t, detector, detect.New(source, limits, detect.Options{}), flushes)
		}
		now := instant(float64(at) + 0.5)
		writer := batch.NewWriter(place.NewPlacer(source, p.Secret()))
		snapshot := detector.Status()
		if intake, err := writer.AddLines(f.lines(at, source, snapshot.Firing()), nil, now, time.Minute); err != nil || intake.Rejected > 0 {
			t.Fatal(err, intake.Problem)
		}
		folder := summary.NewFolder(source, limits.Window, p.Secret())
		for _, message := range writer.Messages() {
			if err := batch.Into(folder, &kafkaPartitionPace, now.UnixNano()).Read(message); err != nil {
				t.Fatal(err)
			}
		}
		next, _ := folder.Flush()
		kafkaPartition := flush.Progress{Topic: "records", Offset: int64(at), CaughtUp: true}
		kafkaPartitionPace.Report(&kafkaPartition, now.UnixNano(), source.Lateness)
		next.Wall, next.Topics, next.Progress = now.UnixNano(), []flush.Topic{{Name: "records", Partitions: 1}}, []flush.Progress{kafkaPartition}
		flushes = append(flushes, next)
		detector.Apply(next, detect.Span{First: int64(at), Last: int64(at)})
		updates = append(updates, detector.Take().Updates...)
	}
	return updates
}

func takeOver(t *testing.T, last, next *detect.Detector, flushes []*flush.Flush) *detect.Detector {
	if last == nil {
		return next
	}
	checkpoint, err := last.Checkpoint(int64(len(flushes)))
	if err != nil {
		t.Fatal(err)
	}
	from, err := next.Restore(checkpoint)
	if err != nil {
		t.Fatal(err)
	}
	for offset := from; offset < int64(len(flushes)); offset++ {
		next.Apply(flushes[offset], detect.Span{First: offset, Last: offset})
	}
	return next
}

// changes numbers the incidents, and gives each one's key, actions and outcome whenever those change.
func changes(updates []alert.Incident) (lines []string) {
	var ids []string
	last := map[string]string{}
	for _, in := range updates {
		if !slices.Contains(ids, in.ID) {
			ids = append(ids, in.ID)
		}
		key, _, _ := strings.Cut(cmp.Or(in.Key, string(in.Kind)), "~")
		state := cmp.Or(wording.Outcome(&in), string(in.Severity))
		if in.State == alert.Resolved {
			state = "resolved"
		}
		line := fmt.Sprint(slices.Index(ids, in.ID)+1, " ", key, " ", in.Apply, " ", state)
		if line != last[in.ID] {
			lines = append(lines, line)
		}
		last[in.ID] = line
	}
	return lines
}

func TestARemedyKeepsOneIncidentOpenAndSaysWhatItDoes(t *testing.T) {
	t.Parallel()
	product := want{"product:1", "read", 2000}
	cachedAndOver := []string{"1 product:1 [local_cache] page", "1 product:1 [local_cache] mitigated", "1 product:1 [] resolved"}
	for _, f := range []fleet{
		{
			name: "a cache", rules: always(cachedProducts), seconds: 300, wants: during(10, 220, product), outline: cachedAndOver,
			says: []string{"mitigated: local_cache answers 99.9% of 2,000 reads/s; p3 is back to 20% of capacity", "Applied: Clients keep it in memory for 1 s"},
		},
		{
			name: "no apply", rules: always(`{match: "product:*", data: mutable}`), seconds: 60, wants: during(10, 60, product),
			outline: []string{"1 product:1 [] page"}, says: []string{"Then: Services that use keyheat's client could apply limit_key, local_cache and coalesce"},
		},
		{
			name: "demand that falls to what the store can take", rules: always(cachedProducts), seconds: 120, outline: cachedAndOver,
			wants: func(at int) []want {
				return slices.Concat(during(10, 40, product)(at), during(40, 120, want{"product:1", "read", 150})(at))
			},
		},
		{
			name: "demand that falls, but not that far", rules: always(cachedProducts), seconds: 120, outline: cachedAndOver[:2],
			wants: func(at int) []want {
				return slices.Concat(during(10, 40, product)(at), during(40, 120, want{"product:1", "read", 450})(at))
			},
		},
		{
			name: "a cache that half of the fleet lacks", rules: always(cachedProducts), seconds: 150, wants: during(10, 150, product), passes: 0.5,
			outline: []string{"1 product:1 [local_cache] page", "1 product:1 [local_cache] the remedy is not enough"},
			says:    []string{"not enough: local_cache answers 50% of 2,000 reads/s; p3 is still at 2.2 times capacity"},
		},
		{
			name: "apply is taken out and put back", seconds: 120, wants: during(10, 120, product),
			rules: func(at int) string {
				if at >= 50 && at < 80 {
					return `{match: "product:*", data: mutable}`
				}
				return cachedProducts
			},
			outline: slices.Concat(cachedAndOver[:2], []string{"1 product:1 [] mitigated", "1 product:1 [] page"}, cachedAndOver[:2]),
		},
		{
			name: "a balance beside it", rules: always(cachedProducts + `, {match: "balance:*", data: transactional}`), seconds: 100,
			wants:   during(10, 100, product, want{"balance:1", "read", 1900}),
			outline: []string{"1 product:1 [local_cache] page", "2 balance:1 [] page", "1 product:1 [local_cache] mitigated"},
			says:    []string{"reads/s; the harm that is left comes from balance:1"},
		},
		{
			name: "a second key of its family does not take its place", rules: always(cachedProducts), seconds: 100,
			wants: func(at int) []want {
				return slices.Concat(during(10, 100, product)(at), during(40, 100, want{"product:2", "read", 2000})(at))
			},
			outline: []string{
				"1 product:1 [local_cache] page", "1 product:1 [local_cache] mitigated", "2 product:2 [local_cache] page", "2 product:2 [local_cache] mitigated",
			},
		},
		{
			name: "a limit keeps its size", rules: always(`{match: "balance:*", data: transactional, apply: [limit_key]}`), seconds: 200,
			wants: during(10, 200, want{"balance:1", "write", 2000}), outline: []string{"1 balance:1 [limit_key] page", "1 balance:1 [limit_key] mitigated"},
			says: []string{"limit_key refuses 88% of 2,000 writes/s; p3 is back to 70% of capacity"},
		},
		{
			name: "a limit takes the room that a cache has made", resizes: true, seconds: 150, wants: during(10, 150, product, want{"balance:1", "read", 1900}),
			rules: always(cachedProducts + `, {match: "balance:*", data: transactional, apply: [limit_key]}`),
			outline: []string{
				"1 product:1 [local_cache] page", "2 balance:1 [limit_key] page", "1 product:1 [local_cache] mitigated", "2 balance:1 [limit_key] mitigated",
			},
			says: []string{"Now: Wait a few seconds for clients to limit it to 50 requests/s", "Applied: Clients limit it to 240 requests/s"},
		},
		{
			name: "a counter gets only what suits its writes", rules: always(`{match: "likes:*", data: counter, apply: [local_cache, batch_writes]}`), seconds: 60,
			wants: during(10, 60, want{"likes:1", "write", 2000}), outline: []string{"1 likes:1 [batch_writes] page", "1 likes:1 [batch_writes] mitigated"},
		},
		{
			name: "a key that was transactional stays so", seconds: 40, wants: during(10, 40, product), outline: []string{"1 product:1 [] page"},
			rules: always(`{match: "product:1", data: transactional, expires: 2020-01-01}, ` + cachedProducts),
		},
		{
			name: "a rule that expires", seconds: 70, wants: during(10, 70, product),
			rules:   always(fmt.Sprintf(`{match: "product:*", data: mutable, apply: [local_cache], expires: %s}`, instant(40).Format(time.RFC3339))),
			outline: slices.Concat(cachedAndOver[:2], []string{"1 product:1 [] mitigated", "1 product:1 [] page"}),
		},
		{
			name: "a redacted key", seconds: 100, wants: during(10, 100, want{"session:vip-7", "read", 2000}),
			rules:   always(`{match: "session:vip*", data: mutable, apply: [local_cache]}, {match: "session:*", redact: true}`),
			outline: []string{"1 session: [local_cache] page", "1 session: [local_cache] mitigated"},
		},
		{
			name: "no capacity is declared", capacity: " ", rules: always(cachedProducts), seconds: 250, wants: during(70, 170, product), outline: cachedAndOver,
			latency: func(load int) float64 { return max(1, float64(load-1000)/20) }, says: []string{"latency on p3 is back to 1 ms"},
		},
	} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			updates := f.run(t)
			var text strings.Builder
			for _, in := range updates {
				fmt.Fprintln(&text, wording.Text(&in))
			}
			if got := changes(updates); !slices.Equal(got, f.outline) {
				t.Fatalf("got %q\nwant %q\n%s", got, f.outline, &text)
			}
			for _, fragment := range f.says {
				if !strings.Contains(text.String(), fragment) {
					t.Errorf("want %q in:\n%s", fragment, &text)
				}
			}
			requireTrueClaims(t, updates)
			if !f.resizes {
				requireSteadySizes(t, updates)
			}
		})
	}
}

// requireSteadySizes also checks that each update's switches account for what it applies.
func requireSteadySizes(t *testing.T, updates []alert.Incident) {
	sizes := map[string]alert.Remedy{}
	for _, in := range updates {
		on := map[string]bool{}
		for _, s := range in.Switches {
			on[s.Action] = s.On
		}
		for _, r := range in.Remedies {
			if slices.Contains(in.Apply, r.Action) != on[r.Action] {
				t.Errorf("update %d applies %v after %+v", in.Seq, in.Apply, in.Switches)
			}
			r.Now = false
			last, known := sizes[in.ID+r.Action]
			if applied := strings.HasPrefix(r.Text, "Clients"); !applied || !strings.HasPrefix(last.Text, "Clients") {
				last.Text = r.Text // it is worded anew once clients report it
			}
			if slices.Contains(in.Apply, r.Action) && in.Mitigation != nil && known && r != last {
				t.Errorf("update %d has resized %+v to %+v", in.Seq, last, r)
			}
			sizes[in.ID+r.Action] = r
		}
	}
}

// Two keys are nearly all of the usual traffic. Their sender stalls as they turn hot, so windows wait for it.
// By the time that it is back, both are blamed and one is absorbed.
func TestARemedyThatWorksIsNoMissingSender(t *testing.T) {
	const onset = 20
	for stall := onset + 1; stall < onset+5; stall++ {
		updates := fleet{capacity: "requests: 30000", rules: always(cachedProducts), seconds: 90, wants: func(at int) []want {
			rate := 10_000
			if at == stall {
				return nil
			} else if at >= onset {
				rate = 40_000
			}
			return []want{{"product:1", "read", rate}, {"balance:1", "read", rate}}
		}}.run(t)
		if !slices.ContainsFunc(updates, func(in alert.Incident) bool { return in.Key == "product:1" && in.Mitigated }) {
			t.Errorf("with a stall at %d s, none of %d updates is mitigated", stall, len(updates))
		}
	}
}
