package series

import (
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// maxCounters allows eight counters for each of 16,384 partitions. A histogram counts by its weight.
	maxCounters = 1 << 17
	// Two totals further apart than maxGap say little about the present.
	maxGap = 15 * time.Minute
)

// Rates turns running totals into rates a second, and running histograms into the p99 of
// their latest requests. The zero value is ready. It need not be stored: a new one costs each counter one sample.
type Rates struct {
	last    map[counter]total
	weight  int // of the histograms in last
	sweptAt int64
}

type counter struct {
	partition, series uint64
	kind              Kind
}

type total struct {
	unixNano  int64
	value     float64
	latencies *Histogram
}

// Convert returns a counter's rate since its previous sample, and any other
// sample as it is. Call it in time order. It reports false for a counter's
// first sample, a repeat, the first after a reset or a gap of 15 minutes, and
// for a new counter while 131,072 others are live.
func (r *Rates) Convert(s Sample) (Sample, bool) {
	if !s.Counter {
		return s, true
	}
	id := counter{xxh3.HashString(s.Partition), s.Series, s.Kind}
	last, known := r.last[id]
	elapsed := time.Duration(s.UnixNano - last.unixNano)
	recent := known && elapsed.Abs() <= maxGap
	if recent && elapsed <= 0 {
		return Sample{}, false
	}
	if recent && s.Latencies != nil && last.latencies != nil {
		return r.convertHistogram(id, s, last.latencies)
	}
	if !r.keep(id, s) || s.Latencies != nil {
		return Sample{}, false
	}
	// To take a lower total as counted from zero would turn a small step back into a huge rate.
	if !recent || s.Value < last.value {
		return Sample{}, false
	}
	s.Value, s.Counter = (s.Value-last.value)/elapsed.Seconds(), false
	return s, true
}

// convertHistogram lets requests add up until there are enough for a p99.
func (r *Rates) convertHistogram(id counter, s Sample, last *Histogram) (Sample, bool) {
	gained, running := s.Latencies.since(last)
	if !running {
		r.keep(id, s)
		return Sample{}, false
	}
	p99, enough := gained.P99()
	if !enough || !r.keep(id, s) {
		return Sample{}, false
	}
	s.Value, s.Counter, s.Latencies = p99, false, nil
	return s, true
}

// keep makes a sample its counter's last, if there is room.
func (r *Rates) keep(id counter, s Sample) bool {
	if r.last == nil {
		r.last = map[counter]total{}
	}
	r.forget(id)
	fits := func() bool { return len(r.last)+r.weight+s.Weight() <= maxCounters }
	if !fits() && time.Duration(s.UnixNano-r.sweptAt).Abs() >= time.Minute {
		r.sweptAt = s.UnixNano
		for other, t := range r.last {
			if time.Duration(s.UnixNano-t.unixNano).Abs() > maxGap {
				r.forget(other)
			}
		}
	}
	if !fits() {
		return false
	}
	r.last[id] = total{s.UnixNano, s.Value, s.Latencies}
	r.weight += s.Latencies.weight()
	return true
}

func (r *Rates) forget(id counter) {
	r.weight -= r.last[id].latencies.weight()
	delete(r.last, id)
}
