package detect_test

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

// A timeline is some traffic and every incident that it must raise. Trouble
// begins at 40 s as a rule, when the baselines have formed.
type timeline struct {
	name           string
	source, detect string // the policy, in YAML's flow style; with neither there is no policy file
	seconds        int    // 50 if 0
	partitions     int    // p0 and so on; 8 if 0
	unplaced       bool   // the logs do not name them
	disorder       int    // a third of the records are logged this many seconds late

	flows   []flow
	effects []effect
	feed    []gauge
	changes []posted
	want    []expected
}

// A posted change happens at one time and reaches keyheat then, or at arrives.
type posted struct {
	at, ends, arrives float64
	correlate.Change
}

// An expected incident. Its facts are fragments of what factsOf gives, and one that starts with ! must be absent.
type expected struct {
	verdicts     string   // each that it passes through, such as "notice hot_key k > page hot_key k > over at 70 > page hot_key k"
	fires, slack float64  // the time by which it has lasted, and how much later its first update may be
	resolves     float64  // to within slack; 0 if it must stay firing
	facts        []string // of the first update with its last verdict
	finally      []string // of its last update while firing
	updates      int      // if set, how many there are
}

func facts(fragments ...string) []string { return fragments }

// The usual store has room for 200 requests a second on each of 8 partitions, and its busiest takes about 50.
const roomy = "capacity: {requests: 200}"

// calm returns ordinary traffic, with more flows on top.
func calm(more ...flow) []flow { return append(more, flow{key: "item:*", rate: 240, miss: 0.05}) }

