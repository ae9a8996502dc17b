package harm

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// judgedRows leaves out the long polls that are well, since they cannot show that others are.
func judgedRows(span reading.Span, place reading.Place) (rows []*reading.Row) {
	for one := range span.Rows(place) {
		if one.JudgedIn(place) && (!one.HeldOpen || one.Hurt()) {
			rows = append(rows, one)
		}
	}
	return rows
}

// quotas finds the subject, or the few senders, with the throttles to themselves. DynamoDB's are never a quota's.
func (w *watch) quotas(sign *Sign, span reading.Span) reading.Names {
	if w.Source.Store == policy.DynamoDB {
		return nil
	}
	throttled := func(one *reading.Row) bool { return one.Is(summary.Throttled) }
	rest, mildest := judgedRows(span, sign.Place), 1.0
	var bots reading.Names
	for range baseline.LeastRecords {
		worst := worstOff(rest, throttled, func(l *lot) bool { return w.usualShare(sign, span, l) < EveryoneShare && !w.isUsualSite(sign, span, l) })
		another := len(bots) > 0 && bots[0].Field.IsSender() && worst.Field.IsSender() && w.usualShare(sign, span, &worst) < 1-EveryoneShare
		if worst.ID == 0 || (len(bots) > 0 && !another) {
			break
		}
		bots, mildest = append(bots, worst.Subject), min(mildest, worst.share())
		rest = slices.DeleteFunc(rest, worst.Has)
		// On a quiet site a bot may be all that there is to see.
		if left := lotOf(rest, throttled); left.farBetterOff(mildest, 0) || (worst.Field.IsSender() && left.hurt == 0 && sign.Usual.Known) {
			return bots
		}
	}
	return nil
}

// sufferer finds a subject that is mostly hurt while the rest are well, such as a slow report, or returns the zero Subject.
// ordinary says that it is a large part of the usual traffic, whose harm is the users' all the same.
func (w *watch) sufferer(sign *Sign, span reading.Span, bots reading.Names) (alone reading.Subject, ordinary bool) {
	troubled := func(one *reading.Row) bool { return one.Hurt() || one.Delayed }
	rows := slices.DeleteFunc(judgedRows(span, sign.Place), bots.Has)
	worst := worstOff(rows, troubled, func(l *lot) bool { return 2*l.hurt >= l.all })
	if worst.ID == 0 {
		return alone, false
	}
	var delayMS float64
	for _, one := range rows {
		if worst.Has(one) {
			delayMS += one.Weight / worst.all * float64(one.LatencyMS-one.MedianMS)
		}
	}
	rest := slices.DeleteFunc(rows, worst.Has)
	if left := lotOf(rest, troubled); !left.farBetterOff(worst.share(), sign.Usual.Hurt()+sign.Usual.Delayed) {
		return alone, false
	}
	ordinary = w.usualShare(sign, span, &worst) >= 1-EveryoneShare || w.isUsualSite(sign, span, &worst)
	// A wait that everyone has is felt first by the quickest class.
	waiting := lotOf(rest, func(one *reading.Row) bool { return float64(one.LatencyMS-one.MedianMS) >= delayMS/2 })
	if ordinary && !worst.Example.Failed() && !waiting.farBetterOff(worst.share(), 0) {
		return alone, false
	}
	return worst.Subject, ordinary
}

// isUsualSite reports a tenant that is a host, with enough of the usual traffic to page for. Its visitors are the users, and not one customer.
func (w *watch) isUsualSite(sign *Sign, span reading.Span, l *lot) bool {
	return (l.Field == reading.Tenant || l.Field == reading.TenantOnFamily) && w.TenantsAreSites() && w.usualShare(sign, span, l) >= LongShare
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

func lotOf(rows []*reading.Row, suffers func(*reading.Row) bool) (l lot) {
	for _, one := range rows {
		l.add(one, suffers(one))
	}
	return l
}

// farBetterOff needs enough requests to have shown it, were they hurt as often as the others.
func (l *lot) farBetterOff(others, usual float64) bool {
	return l.records*others >= baseline.LeastRecords && l.share()-usual <= others/aloneContrast
}

// worstOff returns the subject that holds the suffering most tightly, if it has a good part of it.
func worstOff(rows []*reading.Row, suffers func(*reading.Row) bool, fits func(*lot) bool) (worst lot) {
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
		eligible := l.hurt >= everyone.hurt/aloneContrast && l.share() >= everyone.share() && l.records >= baseline.LeastRecords
		if eligible && (tighter > 0 || (tighter == 0 && l.Field < worst.Field)) && fits(&l) {
			worst = l
		}
	}
	return worst
}

// usualShare is a group's part of a place's usual requests, and 0 for a key. A version has its client's, since it may be replacing another.
// With no baseline, what is throttled is taken to be new, and anything else to be as it has always been.
func (w *watch) usualShare(sign *Sign, span reading.Span, l *lot) float64 {
	requests := func(id reading.ID) float64 { return w.usual.Of(w.Reading, sign.Place, id).Rates[measure.Requests] }
	here, id := span.Rate(l.all), l.ID
	switch {
	case l.Field == reading.Key:
		return 0
	case !sign.Usual.Known || requests(reading.Everyone) == 0:
		if l.Example.Is(summary.Throttled) {
			return 0
		}
		return measure.Share(here, span.Load(sign.Place, reading.AnyRow, measure.Requests))
	case l.Field == reading.Version:
		id = cmp.Or(l.Example.Subjects[reading.Client], reading.Everyone)
	}
	share := requests(id) / requests(reading.Everyone)
	if sign.Place.IsPartition() { // where it may be far more of the traffic
		share = max(share, measure.Share(requests(id)*measure.Share(here, span.Load(reading.WholeSource, l.Has, measure.Requests)), sign.Usual.Rate))
	}
	return share
}
