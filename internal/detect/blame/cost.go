package blame

import (
	"cmp"
	"math"
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// costs are weighted sums over the requests whose cost can be told: x is what their class usually takes, and y what they took beyond that.
type costs struct{ records, weight, weightSquares, x, xx, y, xy, yy, logged float64 }

func costsOf(one *reading.Row, usual, beyond float32) costs {
	w, x, y := one.Weight, float64(usual), float64(beyond)
	return costs{1, w, w * w, w * x, w * x * x, w * y, w * x * y, w * y * y, 0}
}

func (c *costs) add(o *costs, times float64) {
	c.records, c.weight, c.weightSquares = c.records+times*o.records, c.weight+times*o.weight, c.weightSquares+times*o.weightSquares
	c.x, c.xx, c.logged = c.x+times*o.x, c.xx+times*o.xx, c.logged+times*o.logged
	c.y, c.xy, c.yy = c.y+times*o.y, c.xy+times*o.xy, c.yy+times*o.yy
}

func (c *costs) mean(sum float64) float64 {
	if c.records < 1 {
		return 0
	}
	return measure.Share(sum, c.weight)
}

// spread is the variance of x or y, from their sums.
func (c *costs) spread(sum, squares float64) float64 {
	return max(c.mean(squares)-c.mean(sum)*c.mean(sum), 0)
}

// inverseRecords turns a variance into that of the mean.
func (c *costs) inverseRecords() float64 { return measure.Share(c.mean(c.weightSquares), c.weight) }

// measureCosts tells each request's own cost from its wait. Where the log gives none, it sets a delayed request
// beside the one before it in the same queue: the two have waited about as long, so on average the rest is its own work.
func measureCosts(rows []exhibit, place reading.Place, source *policy.Source) {
	var queued []*exhibit
	for i := range rows {
		switch one := &rows[i]; {
		case !one.JudgedIn(place), one.Is(summary.Throttled):
		case one.Is(summary.Costed) && !one.Is(summary.Refused):
			one.tally.cost = costsOf(one.Row, one.WorkMS, one.CostMS-one.WorkMS)
			one.tally.cost.logged = 1
			one.tally.served = one.tally.cost
			fallthrough
		default:
			if one.Delayed {
				queued = append(queued, one)
			}
		}
	}
	slices.SortStableFunc(queued, func(a, b *exhibit) int { return cmp.Compare(a.At, b.At) })
	type tail struct {
		key             string
		last, beforeKey [2]float32 // delays; the second from before this run of one key, whose requests wait for each other
	}
	tails := map[reading.Place]tail{}
	for _, one := range queued {
		var queue reading.Place
		if place != reading.Origin && !reading.IsSlot(source, one.Partition) {
			queue = one.Place
		}
		t, delay := tails[queue], one.LatencyMS-one.MedianMS
		if t.key != one.Key {
			t.beforeKey = t.last
		}
		tails[queue] = tail{one.Key, [2]float32{delay, t.last[0]}, t.beforeKey}
		if one.tally.cost.logged > 0 {
			continue
		}
		one.tally.cost = costsOf(one.Row, one.MedianMS, delay-t.beforeKey[0])
		if !one.Failed() { // the quicker of two, so that one costly neighbour does not blur a slowdown
			one.tally.served = costsOf(one.Row, one.MedianMS, delay-min(t.beforeKey[0], t.beforeKey[1]))
		}
	}
}

// slowdown returns by what part of their usual cost these requests have all become slower, as on a sick
// node or behind a slow disk. most is what it may be, given the noise.
func (c *costs) slowdown() (sure, most float64) {
	if c.logged > c.records/2 {
		sure = max(measure.Share(c.y, c.x), 0)
		return sure, sure
	}
	// Waiting is the same for every class, so only work can make the costlier ones later than the rest.
	spread := c.spread(c.x, c.xx)
	slope := measure.Share(c.mean(c.xy)-c.mean(c.x)*c.mean(c.y), spread)
	standardError := math.Sqrt(measure.Share(c.spread(c.y, c.yy)*c.inverseRecords(), spread))
	if c.records < baseline.LeastRecords || spread < c.mean(c.xx)/100 { // they are all of one class
		return 0, 0
	}
	if slope >= harm.StandardErrors*standardError {
		sure = slope
	}
	return sure, max(sure, min(slope+2*standardError, sure+costlyFactor))
}

// ownCost returns the work that a subject's requests do beyond their class's usual cost, and in standard errors.
// It is none unless it is beyond chance, and twice what everyone else's slowdown explains.
func ownCost(subject, others *tally) (ms, errors float64) {
	own, rest := &subject.cost, &others.cost
	_, slowdown := others.served.slowdown()
	lead := own.mean(own.y) - rest.mean(rest.y)
	explained := slowdown * max(own.mean(own.x)-rest.mean(rest.x), 0)
	restSpread := rest.spread(rest.y, rest.yy)
	// Its own spread says whether one request has made the lead, and the others' whether any few requests could.
	standardError := math.Sqrt(own.spread(own.y, own.yy)*own.inverseRecords() + restSpread*rest.inverseRecords())
	chance := math.Sqrt(restSpread * (own.inverseRecords() + rest.inverseRecords()))
	if own.records < baseline.LeastRecords || lead <= max(leastRise*explained, harm.StandardErrors*standardError, harm.ManyTriesErrors*chance, math.Sqrt(restSpread)/2) {
		return 0, 0
	}
	return (lead - explained) * own.weight, lead / standardError
}
