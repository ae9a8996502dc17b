package detect_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

// A pace is what one node does in a second. Its probes are quick unless it gives some.
type pace = collect.Poll

func cpu(busy float64) map[series.Kind]float64 { return map[series.Kind]float64{series.CPU: busy} }

const probesASecond = 25

// heldUp gives a pace the probes of a node that keeps them waiting for a part of each second.
func heldUp(p pace, part float64, wait time.Duration) pace {
	p.Probes = make([]collect.Probe, probesASecond)
	for i := range int(part * probesASecond) {
		p.Probes[i].Waited = wait
	}
	return p
}

func saturated(p pace) pace { return heldUp(p, 1, 60*time.Millisecond) }

var (
	idleNode = pace{Requests: 900, TimeMS: 0.9, Bytes: 45e3, Gauges: cpu(0.02), Uses: []collect.Use{
		{Key: "a", TimeMS: 0.3, Bytes: 15e3}, {Key: "b", TimeMS: 0.3, Bytes: 15e3}, {Key: "c", TimeMS: 0.3, Bytes: 15e3},
	}}
	sorting = saturated(pace{Requests: 50, TimeMS: 990, Bytes: 6e3, Gauges: cpu(1), Uses: []collect.Use{
		{Key: "a", TimeMS: 0.01, Bytes: 500}, {Key: "list", Slot: 8, Reads: 20, TimeMS: 985, Bytes: 4e3, Caller: "10.0.0.1"},
	}})
	down = pace{Err: errors.New("refused")}
)

// A story is the polls of some nodes, and each verdict that they must bring, in order.
type story struct {
	name    string
	store   string // redis if empty
	detect  string
	seconds float64 // 58 if 0
	every   float64 // seconds between polls from 40 s on, if not 1.2
	nodes   func(at float64) map[string]pace
	want    []string
	says    []string         // fragments of the first update's text; one that starts with ! must be absent
	last    *status.Snapshot // if set, it gets the final status
}

// from40 is one node, whose trouble begins when the baselines have formed.
func from40(before, after pace) func(float64) map[string]pace {
	return func(at float64) map[string]pace {
		if at > 40 {
			return map[string]pace{"n1": after}
		}
		return map[string]pace{"n1": before}
	}
}

func scaled(p pace, node string, from, until float64) *collect.Poll {
	times := until - from
	p.Node, p.From, p.Until, p.Probes = node, instant(from), instant(until), nil
	p.Hits, p.Misses = uint64(times*float64(p.Hits)), uint64(times*float64(p.Misses))
	p.Requests, p.TimeMS, p.Bytes, p.Uses = uint64(times*float64(p.Requests)), times*p.TimeMS, times*p.Bytes, slices.Clone(p.Uses)
	for i := range p.Uses {
		u := &p.Uses[i]
		u.Reads, u.Writes, u.TimeMS, u.Bytes = uint64(times*float64(u.Reads)), uint64(times*float64(u.Writes)), times*u.TimeMS, times*u.Bytes
	}
	return &p
}

// probed returns the probes of the half second that ends at a tick.
func probed(p pace, node string, tick int64) *collect.Poll {
	poll := &collect.Poll{Node: node}
	for i := tick * probesASecond / 2; i < (tick+1)*probesASecond/2; i++ {
		probe := collect.Probe{Waited: 100 * time.Microsecond}
		if p.Probes != nil {
			probe = p.Probes[i%probesASecond]
		}
		probe.At = instant(float64(i) / probesASecond)
		poll.Probes = append(poll.Probes, probe)
	}
	return poll
}

