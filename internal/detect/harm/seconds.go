package harm

import (
	"math"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const nanos = int64(time.Second)

// outcomes count requests by how they fared. No request is in two of the last four.
type outcomes struct{ all, failed, throttled, slow, delayed float64 }

func (o *outcomes) add(one *reading.Row, weight float64) {
	o.all += weight
	switch {
	case one.Is(summary.Throttled):
		o.throttled += weight
	case one.Failed():
		o.failed += weight
	case one.Slow:
		o.slow += weight
	case one.Delayed:
		o.delayed += weight
	}
}

func (o *outcomes) hurt() float64 { return o.failed + o.throttled + o.slow }

// mostlyDelayed reports that the typical request is far slower than its class's median. No tail can bring that about.
func (o *outcomes) mostlyDelayed(usual *baseline.Norm) bool {
	return o.slow+o.delayed > o.all*(0.5+usual.Delayed)
}

// fitted allows no more usual throttles than there are, so that a bot which has gone excuses no other harm.
func (o *outcomes) fitted(usual *baseline.Norm) *baseline.Norm {
	fit := *usual
	fit.Throttled = min(usual.Throttled, measure.Share(o.throttled, o.all))
	return &fit
}

// beyondUsual counts the hurt requests that are not usual.
func (o *outcomes) beyondUsual(usual *baseline.Norm, withDelayed bool) float64 {
	extra := o.hurt() - usual.Hurt()*o.all
	if withDelayed {
		extra += max(o.delayed-usual.Delayed*o.all, 0)
	}
	return extra
}

// signal names the chief way in which they suffer.
func (o *outcomes) signal(usual *baseline.Norm) alert.Signal {
	slow, failed, throttled := o.slow-usual.Slow*o.all, o.failed-usual.Failed*o.all, o.throttled-usual.Throttled*o.all
	if o.mostlyDelayed(usual) {
		slow += o.delayed
	}
	switch {
	case throttled > max(slow, failed):
		return alert.SignalThrottles
	case failed > slow:
		return alert.SignalErrors
	}
	return alert.SignalLatency
}

// A share is the part of one second's requests that were hurt, beyond the usual, and up to secondCap.
type share struct {
	Second  int64   `json:"s"` // Unix
	Share   float32 `json:"h"`
	Records float32 `json:"n,omitempty"` // that were hurt, beyond the usual
}

// lately is how a place's requests have fared over the large window.
type lately struct {
	outcomes
	records float64
	shares  []share // of the seconds that had any request
}

func (l *lately) sum() (total float64) {
	for _, s := range l.shares {
		total += float64(s.Share)
	}
	return total
}

// secondsOf returns the whole seconds in a window of harm, which is never shorter than the policy's window.
func (w *watch) secondsOf(window time.Duration) int64 {
	return int64((max(window, w.Limits.Window) + time.Second - 1) / time.Second)
}

func (w *watch) largeFrom() int64 { return (secondOf(w.End-1) + 1 - w.secondsOf(LargeWindow)) * nanos }

func secondOf(at int64) int64 { return summary.WindowStart(at, time.Second) / nanos }

// A bin is one second's requests.
type bin struct {
	requests, records outcomes
	least             float64 // requests, by the exact totals: a sample may have kept only the hurt ones
	unfilled          float64
}

// lately counts a place's requests by the second, without some.
func (w *watch) lately(place reading.Place, usual *baseline.Norm, leftOut reading.Names) (l lately) {
	first := secondOf(w.largeFrom())
	bins := make([]bin, w.secondsOf(LargeWindow))
	showsFills := place == reading.Origin && leftOut == nil && w.fillsVisible() && w.missesDoubled(usual)
	for _, s := range w.Since(w.largeFrom()) {
		from, to := max(secondOf(s.Start)-first, 0), secondOf(s.End-1)-first
		judged := s.Totals[place].Judged
		for _, one := range s.In(place) {
			if !one.JudgedIn(place) {
				continue
			}
			if leftOut.Has(one) {
				judged -= one.Weight
				continue
			}
			at := min(max(one.At, s.Start), s.End-1)
			since, until := secondOf(at)-first, secondOf(at)-first
			switch {
			case until < 0:
				continue
			case one.Count > 1 && to > from: // it sums requests from all over a long window
				since, until = from, to
			case one.Slow && !one.IsProbe(): // a stalled server logs nothing and then everything, so count it in the seconds that it waited
				waited := min(float64(one.LatencyMS-one.SlowMS)*float64(time.Millisecond), float64(LargeWindow))
				since = secondOf(at-int64(waited)) - first
			}
			for i := max(since, 0); i <= until; i++ {
				bins[i].requests.add(one, one.Weight/float64(until-since+1))
			}
			bins[until].records.add(one, 1)
			l.add(one, one.Weight)
			l.records++
		}
		for i := from; i <= to; i++ {
			bins[i].least += judged / 2 / math.Ceil(reading.Seconds(s.End-s.Start))
			if showsFills {
				bins[i].unfilled = max(bins[i].unfilled, w.unfilled(s.Missed, s.Filled))
			}
		}
	}
	withDelayed := l.mostlyDelayed(usual)
	usual = l.fitted(usual)
	for i, b := range bins {
		if b.requests.all == 0 {
			continue
		}
		hurt := measure.Share(b.requests.beyondUsual(usual, withDelayed), max(b.requests.all, b.least, 1))
		records := b.records.beyondUsual(usual, withDelayed)
		if b.unfilled > max(hurt, 0) {
			hurt, records = b.unfilled, b.unfilled*b.records.all
		}
		l.shares = append(l.shares, share{first + int64(i), float32(min(hurt, secondCap)), float32(records)})
	}
	return l
}
