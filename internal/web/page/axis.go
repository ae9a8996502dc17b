package page

import "time"

const maxTicks = 6

// An axis maps time onto the timeline's width.
type axis struct{ from, to time.Time }

type extent struct{ X, Width part }

func (e extent) end() part { return e.X + e.Width }

func (a axis) x(t time.Time) part { return partOf(t.Sub(a.from).Seconds(), a.to.Sub(a.from).Seconds()) }

func (a axis) extent(from, to time.Time) extent { return extent{a.x(from), max(a.x(to)-a.x(from), 0)} }

func (a axis) holds(t time.Time) bool { return !t.Before(a.from) && !t.After(a.to) }

type tick struct {
	X     part
	Label string
}

// ticks returns round times, clear of both ends so that their labels fit.
func (a axis) ticks() []tick {
	const day, margin = 24 * time.Hour, 0.04
	length := a.to.Sub(a.from)
	every, layout := (length/maxTicks/day+1)*day, "2 Jan"
	for _, unit := range []struct {
		length    time.Duration
		multiples []time.Duration
		layout    string
	}{
		{time.Hour, []time.Duration{12, 6, 3, 2, 1}, "15:04"},
		{time.Minute, []time.Duration{30, 15, 10, 5, 2, 1}, "15:04"},
		{time.Second, []time.Duration{30, 15, 10, 5, 2, 1}, time.TimeOnly},
	} {
		for _, n := range unit.multiples {
			if length/(n*unit.length) < maxTicks {
				every, layout = n*unit.length, unit.layout
			}
		}
	}
	var ticks []tick
	for i := range time.Duration(maxTicks + 1) {
		t := a.from.Truncate(every).Add(i * every).UTC()
		label := t.Format(layout)
		if label == "00:00" {
			label = t.Format("2 Jan")
		}
		if x := a.x(t); margin < x && x < 1-margin {
			ticks = append(ticks, tick{x, label})
		}
	}
	return ticks
}
