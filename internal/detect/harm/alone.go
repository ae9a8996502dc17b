package harm

import (
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// sufferers finds the few subjects that have the harm to themselves, such as bots at their quota or a slow report.
// Throttles are looked at first and apart, so that a restart does not hide a bot.
func (w *watch) sufferers(sign *Sign, span reading.Span) (alone reading.Names) {
	var rows []*reading.Row
	for one := range span.Rows(sign.Place) {
		if one.JudgedIn(sign.Place) && (!one.HeldOpen || one.Hurt()) { // a long poll cannot show that others are well
			rows = append(rows, one)
		}
	}
	if w.Source.Store != policy.DynamoDB { // whose throttles are never a quota's
		throttled := func(one *reading.Row) bool { return one.Is(summary.Throttled) }
		alone, rows = w.apart(sign, rows, throttled, baseline.LeastRecords, 0, 0)
	}
	troubled := func(one *reading.Row) bool { return one.Hurt() || one.Delayed }
	more, _ := w.apart(sign, rows, troubled, 1, 0.5, sign.Usual.Hurt()+sign.Usual.Delayed)
	return append(more, alone...)
}

// A lot is some requests, and those of them that suffer.
type lot struct {
	reading.Subject
	all, hurt, records float64
}

func (l *lot) add(one *reading.Row, hurt bool) {
	l.all, l.records = l.all+one.Weight, l.records+1
	if hurt {
		l.hurt += one.Weight
	}
}

func (l *lot) share() float64 { return measure.Share(l.hurt, l.all) }

// apart takes out up to so many subjects that suffer most, each at least so often, until the rest are far better off. If they never are, it takes none.
func (w *watch) apart(sign *Sign, rows []*reading.Row, suffers func(*reading.Row) bool, most int, least, usual float64) (reading.Names, []*reading.Row) {
	var taken reading.Names
	rest, mildest := rows, 1.0
	for range most {
		worst := w.worstOff(sign, rest, suffers, least)
		if worst.ID == 0 {
			break
		}
		taken, mildest = append(taken, worst.Subject), min(mildest, worst.share())
		var left lot
		kept := make([]*reading.Row, 0, len(rest))
		for _, one := range rest {
			if !worst.Has(one) {
				kept = append(kept, one)
				left.add(one, suffers(one))
			}
		}
		rest = kept
		// Too few others to show that they are well leave it in doubt, unless it is a sender that is not the usual traffic.
		shown := left.records*mildest >= baseline.LeastRecords || (worst.Field.IsSender() && left.hurt == 0 && sign.Usual.Known)
		if shown && left.share()-usual <= mildest/aloneContrast {
			return taken, rest
		}
	}
	return nil, rows
}

// worstOff returns the subject that holds the suffering most tightly, if it has a good part of it.
func (w *watch) worstOff(sign *Sign, rows []*reading.Row, suffers func(*reading.Row) bool, least float64) (worst lot) {
	var everyone lot
	var lots []lot
	index := map[reading.ID]int{}
	for _, one := range rows {
		if everyone.add(one, suffers(one)); !suffers(one) {
			continue
		}
		for f, id := range &one.Subjects {
			if _, seen := index[id]; id != 0 && !seen {
				index[id], lots = len(lots), append(lots, lot{Subject: one.Subject(reading.Field(f))})
			}
		}
	}
	if everyone.share() < LongShare/2 {
		return worst
	}
	for _, one := range rows {
		for _, id := range &one.Subjects {
			if i, seen := index[id]; seen {
				lots[i].add(one, suffers(one))
			}
		}
	}
	for _, l := range lots {
		tighter := l.hurt*l.share() - worst.hurt*worst.share()
		eligible := l.hurt >= everyone.hurt/aloneContrast && l.share() >= max(least, everyone.share()) && l.records >= baseline.LeastRecords
		if eligible && (tighter > 0 || (tighter == 0 && l.Field < worst.Field)) && !w.isEveryone(sign, &l, &everyone) {
			worst = l
		}
	}
	return worst
}

func (w *watch) isEveryone(sign *Sign, l, everyone *lot) bool {
	share := measure.Share(l.all, everyone.all)
	if sign.Usual.Known {
		requests := func(id reading.ID) float64 { return w.usual.Of(w.Reading, sign.Place, id).Rates[measure.Requests] }
		share = measure.Share(requests(l.ID), requests(reading.Everyone))
	} else if l.Example.Is(summary.Throttled) {
		return false
	}
	return l.Field != reading.Key && share >= EveryoneShare
}
