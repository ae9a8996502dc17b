package history

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func after(d time.Duration) time.Time { return time.Date(2026, 5, 4, 0, 0, 0, 0, time.UTC).Add(d) }

// window lists the heaviest of these keys as a detector does.
func window(at time.Time, rates map[string]float64) *status.Snapshot {
	s := &status.Snapshot{Source: "shop", At: at}
	var keys []status.Key
	for key, rate := range rates {
		keys = append(keys, status.Key{Key: key, Low: rate, High: rate})
	}
	slices.SortFunc(keys, func(x, y status.Key) int { return cmp.Or(cmp.Compare(y.Low, x.Low), cmp.Compare(x.Key, y.Key)) })
	if len(keys) > status.MaxKeys {
		s.Unlisted[measure.Requests], keys = keys[status.MaxKeys].High, keys[:status.MaxKeys]
	}
	s.Keys[measure.Requests] = keys
	return s
}

// A site stands for a recorder, the compacted topic that it writes and a replica that reads that.
type site struct {
	*testing.T
	loads    *Loads
	recorder *Recorder
	topic    []Record
}

func newSite(t *testing.T) *site {
	s := &site{T: t, loads: New().Loads}
	s.recorder = NewRecorder("shop", s.loads)
	return s
}

func (s *site) add(snapshot *status.Snapshot) {
	s.recorder.Add(snapshot, snapshot.At)
	s.store(s.recorder.Due, snapshot.At)
}

func (s *site) store(take func(time.Time) ([]Record, error), now time.Time) {
	records, err := take(now)
	testkit.Must(s.T, err)
	for _, record := range records {
		testkit.Must(s.T, s.loads.Put(record.Value, now))
	}
	s.topic = append(s.topic, records...)
}

// restart reads what compaction has left.
func (s *site) restart(now time.Time) *Loads {
	loads, seen := New().Loads, map[string]bool{}
	for _, record := range slices.Backward(s.topic) {
		if !seen[record.Key] {
			testkit.Must(s.T, loads.Put(record.Value, now))
		}
		seen[record.Key] = true
	}
	return loads
}

func TestABriefSurgeIsStillFoundDaysLaterThoughLessExactly(t *testing.T) {
	s, surge := newSite(t), after(3*time.Hour+7*time.Minute+25*time.Second)
	elapsed := time.Duration(0)
	for _, c := range []struct{ age, step time.Duration }{{time.Minute, 10 * time.Second}, {2 * time.Hour, time.Minute}, {2 * day, 15 * time.Minute}, {8 * day, 0}} {
		now := surge.Add(c.age)
		for ; after(elapsed).Before(now); elapsed += 5 * time.Second {
			rates := map[string]float64{"steady": 10}
			if after(elapsed).Equal(surge) {
				rates["surge"] = 900
			}
			s.add(window(after(elapsed), rates))
			if elapsed > 6*time.Hour { // to keep the test short
				elapsed += 10 * time.Minute
			}
		}
		for _, loads := range []*Loads{s.loads, s.restart(now)} {
			r, past := loads.At("shop", surge, now), loads.Key("shop", "surge", "", measure.Requests, time.Time{}, now)
			if c.step == 0 {
				if r != nil || len(past.Listed) > 0 {
					t.Errorf("after %v there is still %+v, %+v", c.age, r, past)
				}
				continue
			}
			want := []Spell{{From: surge.Truncate(c.step), To: surge.Truncate(c.step).Add(c.step), Low: 900, High: 900}}
			if r == nil || r.Step != c.step || r.Peak.Keys[measure.Requests][0].Key != "surge" || !reflect.DeepEqual(past.Listed, want) {
				t.Errorf("after %v: %+v, and %+v", c.age, r, past)
			}
		}
	}
}

func TestEveryKeysHighestRateLiesWithinItsBounds(t *testing.T) {
	for seed := range uint64(3) {
		random, s, highest := rand.New(rand.NewPCG(seed, 1)), newSite(t), map[string]float64{}
		var now time.Time
		for i := range 3000 {
			now = after(time.Duration(i) * 2 * time.Second)
			rates := map[string]float64{}
			for range 30 {
				key := fmt.Sprint("k", random.IntN(3000))
				rates[key] = max(rates[key], float64(int(1/(random.Float64()+0.0001))))
				highest[key] = max(highest[key], rates[key])
			}
			if random.IntN(200) == 0 { // another replica takes over
				s.store(s.recorder.Rest, now)
				s.recorder = NewRecorder("shop", s.loads)
			}
			s.add(window(now, rates))
		}
		s.store(s.recorder.Rest, now)
		for i := range 15 {
			key := fmt.Sprint("k", i)
			past := s.loads.Key("shop", key, "", measure.Requests, time.Time{}, now)
			low, high := 0.0, *past.OtherwiseAtMost
			for _, spell := range past.Listed {
				low, high = max(low, spell.Low), max(high, spell.High)
			}
			if highest[key] < low || highest[key] > high {
				t.Errorf("seed %d: %s reached %v, and is said to be within %v and %v", seed, key, highest[key], low, high)
			}
		}
		requireUnbroken(t, s.loads, now)
	}
}

func requireUnbroken(t *testing.T, loads *Loads, now time.Time) {
	t.Helper()
	var from time.Time
	for r := range loads.Since("shop", time.Time{}, now) {
		if !from.IsZero() && !r.End().Equal(from) {
			t.Errorf("a roll-up ends at %v, and the next begins at %v", r.End(), from)
		}
		from = r.Start()
	}
	if from.After(after(0)) {
		t.Errorf("the record begins at %v", from)
	}
}

