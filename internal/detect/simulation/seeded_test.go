package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const (
	trafficEnds  = 44 * time.Second
	faultsEnd    = 36 * time.Second
	longestFault = 12 * time.Second
	resolveAfter = 4 * time.Second
	briskDetect  = "resolve_after: 4s, partial_after: 2s, update_every: 5s, baseline_after: 3s"
	seedsPerPlot = 5 // they share their traffic, and so the run with no faults
)

type span struct{ from, to time.Duration }

// A plot is some traffic, and the truth about it.
type plot struct {
	seed  uint64
	hot   map[string]span
	pause span // in which no request is made, in the middle of one key's trouble

	onTime     map[time.Duration]uint64 // records, by the end of their window
	stragglers map[time.Duration]uint64 // those that count only if their window is still open
	rejected   map[ingest.Reason]uint64
}

func newPlot(seed uint64) *plot {
	random := rand.New(rand.NewPCG(seed, 1))
	seconds := func(least, most int) time.Duration {
		return time.Duration(least+random.IntN(most-least+1)) * time.Second
	}
	p := &plot{seed: seed}
	p.pause.from = seconds(14, 20)
	p.pause.to = p.pause.from + seconds(0, 8)
	early, late := seconds(1, 8), p.pause.to+seconds(0, 4)
	p.hot = map[string]span{
		"early":          {early, early + seconds(3, 6)},
		"across\xff\xfe": {p.pause.from - seconds(3, 8), p.pause.to + seconds(1, 6)},
		"late":           {late, late + seconds(3, 6)},
	}
	return p
}

// traffic is the same in every world that it is given to.
func (p *plot) traffic(w *world) func() {
	random := rand.New(rand.NewPCG(p.seed, 2))
	busy := everyKafkaPartition()[:2+random.IntN(kafkaPartitionCount-1)] // the others are idle
	p.onTime, p.stragglers, p.rejected = map[time.Duration]uint64{}, map[time.Duration]uint64{}, map[ingest.Reason]uint64{}
	windowEnd := func(at time.Duration) time.Duration { return at.Truncate(time.Second) + time.Second }
	anyKafkaPartition := func() int { return busy[random.IntN(len(busy))] }
	disorder := func() time.Duration { return time.Duration(random.IntN(2)) * tick }
	return func() {
		if w.now() >= trafficEnds || w.between(p.pause.from, p.pause.to) {
			return
		}
		before := w.sent
		for _, to := range busy {
			w.sendCalm(disorder(), to)
		}
		for _, key := range slices.Sorted(maps.Keys(p.hot)) {
			if w.between(p.hot[key].from, p.hot[key].to) {
				w.sendHot(key, disorder(), anyKafkaPartition(), anyKafkaPartition())
			}
		}
		p.onTime[windowEnd(w.now())] += w.sent - before
		switch random.IntN(16) {
		case 0:
			w.send(anyKafkaPartition(), 0, message{malformed: true})
			p.rejected[ingest.Malformed]++
		case 1:
			w.send(anyKafkaPartition(), 0, message{at: time.Now().Add(24 * time.Hour), key: "wild"})
			p.rejected[eventtime.Future]++
		case 2:
			if old := w.now() - 6*time.Second; p.onTime[windowEnd(old)] > 0 && old >= 0 {
				w.send(anyKafkaPartition(), 0, message{at: w.began.Add(old), key: "straggler"})
				p.stragglers[windowEnd(old)]++
			}
		case 3:
			change := correlate.Change{ID: fmt.Sprint(w.now()), At: time.Now().UTC(), Kind: "deploy", Keys: []string{[]string{"*a*", "across*\ufffd*"}[random.IntN(2)]}}
			w.send(anyKafkaPartition(), time.Duration(random.IntN(8))*time.Second, message{change: &change})
		case 4, 5, 6:
			sample := series.Sample{UnixNano: time.Now().UnixNano(), Partition: fmt.Sprintf("of-%x", "late"), Kind: series.CPU, Value: random.Float64() / 2}
			w.send(anyKafkaPartition(), time.Duration(random.IntN(8))*time.Second, message{sample: &sample})
		}
	}
}