func (s story) run(t *testing.T) (updates []alert.Incident) {
	text := fmt.Sprintf(`{sources: [{name: shop, collect: {url: "%s://host"}}], detect: {%s}}`, cmp.Or(s.store, "redis"), s.detect)
	p := policytest.Parse(t, text)
	source, limits := p.Sources[0], p.DetectFor(p.Sources[0])
	folder, placer := summary.NewFolder(source, limits.Window, nil), place.NewPlacer(source, nil)
	detector := detect.New(source, limits, detect.Options{Judged: func() {}})
	var (
		kafkaPartitionPace summary.Pace
		polled             float64
	)
	for tick := range int64(2 * cmp.Or(s.seconds, 58)) {
		now := instant(float64(tick+1) / 2)
		var polls []*collect.Poll
		for node, rates := range s.nodes(secondsOf(now)) {
			if rates.Err == nil {
				polls = append(polls, probed(rates, node, tick))
			}
		}
		next := polled + 1.2
		if next > 40 {
			next = polled + cmp.Or(s.every, 1.2)
		}
		if next <= secondsOf(now) {
			for node, rates := range s.nodes(next) {
				polls = append(polls, scaled(rates, node, polled, next))
			}
			polled = next
		} else if secondsOf(now) > polled+2.5 && tick%2 == 0 {
			polls = append(polls, &collect.Poll{Node: "n1", From: instant(polled), Until: now, Err: collect.ErrOverdue})
		}
		for _, poll := range polls {
			for _, message := range poll.Pack(placer) {
				if err := batch.Into(folder, &kafkaPartitionPace, now.UnixNano()).Read(message); err != nil {
					t.Fatal(err)
				}
			}
		}
		f, _ := folder.Flush()
		kafkaPartition := flush.Progress{Topic: "records", Offset: tick, CaughtUp: true}
		kafkaPartitionPace.Report(&kafkaPartition, now.UnixNano(), source.Lateness)
		f.Wall, f.Topics, f.Progress = now.UnixNano(), []flush.Topic{{Name: "records", Partitions: 1}}, []flush.Progress{kafkaPartition}
		detector.Apply(f, detect.Span{First: tick, Last: tick})
		updates = append(updates, detector.Take().Updates...)
	}
	if s.last != nil {
		*s.last = detector.Status()
	}
	return updates
}

func tell(t *testing.T, stories ...story) {
	t.Parallel()
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			updates := s.run(t)
			var verdicts []string
			for _, in := range updates {
				words := []string{string(in.Severity), string(in.Kind), in.Partition}
				if in.State == alert.Resolved {
					words[0] = "resolved"
				}
				for _, culprit := range in.Culprits() {
					words = append(words, culprit.Name)
				}
				verdicts = append(verdicts, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
			}
			if got := slices.Compact(verdicts); !slices.Equal(got, s.want) {
				t.Fatalf("got %q, want %q\n%s", got, s.want, outline(updates))
			}
			if len(s.says) > 0 {
				testkit.ExpectParts(t, wording.Text(&updates[0]), s.says...)
			}
		})
	}
}