func TestAnOwnerThatIsKilledLosesNothingThatItHadStored(t *testing.T) {
	s := newSite(t)
	s.add(window(after(5*time.Second), map[string]float64{"surge": 900}))
	s.add(window(after(15*time.Second), map[string]float64{"steady": 1}))
	s.recorder = NewRecorder("shop", s.loads)
	for minutes := range time.Duration(5) {
		s.add(window(after((1+minutes)*time.Minute), map[string]float64{"steady": 1}))
	}
	r := s.loads.At("shop", after(5*time.Second), after(3*day))
	if r == nil || r.Peak.Keys[measure.Requests][0].Key != "surge" {
		t.Errorf("days later there is %+v", r)
	}
}

func TestATimeWithNoTrafficHasNoRollUp(t *testing.T) {
	s := newSite(t)
	s.add(window(after(time.Minute), map[string]float64{"a": 1}))
	s.store(s.recorder.Rest, after(time.Minute))
	if r := s.loads.At("shop", after(3*time.Hour), after(4*time.Hour)); r != nil {
		t.Errorf("got %+v", r)
	}
}

func TestARollUpOfVersion1StillOpens(t *testing.T) {
	record, err := rollUpOf(new(statustest.Costly("shop", after(0), after(time.Minute)))).record()
	testkit.Must(t, err)
	loads := New().Loads
	testkit.Must(t, loads.Put(golden.Frozen(t, "rollup.v1", record.Value), after(time.Hour)))
	r := loads.At("shop", after(time.Minute), after(time.Hour))
	if r == nil || r.Peak.Keys[measure.Time][0].Key != "board:7" || r.Peak.Partitions[0].Name != "p3" || len(r.Peak.Groups) == 0 {
		t.Fatalf("it opens as %+v", r)
	}
	if v := r.Vitals(); r.Worst != nil || v.SlowestP99MS != 190 || v.FailedShare == 0 || r.MostGroups() != 3 {
		t.Errorf("its peaks give %+v, and %d groups", v, r.MostGroups())
	}
}

func TestVitalsAreTheWorstWindowsAndAChangeIsKeptOnce(t *testing.T) {
	s, deploy := newSite(t), correlate.Change{ID: "d1", Title: "v2", At: after(95 * time.Second)}
	var now time.Time
	for i := range time.Duration(200) {
		now = after((i + 1) * time.Second)
		w := statustest.Calm("shop", now)
		w.Changes = []correlate.Change{deploy} // announced ahead of its time
		if i == 100 {
			w.Total[measure.Requests], w.Total[measure.Errors], w.Partitions[2].LatencyP99MS = 100, 90, new(800.0)
		}
		s.add(&w)
	}
	s.store(s.recorder.Rest, now)
	for _, tier := range tiers {
		var worst status.Vitals
		var changes []correlate.Change
		for r := range s.restart(now).Between("shop", after(time.Second), now, tier.step, now) {
			if worst, changes = worst.Max(r.Vitals()), append(changes, r.Peak.Changes...); r.Step != tier.step {
				t.Errorf("a step of %v is among those of %v", r.Step, tier.step)
			}
		}
		if worst.FailedShare != 0.9 || worst.SlowestP99MS != 800 || len(changes) != 1 {
			t.Errorf("steps of %v hold %+v and %+v", tier.step, worst, changes)
		}
	}
	if got := slices.Collect(s.loads.Between("shop", after(101*time.Second), after(120*time.Second), 0, now)); len(got) != 2 || got[1].Vitals().FailedShare != 0.9 {
		t.Errorf("20 s are covered by %+v", got)
	}
}

func TestOnlyTheReviewsStepsListAllThatAStatusDoes(t *testing.T) {
	s, w := newSite(t), window(after(time.Second), nil)
	for i := range status.MaxPartitions {
		name, rates := fmt.Sprint("n", i), measure.Rates{measure.Requests: float64(100 - i)}
		w.Partitions = append(w.Partitions, status.Partition{Name: name, Rates: rates})
		w.Groups = append(w.Groups, status.Group{Of: status.OfTenant, Name: name, Rates: rates})
		w.Keys[measure.Requests] = append(w.Keys[measure.Requests], status.Key{Key: name, Low: rates[0], High: rates[0]})
	}
	s.add(w)
	s.store(s.recorder.Rest, w.At)
	for step, want := range map[time.Duration][4]int{time.Minute: {16, 10, 3, 3}, 15 * time.Minute: {64, 20, 10, 10}, 6 * time.Hour: {16, 10, 3, 3}} {
		r := s.loads.StepAt("shop", w.At, step, w.At)
		if got := [4]int{len(r.Peak.Partitions), len(r.Peak.Keys[measure.Requests]), len(r.Peak.Groups), r.MostGroups()}; got != want {
			t.Errorf("a step of %v lists %v, want %v", step, got, want)
		}
	}
}

func TestACoarseStepDoesNotHideAGap(t *testing.T) {
	s := newSite(t)
	for _, minutes := range []time.Duration{1, 50} {
		s.add(window(after(minutes*time.Minute), map[string]float64{"a": 1}))
	}
	s.store(s.recorder.Rest, after(time.Hour))
	if r := s.loads.At("shop", after(25*time.Minute), after(time.Hour)); r != nil {
		t.Errorf("got %+v", r)
	}
}

func TestARollUpWithVitalsStillOpens(t *testing.T) {
	s := newSite(t)
	s.add(new(statustest.Hot("shop", after(50*time.Second), after(time.Minute), "votes:1", 3520)))
	s.store(s.recorder.Rest, after(time.Minute))
	r, err := decode(golden.Frozen(t, "rollup.v1-vitals", s.topic[0].Value))
	if err != nil || r.Worst == nil || r.Worst.FailedShare != 0.5 || r.Peak.Changes[0].Title != "polls v7" {
		t.Errorf("it opens as %+v, %v", r, err)
	}
}