func instant(seconds float64) time.Time {
	return time.Date(2026, 5, 4, 9, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func secondsOf(at time.Time) float64 { return at.Sub(instant(0)).Seconds() }

// sentAt is the wall time of an update, which tells of an earlier window.
func sentAt(in alert.Incident) float64 { return secondsOf(in.At) + in.Evidence.DataAgeSeconds }

var seeds = flag.Uint64("seeds", 1, "how many seeds to play each timeline with")

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // a timeline makes much garbage, and keeps little
	m.Run()
}

// play checks each timeline with one seed, or with as many as -seeds says. Under -race, which is
// some 15 times slower and has no goroutines to watch in a detector, it checks the first two of each test.
func play(t *testing.T, timelines ...timeline) {
	t.Parallel()
	if testkit.UnderRace() {
		timelines = timelines[:min(len(timelines), 2)]
	}
	for _, line := range timelines {
		t.Run(line.name, func(t *testing.T) {
			t.Parallel()
			for seed := range max(*seeds, 1) {
				updates := line.run(t, seed).Updates
				if faults := line.faults(updates); len(faults) > 0 {
					t.Fatalf("seed %d: %s\n%s", seed, strings.Join(faults, "; "), outline(updates))
				}
				if seed == 0 && len(updates) > 0 && testing.Verbose() {
					t.Log(wording.Text(&updates[0]))
				}
			}
		})
	}
}

func (line timeline) policy(t *testing.T) *policy.Policy {
	if line.source == "" && line.detect == "" {
		return policy.Default("shop")
	}
	return policytest.Parse(t, fmt.Sprintf("sources: [{name: shop, %s}]\ndetect: {%s}", line.source, line.detect))
}

// flushes returns one a second, as one replica would send them.
func (line timeline) flushes(t *testing.T, seed uint64) iter.Seq[*flush.Flush] {
	line.seconds, line.partitions = cmp.Or(line.seconds, 50), cmp.Or(line.partitions, 8)
	p := line.policy(t)
	folder := summary.NewFolder(p.Sources[0], p.DetectFor(p.Sources[0]).Window, []byte("secret"))
	s := store{timeline: &line, rng: rand.New(rand.NewPCG(seed, 0))}
	delayed := map[int][]ingest.Record{}
	return func(yield func(*flush.Flush) bool) {
		for now := range line.seconds + line.disorder {
			s.second(float64(now), func(r *ingest.Record) {
				if line.disorder == 0 || s.rng.IntN(3) > 0 {
					folder.Add(r)
					return
				}
				delayed[now+line.disorder], *r = append(delayed[now+line.disorder], *r), ingest.Record{}
			})
			for _, r := range delayed[now] {
				folder.Add(&r)
			}
			line.addFeeds(folder, now)
			f, _ := folder.Flush()
			f.Wall, f.Topics = instant(float64(now+1)).UnixNano(), []flush.Topic{{Name: "log", Partitions: 1}}
			f.Progress = []flush.Progress{{Topic: "log", Offset: int64(now), Time: f.Wall, CaughtUp: true}}
			if !yield(f) {
				return
			}
		}
	}
}

func (line timeline) run(t *testing.T, seed uint64) detect.Outcome {
	p := line.policy(t)
	detector := detect.New(p.Sources[0], p.DetectFor(p.Sources[0]), detect.Options{})
	var offset int64
	for f := range line.flushes(t, seed) {
		detector.Apply(f, detect.Span{First: offset, Last: offset})
		offset++
	}
	detector.Finish()
	outcome := detector.Take()
	if len(outcome.Rejected) > 0 {
		t.Errorf("rejected %v", outcome.Rejected)
	}
	return outcome
}

func (line timeline) addFeeds(folder *summary.Folder, now int) {
	at := float64(now)
	for _, g := range line.feed {
		for i := 0; now%g.every == 0 && i < line.partitions; i++ {
			name := fmt.Sprint("p", i)
			folder.AddSample(series.Sample{UnixNano: instant(at).UnixNano(), Partition: name, Kind: g.kind, Value: g.value(name, at)})
		}
	}
	for _, c := range line.changes {
		if now == int(max(c.at, c.arrives, 0)) {
			c.At, c.Kind, c.Title = instant(c.at), cmp.Or(c.Kind, "deploy"), cmp.Or(c.Title, c.ID)
			if c.ends != 0 {
				c.EndsAt = instant(c.ends)
			}
			folder.AddChange(c.Change)
		}
	}
}

func verdictOf(in alert.Incident) string {
	return strings.TrimSpace(fmt.Sprint(in.Severity, " ", in.Kind, " ", cmp.Or(in.Key, in.Partition)))
}

func factsOf(in alert.Incident) string {
	text := fmt.Sprintf("reason=%s measure=%s partition=%s tenant=%s prefix=%s family=%s version=%s op=%s began=%v period=%v changes=%d ",
		in.Evidence.Reason, in.Measure, in.Partition, in.Tenant, in.Prefix, in.Family, in.Version, in.Op, secondsOf(in.StartedAt), in.Evidence.PeriodSeconds, len(in.Changes))
	for _, change := range in.Changes {
		text += fmt.Sprintf("%s=%s ", change.Link, change.ID)
	}
	for _, remedy := range in.Remedies {
		text += "do=" + remedy.Action + " "
	}
	for _, remedy := range in.WontHelp {
		text += "wont=" + remedy.Action + " "
	}
	return text + "\n" + wording.Text(&in)
}

// faults lists every way in which the updates differ from what is wanted.
func (line timeline) faults(updates []alert.Incident) (faults []string) {
	histories := map[string][]alert.Incident{}
	var ids []string
	for _, in := range updates {
		if histories[in.ID] = append(histories[in.ID], in); len(histories[in.ID]) == 1 {
			ids = append(ids, in.ID)
		}
		if in.Seq != len(histories[in.ID]) {
			faults = append(faults, fmt.Sprintf("update %d of %s has seq %d", len(histories[in.ID]), in.ID, in.Seq))
		}
	}
	missing := slices.Clone(line.want)
	for _, id := range ids {
		var verdicts []string
		for i, in := range histories[id] {
			if verdicts = append(verdicts, verdictOf(in)); in.State == alert.Resolved && i+1 < len(histories[id]) {
				verdicts = append(verdicts, fmt.Sprint("over at ", secondsOf(in.At)))
			}
		}
		story := strings.Join(slices.Compact(verdicts), " > ")
		if i := slices.IndexFunc(missing, func(want expected) bool { return glob.Match(want.verdicts, story) }); i >= 0 {
			faults = append(faults, missing[i].faults(histories[id])...)
			missing = slices.Delete(missing, i, i+1)
		} else {
			faults = append(faults, "extra: "+story)
		}
	}
	for _, want := range missing {
		faults = append(faults, "missing: "+want.verdicts)
	}
	return faults
}

func (want expected) faults(history []alert.Incident) (faults []string) {
	require := func(ok bool, format string, args ...any) {
		if !ok {
			faults = append(faults, want.verdicts+": "+fmt.Sprintf(format, args...))
		}
	}
	near := func(at time.Time, earliest float64) bool {
		return earliest <= secondsOf(at) && secondsOf(at) <= earliest+want.slack
	}
	first := history[0]
	foreseen := first.Evidence.Reason == reason.KeyAtCapacity && secondsOf(first.At) < want.fires && sentAt(first) >= want.fires
	require(near(first.At, want.fires) || foreseen, "fired at %v, want %v", secondsOf(first.At), want.fires)
	require(want.updates == 0 || want.updates == len(history), "%d updates, want %d", len(history), want.updates)
	if last := history[len(history)-1]; last.State == alert.Resolved {
		require(near(last.At, want.resolves), "resolved at %v, want %v", secondsOf(last.At), want.resolves)
		history = history[:len(history)-1]
	} else {
		require(want.resolves == 0, "still firing")
	}
	check := func(in alert.Incident, fragments []string) {
		for _, fragment := range fragments {
			text, absent := strings.CutPrefix(fragment, "!")
			if strings.Contains(factsOf(in), text) == absent {
				require(false, "want %q in\n%s\n", fragment, factsOf(in))
				return
			}
		}
	}
	last := history[len(history)-1]
	check(history[slices.IndexFunc(history, func(in alert.Incident) bool { return verdictOf(in) == verdictOf(last) })], want.facts)
	check(last, want.finally)
	return faults
}

func outline(updates []alert.Incident) (text string) {
	for _, in := range updates[:min(len(updates), 8)] {
		text += fmt.Sprintf("%v s: %s %s %s (%s)\n", secondsOf(in.At), in.ID, in.State, in.Summary, in.Evidence.Reason)
	}
	return text
}