func TestACollectedNodeBlamesWhatTakesItsTime(t *testing.T) {
	flooded := func(uses ...collect.Use) pace {
		return saturated(pace{Requests: 200_000, TimeMS: 60, Bytes: 10e6, Gauges: cpu(0.97), Uses: uses})
	}
	unseen := flooded(collect.Use{Command: "GET", TimeMS: 59})
	unseen.Gauges = map[series.Kind]float64{series.CPU: 0.97, series.KeysUnseen: 1}
	report := collect.Use{Key: "report", TimeMS: 300, Bytes: 1e4}
	withReport := pace{Requests: 50_000, TimeMS: 315, Bytes: 2.5e6, Gauges: cpu(0.55), Uses: []collect.Use{report}}
	halfBusy := pace{Requests: 100_000, TimeMS: 30, Bytes: 5e6, Gauges: cpu(0.6), Uses: idleNode.Uses}
	tell(t,
		story{name: "popular keys on an idle node", nodes: from40(idleNode, idleNode)},
		story{name: "a costly key that the node has room for", nodes: from40(idleNode, withReport)},
		story{
			name: "a slow command", nodes: from40(idleNode, sorting), want: []string{"page hot_key n1 list"},
			says: []string{"Each request takes 49 ms", "slot 7", "set it to 5 requests/s", "cheaper"},
		},
		story{
			name: "with no baseline", seconds: 15, nodes: from40(sorting, sorting), want: []string{"page hot_key n1 list"},
		},
		story{
			name: "answers that take very long", every: 25, seconds: 100, nodes: from40(idleNode, sorting), want: []string{"page overload", "page hot_key n1 list"},
			says: []string{"its load is not known yet", "before you fail over", "!ordinary", "!no work"},
		},
		story{
			name: "one command that takes very long", every: 20, seconds: 100, want: []string{"page overload", "page hot_key n1 list"},
			nodes: func(at float64) map[string]pace {
				return from40(idleNode, map[bool]pace{true: sorting, false: idleNode}[at <= 60])(at)
			},
		},
		story{name: "answers that take seconds", every: 4, seconds: 65, nodes: from40(idleNode, sorting), want: []string{"page hot_key n1 list"}},
		story{
			name: "a cheap key whose requests are not counted", nodes: from40(idleNode, flooded(collect.Use{Key: "hot", TimeMS: 57, Bytes: 9.6e6})),
			want: []string{"page hot_key n1 hot"}, says: []string{"so it is their number", "50% of its present rate", "!requests/s", "!cheaper", "!all reads"},
		},
		story{
			name: "a cheap key that bursts have counted", nodes: from40(idleNode, flooded(collect.Use{Key: "hot", Reads: 190_000, Caller: "10.0.0.1"})),
			want: []string{"page hot_key n1 hot"}, says: []string{"190,000 requests/s", "hot takes 8"},
		},
		story{
			name: "a large value", want: []string{"page hot_key n1 blob"}, says: []string{"Shrink the value"},
			nodes: from40(idleNode, saturated(pace{Requests: 20_000, TimeMS: 100, Bytes: 1.01e9, Gauges: cpu(1), Uses: []collect.Use{{Key: "blob", Reads: 500, Bytes: 1e9}}})),
		},
		story{
			name: "many small ones", want: []string{"page hot_key n1 hot"}, says: []string{"!Shrink the value"},
			nodes: from40(idleNode, saturated(pace{Requests: 1e6, TimeMS: 100, Bytes: 140e6, Gauges: cpu(1), Uses: []collect.Use{{Key: "hot", Reads: 990_000, Bytes: 135e6}}})),
		},
		story{
			name: "most of the commands' time, but as much as ever", want: []string{"page overload"}, says: []string{"No key or group is to blame"},
			nodes: from40(withReport, saturated(pace{Requests: 150_000, TimeMS: 345, Bytes: 7.5e6, Gauges: cpu(1), Uses: []collect.Use{report}})),
		},
		story{
			name: "a third of the CPU, and all of the rise", want: []string{"page hot_key n1 report"},
			nodes: from40(halfBusy, heldUp(pace{Requests: 100_000, TimeMS: 330, Bytes: 5e6, Gauges: cpu(0.9), Uses: []collect.Use{report}}, 0.4, 150*time.Millisecond)),
		},
		story{
			name: "keys that the server does not show", nodes: from40(idleNode, unseen), want: []string{"page overload"},
			says: []string{"a hot key is not ruled out", "top --monitor", "!No key"},
		},
		story{
			name: "a slot of several keys", nodes: from40(idleNode, flooded(collect.Use{Slot: 101, TimeMS: 57, Bytes: 9.6e6})),
			want: []string{"page overload 100"}, says: []string{"from slot 100", "A slot cannot be split"},
		},
		story{
			name: "a command that has no key", want: []string{"page overload KEYS 10.0.0.9"}, says: []string{"from command KEYS", "Use SCAN", "!--monitor", "!Grow from"},
			nodes: from40(idleNode, saturated(pace{Requests: 40, TimeMS: 990, Gauges: cpu(1), Uses: []collect.Use{{Command: "KEYS", Caller: "10.0.0.9", Reads: 10, TimeMS: 980}}})),
		},
		story{
			name: "a cheap key that is written", want: []string{"page hot_key n1 hot"}, says: []string{"all writes", "sub-keys", "!replicas"},
			nodes: from40(idleNode, saturated(pace{
				Requests: 2e5, TimeMS: 60, Bytes: 10e6, Uses: []collect.Use{{Key: "hot", TimeMS: 57, Bytes: 9.6e6}},
				Gauges: map[series.Kind]float64{series.CPU: 1, series.WriteShare: 1},
			})),
		},
		story{
			name: "a caller's commands that have no key", want: []string{"page overload 10.0.0.9"},
			nodes: from40(idleNode, saturated(pace{Requests: 40, TimeMS: 990, Gauges: cpu(1), Uses: []collect.Use{{Caller: "10.0.0.9", Reads: 10, TimeMS: 980}}})),
		},
	)
}

