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
	weights, numbers := weighSubjects(rows)
	places := make([]int, len(weights)) // in c.subjects, plus one
	for i := range rows {
		c.all.add(&rows[i].tally, 1)
		for f, number := range numbers[i] {
			if weights[number] < leastCostly { // as most keys are, which can be neither culprit nor victim
				continue
			}
			if places[number] == 0 {
				id := rows[i].subjects[f]
				c.index[id] = len(c.subjects)
				c.subjects = append(c.subjects, counted{subject: subject{field(f), id, rows[i].row}})
				places[number] = len(c.subjects)
			}
			c.subjects[places[number]-1].add(&rows[i].tally, 1)
		}
	}
	return c
}

// weighSubjects numbers the subjects of each row, so that a census looks each up only once.
// It gives the records behind each number. Number 0 is for no subject, and has none.
func weighSubjects(rows []exhibit) (weights []float64, numbers [][fieldCount]int32) {
	weights, numbers = []float64{0}, make([][fieldCount]int32, len(rows))
	numberOf := make(map[subjectID]int32, len(rows))
	for i := range rows {
		weight := float64(max(rows[i].row.Count, 1))
		if rows[i].Is(summary.Uncounted) { // it sums any number of requests
			weight = leastCostly
		}
		for f, id := range &rows[i].subjects {
			if id == 0 {
				continue
			}
			number, seen := numberOf[id]
			if !seen {
				number = int32(len(weights))
				numberOf[id] = number
				weights = append(weights, 0)
			}
			numbers[i][f] = number
			weights[number] += weight
		}
	}
	return weights, numbers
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
	type entry struct {
		mean float64
		row  int
	}
	var ranked []entry
	for i := range rows {
		if own := by(&rows[i].tally); own.rows > 0 {
			ranked = append(ranked, entry{own.mean(), i})
		}
	}
	slices.SortFunc(ranked, func(a, b entry) int { return cmp.Or(cmp.Compare(b.mean, a.mean), a.row-b.row) })
	seen := make([]float64, len(c.subjects))
	for place, one := range ranked[:len(ranked)*9/10] {
		for _, id := range &rows[one.row].subjects {
			if id == 0 {
				continue
			}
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