// strike causes one fault, whose effects are over within longestFault.
func (w *world) strike() {
	i, number := w.random.IntN(len(w.members)), w.random.IntN(len(w.kafkaPartitions))
	m, length := w.members[i], time.Duration(1+w.random.Int64N(int64(longestFault/tick)))*tick
	awake := m.thaws <= w.now() && m.unsent == nil
	switch fault := w.random.IntN(10); {
	case fault == 0:
		w.Logf("%v: member %d is killed for %v", w.now(), i, length)
		w.restart(i, length)
	case fault == 1:
		w.Logf("%v: member %d aborts a flush", w.now(), i)
		m.abortNext = true
	case fault == 2 && awake:
		w.Logf("%v: Kafka partition %d moves to member %d", w.now(), number, i)
		w.assign(number, m)
	case fault == 3 && awake:
		w.Logf("%v: member %d freezes for %v", w.now(), i, length)
		m.unsent, m.thaws = w.fold(m), w.now()+length
		if heir := w.members[(i+1)%len(w.members)]; heir != m && heir.unsent == nil {
			for number := range w.kafkaPartitions {
				if w.kafkaPartitions[number].owner == m {
					w.assign(number, heir)
				}
			}
		}
	case fault == 4:
		l := &w.kafkaPartitions[number]
		l.speed = w.random.IntN(3)
		w.Logf("%v: Kafka partition %d gives %d messages a tick for %v", w.now(), number, l.speed, length)
		w.after(length, func() { l.speed = unlimited })
	case fault == 5:
		w.detect.speed = w.random.IntN(4)
		w.Logf("%v: detect reads %d flushes a tick for %v", w.now(), w.detect.speed, length)
		w.after(length, func() { w.detect.speed = unlimited })
	case fault == 6:
		w.Logf("%v: detect dies before its next commit", w.now())
		w.detect.crashNext = true
	case fault == 7:
		w.Logf("%v: detect is handed over", w.now())
		w.saveDetect()
		w.failOverDetect()
	case fault == 8 && w.random.IntN(3) == 0:
		w.Logf("%v: notify is handed over", w.now())
		w.saveDelivery()
		w.failOverDelivery()
	case fault >= 8:
		w.delivery.mishap = mishap(w.random.IntN(int(mishapCount)))
		w.Logf("%v: the next delivery meets mishap %d", w.now(), w.delivery.mishap)
	}
}

func TestSeededFaultsChangeNothingThatIsGuaranteed(t *testing.T) {
	first, last := seedRange(1)
	var p *plot
	var steady *world
	for seed := first; seed <= last; seed++ {
		if p == nil || p.seed != seed/seedsPerPlot {
			p = newPlot(seed / seedsPerPlot)
			steady = runWithoutFaults(t, p)
		}
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runWithFaults(t, seed, p, steady) }) {
			t.Fatalf("to run it again: go test ./internal/detect/simulation -run Seeded -seed %d", seed)
		}
	}
}

func runWithoutFaults(t *testing.T, p *plot) (steady *world) {
	virtualtime.Test(t, func(t *testing.T) {
		steady = newWorld(t, settings{detect: briskDetect}, 1)
		steady.runUntil(trafficEnds+5*time.Second, p.traffic(steady))
	})
	return steady
}

func runWithFaults(t *testing.T, seed uint64, p *plot, steady *world) {
	virtualtime.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 3))
		w := newWorld(t, settings{detect: briskDetect, notify: []string{toWebhook, toSlack}[seed%2]}, 1+random.IntN(3))
		w.random = random
		traffic, rarity := p.traffic(w), 1+random.IntN(6)
		w.runUntil(faultsEnd, func() {
			if traffic(); random.IntN(rarity) == 0 {
				w.strike()
			}
		})
		w.runUntil(faultsEnd+longestFault+8*time.Second, traffic)
		for range 2 * time.Minute / tick { // for the sink's backoff
			time.Sleep(tick)
			w.runDelivery()
		}
		w.settle()
		w.checkCounts(p)
		w.checkIncidents(p, steady)
		if w.policy.Notify.Slack == nil {
			w.checkWebhook()
		} else {
			w.checkSlack(p)
		}
	})
}