func TestACollectorPagesOnItsProbesAndNotOnTheCPU(t *testing.T) {
	hash := collect.Use{Key: "profiles", Op: "HGETALL", Caller: "10.0.0.7", Reads: 1, TimeMS: 290, Value: &alert.Value{Type: "hash", Bytes: 64e6, Items: 1e6}}
	stalled := heldUp(pace{Requests: 900, TimeMS: 291, Bytes: 45e3, Gauges: cpu(0.3), Uses: []collect.Use{hash}}, 0.3, 150*time.Millisecond)
	loading := pace{Requests: 300_000, TimeMS: 200, Bytes: 20e6, Gauges: cpu(0.97)}
	noCPU := func(p pace) pace { p.Gauges = nil; return p }
	flood := saturated(pace{Requests: 200_000, TimeMS: 60, Bytes: 10e6, Uses: []collect.Use{{Key: "hot", Reads: 190_000}}})
	oneKey := pace{Requests: 900, TimeMS: 0.9, Gauges: cpu(0.02), Uses: []collect.Use{{Key: "config", Reads: 800, TimeMS: 0.8}}}
	frozen := heldUp(oneKey, 1, 400*time.Millisecond)
	frozen.Gauges = cpu(1) // by the event loop's clock
	statement := collect.Use{Command: "SELECT n::text FROM a WHERE b = $1", Client: "reports", Caller: "role app", Op: "CPU", TimeMS: 20e3}
	tell(t,
		story{name: "a stall in each second", nodes: from40(idleNode, stalled), want: []string{"page hot_key n1 profiles"}, says: []string{"HGETALL", "10.0.0.7", "64 MB"}},
		story{name: "a shorter one", nodes: from40(idleNode, heldUp(stalled, 0.12, 60*time.Millisecond)), want: []string{"page hot_key n1 profiles"}},
		story{name: "a key that is counted only now", nodes: from40(idleNode, pace{Requests: 6000, Gauges: cpu(0.1), Uses: []collect.Use{{Key: "next", Writes: 5000}}})},
		story{name: "a busy CPU that hurts nobody", nodes: from40(idleNode, loading), want: []string{"notice overload"}, says: []string{"headroom", "!Now:", "!has not grown"}},
		story{name: "the same from the start", seconds: 20, nodes: from40(loading, loading), want: []string{"notice overload"}},
		story{name: "waits that no caller would mind", nodes: from40(idleNode, heldUp(loading, 1, 8*time.Millisecond)), want: []string{"notice overload"}},
		story{name: "a server that hides its CPU", nodes: from40(noCPU(idleNode), flood), want: []string{"page hot_key n1 hot"}},
		story{name: "a stall that no work explains", nodes: from40(idleNode, frozen), want: []string{"page overload"}, says: []string{"Slow requests on shop", "!config"}},
		story{name: "an idle server", nodes: from40(pace{Gauges: cpu(0)}, heldUp(stalled, 0.4, 20*time.Millisecond)), want: []string{"page hot_key n1 profiles"}},
		story{
			name: "a stall of 4 s", seconds: 70, nodes: func(at float64) map[string]pace {
				return from40(idleNode, map[bool]pace{true: heldUp(idleNode, 1, time.Second), false: idleNode}[at <= 44])(at)
			},
		},
		story{
			name: "one node of three", want: []string{"page hot_key n2 profiles"}, nodes: func(at float64) map[string]pace {
				return map[string]pace{"n1": idleNode, "n2": from40(idleNode, stalled)(at)["n1"], "n3": idleNode}
			},
		},
		story{
			name: "a statement", store: "postgres", want: []string{"page overload " + statement.Command + " reports role app"},
			nodes: from40(pace{Requests: 100}, saturated(pace{Requests: 120, TimeMS: 21e3, Uses: []collect.Use{statement}})),
		},
	)
}

