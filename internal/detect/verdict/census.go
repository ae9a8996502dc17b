package verdict

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/internal/summary"
)

// A counted subject has the tally of its rows.
type counted struct {
	subject
	tally
	// How surprising its place is among the requests with the highest jumps, and the highest logged costs.
	jumpSurprise, costSurprise float64
}

// A census tallies some rows, in all and by subject.
type census struct {
	all      tally
	subjects []counted // in the order first seen
	index    map[subjectID]int
}

func censusOf(rows []exhibit) *census {
	c := &census{index: map[subjectID]int{}}
	// Most keys have one light row, and can be neither culprit nor victim.
	weights := map[subjectID]float64{}
	for i := range rows {
		c.all.add(&rows[i].tally, 1)
		weight := float64(max(rows[i].row.Count, 1))
		if rows[i].Is(summary.Uncounted) { // it sums any number of requests
			weight = leastCostly
		}
		for _, id := range rows[i].subjects {
			weights[id] += weight
		}
	}
	for i := range rows {
		for f, id := range rows[i].subjects {
			if id == 0 || weights[id] < leastCostly {
				continue
			}
			at, seen := c.index[id]
			if !seen {
				at = len(c.subjects)
				c.index[id] = at
				c.subjects = append(c.subjects, counted{subject: subject{field(f), id, rows[i].row}})
			}
			c.subjects[at].add(&rows[i].tally, 1)
		}
	}
	return c
}

// busiestKey returns the most requests that one key has among those judged.
func (c *census) busiestKey() (requests float64) {
	for i := range c.subjects {
		if c.subjects[i].field == keyField {
			requests = max(requests, c.subjects[i].Requests)
		}
	}
	return requests
}

// rank finds, for each subject, the top of a ranking in which it is the most surprisingly common.
// Ranks are fair to a subject that is costly only at times, and no long tail can sway them.
func (c *census) rank(rows []exhibit, by func(*tally) *moments, result func(*counted) *float64) {
	var ranked []*exhibit
	for i := range rows {
		if by(&rows[i].tally).rows > 0 {
			ranked = append(ranked, &rows[i])
		}
	}
	slices.SortStableFunc(ranked, func(a, b *exhibit) int { return cmp.Compare(by(&b.tally).mean(), by(&a.tally).mean()) })
	seen := make([]float64, len(c.subjects))
	for place, one := range ranked[:len(ranked)*9/10] {
		for _, id := range one.subjects {
			at, known := c.index[id]
			if !known {
				continue
			}
			s := &c.subjects[at]
			seen[at]++
			if seen[at] >= leastCostly {
				*result(s) = max(*result(s), surprise(seen[at], float64(place+1)-seen[at], by(&s.tally).rows/float64(len(ranked))))
			}
		}
	}
}