func (w *world) checkCounts(p *plot) {
	want := maps.Clone(p.rejected)
	for end, onTime := range p.onTime {
		most := onTime + p.stragglers[end]
		if got := w.judged[end]; got < onTime || got > most {
			w.Errorf("the window that ends at %v was judged on %d records, want %d to %d", end, got, onTime, most)
		} else if got < most {
			want[eventtime.Late] += most - got
		}
	}
	w.expectRejected(want)
}

func (w *world) checkIncidents(p *plot, steady *world) {
	seen := 0
	for key, hot := range p.hot {
		updates, want := w.about(key), steady.about(key)
		if seen += len(updates); len(updates) == 0 || len(want) == 0 {
			w.Fatalf("%q has %d updates, and %d in a run with no faults", key, len(updates), len(want))
		}
		for i, u := range updates {
			if u.ID != updates[0].ID || u.Seq != i+1 || u.Kind != alert.HotKey || (u.State == alert.Resolved) != (i == len(updates)-1) {
				w.Errorf("update %d of %d on %q is %s", i+1, len(updates), key, u.text)
			}
			if u.Rate.Low > 2*hotPerTick || u.Partial != (u.Rate.High == nil) || !u.Partial && u.State == alert.Firing && u.Rate.Low != 2*hotPerTick {
				w.Errorf("wrong bounds in %s", u.text)
			}
		}
		// An early judgement may lack the first seconds, and the id comes from those.
		first, last := updates[0], updates[len(updates)-1]
		if began := first.StartedAt.Sub(w.began); began < hot.from || (began == hot.from) != (first.ID == want[0].ID) || began > hot.from && !first.Partial {
			w.Errorf("%q was hot from %v as %s, and begins with %s", key, hot.from, want[0].ID, first.text)
		}
		if last.EndedAt.Sub(w.began) != hot.to || !last.At.Equal(want[len(want)-1].At) || last.At.Sub(last.EndedAt) < resolveAfter {
			w.Errorf("%q was hot until %v, and ends with\n%s\nand with no faults\n%s", key, hot.to, last.text, want[len(want)-1].text)
		}
	}
	if seen != len(w.incidents) {
		w.Errorf("there are incidents on something else: %q", w.story())
	}
}

func (w *world) checkWebhook() {
	heard := map[string]call{}
	for _, c := range w.delivery.calls {
		last := heard[c.incident.ID]
		if c.incident.Seq < last.incident.Seq || c.incident.Seq == last.incident.Seq && !last.doubtful {
			w.Errorf("update %d of %s came after update %d, which was delivered", c.incident.Seq, c.incident.ID, last.incident.Seq)
		}
		heard[c.incident.ID] = c
	}
	for _, u := range w.incidents {
		if got := heard[u.ID].incident.Seq; got < u.Seq {
			w.Errorf("the webhook has had %s up to update %d, and there is an update %d", u.ID, got, u.Seq)
		}
	}
}

func (w *world) checkSlack(p *plot) {
	for key := range p.hot {
		name, _ := phrase.SpellKey(key)
		owed := true
		for _, c := range w.delivery.calls {
			if strings.Contains(c.post, name) {
				if !owed {
					w.Errorf("%q was posted again after a clear success", name)
				}
				owed = c.doubtful
			}
		}
		last := ""
		for _, m := range w.slack.Messages() {
			if strings.Contains(m.Body(), name) && m.Thread == "" {
				last = m.Body()
			}
		}
		if !strings.Contains(last, "✅") {
			w.Errorf("the last message on %q does not show its end: %q", name, last)
		}
	}
}