func TestAStallsLoadIsCalledOrdinaryOnlyOnceItsPollHasCome(t *testing.T) {
	updates := story{every: 20, seconds: 100, nodes: from40(idleNode, saturated(idleNode))}.run(t)
	first, last := updates[0], updates[len(updates)-1]
	testkit.ExpectParts(t, wording.Text(&first), "its load is not known yet", "!ordinary")
	if !slices.ContainsFunc(updates, func(in alert.Incident) bool { return strings.Contains(wording.Text(&in), "The load is ordinary") }) {
		t.Errorf("no update says that the load is ordinary:\n%s", outline(updates))
	}
	if first.ID != last.ID || first.Severity != alert.Page {
		t.Errorf("want one page:\n%s", outline(updates))
	}
}

func TestMissesPageOnlyWhereKeysHaveBeenLost(t *testing.T) {
	lookups := func(hits, misses uint64, lost alert.LostKeys) pace {
		return pace{Requests: hits + misses, TimeMS: 1, Hits: hits, Misses: misses, Lost: lost, Gauges: cpu(0.01)}
	}
	none, evicted := alert.LostKeys{}, alert.LostKeys{Evicted: 50_000}
	storm := lookups(0, 38, evicted)
	storm.Requests, storm.Uses = 5076, []collect.Use{{Prefix: "export:", Example: "export:1", Writes: 5000}, {Prefix: "user:", Example: "user:1", Writes: 38}}
	// A burst of MONITOR credits nearly all requests to their keys. It changes nothing in how they fare.
	sampled := func(p pace) pace {
		p.Uses = []collect.Use{{Key: "menu", Reads: p.Requests / 2}, {Prefix: "user:", Example: "user:1", Reads: p.Requests * 45 / 100}}
		return p
	}
	manyAtOnce := func(p pace) pace {
		p.Requests /= 50
		return p
	}
	tell(t,
		story{name: "a scan that a burst sees", nodes: from40(lookups(1000, 0, evicted), sampled(lookups(1000, 2000, evicted)))},
		story{
			name: "a storm that a burst sees", nodes: from40(lookups(300, 0, none), sampled(lookups(0, 300, evicted))),
			want: []string{"page mass_expiry"}, says: []string{"100% of lookups miss", "!menu"},
		},
		story{name: "one that meets MGET", nodes: from40(manyAtOnce(lookups(500, 0, none)), manyAtOnce(lookups(0, 500, evicted))), want: []string{"page mass_expiry"}},
		story{name: "an eviction storm", nodes: from40(lookups(100, 0, none), storm), want: []string{"page mass_expiry"}, says: []string{"export:", "evict"}},
		story{name: "steady eviction", nodes: from40(lookups(600, 400, evicted), lookups(600, 400, evicted))},
		story{name: "a scan for keys that never were", nodes: from40(lookups(600, 20, evicted), lookups(600, 5000, evicted))},
		story{name: "another job's turn", nodes: from40(lookups(100, 0, none), lookups(0, 100, none))},
	)
}

