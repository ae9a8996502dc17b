package detect

import (
	"github.com/keyheat/keyheat/ingest/metric"
	"github.com/keyheat/keyheat/internal/measure"
)

// strain is the first reason that a partition is in trouble, or empty.
type strain string

const (
	atCapacity strain = "capacity"
	throttling strain = "throttling"
	busyCPU    strain = "cpu"
	slow       strain = "latency"
)

// grownFactor is how far above its baseline a load stops being ordinary.
const grownFactor = 1.5

// refusesWork tells a partition that is full from one that may only be unwell.
func (s strain) refusesWork() bool { return s == atCapacity || s == throttling }

func (r *reading) strainOf(p *partition) strain {
	switch {
	case r.atCapacity(&p.logged, &r.capacity), share(p.feed.value[metric.NetBytes], r.capacity[measure.Bytes]) >= r.limits.HotAt:
		return atCapacity
	case r.basis == partial:
		return ""
	case r.throttling(&p.logged), r.feedThrottling(p):
		return throttling
	case p.feed.value[metric.CPU] >= min(r.limits.HotAt, 1):
		return busyCPU
	case r.slow(p):
		return slow
	}
	return ""
}

func (r *reading) atCapacity(load *measure.Load, capacity *measure.Rates) bool {
	rates := r.rates(load)
	_, ratio := fullest(&rates, capacity)
	return ratio >= r.limits.HotAt && ratio*r.confidence(load) >= r.limits.HotAt
}

func (r *reading) throttling(load *measure.Load) bool {
	return r.enough(load) && r.often(load[measure.Throttles], r.limits.ThrottleRate) &&
		share(load[measure.Throttles], load[measure.Requests]) >= r.limits.ThrottleShare
}

func (r *reading) feedThrottling(p *partition) bool {
	throttles := p.feed.value[metric.Throttles]
	return throttles >= r.limits.ThrottleRate && throttles >= r.limits.ThrottleShare*p.rates[measure.Requests]
}

func (r *reading) slow(p *partition) bool {
	usual, known := r.baselines.p99(p.name, r.limits)
	if !known || p.p99 < r.limits.LatencyFactor*usual || p.p99 < 1000*r.limits.LatencyFloor.Seconds() {
		return false
	}
	others, _ := r.medianP99(p)
	return p.p99 >= r.limits.LatencyFactor*others
}

// standsOut reports that a partition has far more load in a measure than the others.
func (r *reading) standsOut(p *partition, m measure.Measure) bool {
	median, ok := r.median(p, m)
	return ok && p.rates[m] > 0 && p.rates[m] >= r.limits.StandOut*median
}

// pressures returns the measures whose load could be what strains a partition.
func (r *reading) pressures(p *partition) []measure.Measure {
	if p.strain == atCapacity {
		m, _ := fullest(&p.rates, &r.capacity)
		if p.logged[m] == 0 && r.placed { // the feed has bytes, and the logs do not
			return []measure.Measure{m, measure.Requests}
		}
		return []measure.Measure{m}
	}
	measures := []measure.Measure{measure.Requests}
	if p.logged[measure.Writes] >= r.limits.MinRecords && r.standsOut(p, measure.Writes) {
		measures = append(measures, measure.Writes)
	}
	if r.standsOut(p, measure.Bytes) {
		measures = append(measures, measure.Bytes)
	}
	return measures
}

// loaded reports that a strained partition stands out from the others.
func (r *reading) loaded(p *partition) bool {
	if !r.placed && !p.feed.known[metric.NetBytes] {
		return r.known > 1 && p.strain != slow // the feed's harm is all that is known of its load
	}
	if r.placed && !p.strain.refusesWork() && !r.enough(&p.logged) {
		return false
	}
	for _, m := range r.pressures(p) {
		if r.standsOut(p, m) {
			return true
		}
	}
	return false
}

// grown reports a load well above the partition's baseline, or that it has none to go by.
func (r *reading) grown(p *partition) bool {
	usual, known := r.baselines.load(p.name, r.limits)
	return !known || p.rates[measure.Requests] >= grownFactor*usual
}