func TestAStoresLookupsAreWholeAndAreNoRequests(t *testing.T) {
	var last status.Snapshot
	steady := pace{Requests: 1000, TimeMS: 1, Hits: 3000, Misses: 1000, Gauges: cpu(0.01), Uses: []collect.Use{{Key: "menu", Op: "MGET", Reads: 900}}}
	story{nodes: from40(steady, steady), last: &last}.run(t)
	near := func(got, want float64) bool { return math.Abs(got-want) <= 0.01*want }
	if !near(last.Total[measure.Requests], 1000) || !near(last.HitRate, 3000) || !near(last.Total[measure.Misses], 1000) {
		t.Errorf("got %v, and %v hits", last.Total, last.HitRate)
	}
	if i := slices.IndexFunc(last.Groups, func(g status.Group) bool { return g.Name == "MGET" }); i < 0 || !near(last.Groups[i].Rates[measure.Requests], 900) {
		t.Errorf("got the groups %+v", last.Groups)
	}
}

func TestAPageOutlastsTheLossThatItsMissesFollow(t *testing.T) {
	updates := story{seconds: 600, nodes: func(at float64) map[string]pace {
		p := pace{Requests: 1000, TimeMS: 1, Hits: 1000, Gauges: cpu(0.01)}
		if (at > 40 && at < 300) || at > 500 { // a slow refill, and later another job's turn
			p.Hits, p.Misses = 200, 800
		}
		if at > 40 && at < 160 {
			p.Lost.Deleted = 900_000
		}
		return map[string]pace{"n1": p}
	}}.run(t)
	last := updates[len(updates)-1]
	if last.ID != updates[0].ID || last.State != alert.Resolved || last.At.Before(instant(300)) || last.At.After(instant(500)) {
		t.Errorf("want one page, until the cache has refilled:\n%s", outline(updates))
	}
	for _, in := range updates[:len(updates)-1] {
		testkit.ExpectParts(t, in.Summary, "Mass cache deletion", "900,000")
	}
}

func TestAQueueForALockPages(t *testing.T) {
	queued := func(sessions, longestMS float64, use collect.Use) pace {
		use.TimeMS, use.Op = 1000*sessions, series.OpLockWait
		gauges := map[series.Kind]float64{series.LockQueue: sessions, series.LockWaiters: sessions, series.LockWait: longestMS}
		if longestMS >= 100 && !strings.HasPrefix(use.Key, "advisory:") {
			gauges[series.HeldUp] = sessions
		}
		return pace{Requests: 500, TimeMS: use.TimeMS, Uses: []collect.Use{use}, Gauges: gauges}
	}
	row, turns := collect.Use{Key: "stock:id=7"}, queued(8, 4000, collect.Use{Key: "advisory:42"})
	beside := queued(9, 50, row)
	beside.TimeMS, beside.Uses, beside.Gauges[series.LockWaiters] = 17e3, append(beside.Uses, turns.Uses...), 17
	tell(t,
		story{name: "one that is always there does not", store: "postgres", nodes: from40(turns, turns)},
		story{name: "nor hides a new one", store: "postgres", nodes: from40(turns, beside), want: []string{"page hot_key n1 stock:id=7"}},
		story{name: "a long wait for a row is never usual", store: "postgres", seconds: 10, nodes: from40(queued(9, 400, row), turns), want: []string{"page hot_key n1 stock:id=7"}},
		story{name: "a short one does not", store: "postgres", nodes: from40(queued(1, 2, row), queued(4, 9, row))},
		story{name: "unless the policy says so", store: "postgres", detect: "lock_queue: 3", nodes: from40(queued(1, 2, row), queued(4, 9, row)), want: []string{"page hot_key n1 stock:id=7"}},
		story{
			name: "a row", store: "postgres", nodes: from40(queued(0, 0, row), queued(14, 80, row)), want: []string{"page hot_key n1 stock:id=7"},
			says: []string{"14 sessions on n1 queue for one lock, for 80 ms or more", "100% of the waiting is for stock:id=7", "several rows", "!pg_blocking_pids"},
		},
		story{
			name: "a lock that is not let go", store: "postgres", nodes: from40(queued(0, 0, row), queued(9, 8000, collect.Use{Key: "advisory:42"})),
			want: []string{"page hot_key n1 advisory:42"}, says: []string{"pg_blocking_pids", "!several rows"},
		},
		story{
			name: "rows that take turns to lead", store: "postgres", seconds: 70, want: []string{"page overload stock:"},
			nodes: func(at float64) map[string]pace {
				p := queued(17, 200, collect.Use{Key: fmt.Sprint("stock:id=", int(at/10)%2)})
				p.TimeMS, p.Uses = p.TimeMS+12e3, append(p.Uses, collect.Use{Key: fmt.Sprint("stock:id=", 1-int(at/10)%2), TimeMS: 12e3, Op: series.OpLockWait})
				return map[string]pace{"n1": p}
			},
		},
		story{
			name: "a row that cannot be named", store: "postgres", nodes: from40(queued(0, 0, row), queued(9, 80, collect.Use{Prefix: "stock:"})),
			want: []string{"page overload stock:"}, says: []string{"Lock contention", "does not show which"},
		},
	)
}

func TestANodeThatIsOutOfSightResolvesNothing(t *testing.T) {
	const quick = "resolve_after: 4s, no_data_after: 10s"
	// n1 is saturated until 12 s, and then as given; n2 is there too if its paces are.
	then := func(n1, n2 func(at float64) pace) func(float64) map[string]pace {
		return func(at float64) map[string]pace {
			nodes := map[string]pace{"n1": sorting}
			if at > 12 {
				nodes["n1"] = n1(at)
			}
			if n2 != nil {
				nodes["n2"] = n2(at)
			}
			return nodes
		}
	}
	always := func(p pace) func(float64) pace { return func(float64) pace { return p } }
	until30 := func(before, after pace) func(float64) pace {
		return func(at float64) pace { return from40(before, after)(at + 10)["n1"] }
	}
	const page = "page hot_key n1 list"
	tell(t,
		story{name: "a node that recovers, with few requests", detect: quick, nodes: then(always(pace{Requests: 1, Gauges: cpu(0)}), nil), want: []string{page, "resolved hot_key n1 list"}},
		story{name: "the only node", detect: quick, nodes: then(always(down), nil), want: []string{page, "notice no_data"}},
		story{name: "one of two", detect: quick, nodes: then(always(down), always(idleNode)), want: []string{page, "notice no_data"}},
		story{name: "back, and still hot", detect: quick, nodes: then(until30(down, sorting), nil), want: []string{page, "notice no_data", "resolved no_data"}},
		story{
			name: "back, and calm", detect: quick, nodes: then(until30(down, idleNode), nil),
			want: []string{page, "notice no_data", "resolved no_data", "resolved hot_key n1 list"},
		},
		story{name: "another node", detect: quick, nodes: then(always(idleNode), always(down)), want: []string{"notice no_data", page, "resolved hot_key n1 list"}},
		story{
			name: "a failover", detect: "resolve_after: 4s", want: []string{page, "page hot_key n2 list"},
			nodes: func(at float64) map[string]pace {
				if at > 30 {
					return map[string]pace{"n2": sorting}
				}
				return then(always(down), always(idleNode))(at)
			},
		},
	)
}

func TestTheStatusSaysWhatACollectorCannotSee(t *testing.T) {
	blind := idleNode
	blind.BlindSpots = []string{"its CPU"}
	var last status.Snapshot
	updates := story{detect: "no_data_after: 10s", seconds: 15, last: &last, nodes: func(float64) map[string]pace { return map[string]pace{"n1": blind, "n2": down} }}.run(t)
	want := []status.Unreachable{{Node: "n2", Since: instant(1.2).UTC(), Problem: "refused"}}
	if !slices.Equal(last.BlindSpots, blind.BlindSpots) || !slices.Equal(last.Unreachable, want) {
		t.Errorf("got %q and %+v", last.BlindSpots, last.Unreachable)
	}
	if len(updates) != 1 || !strings.Contains(wording.Text(&updates[0]), "The error is: refused") {
		t.Errorf("got %s", outline(updates))
	}
}
