package blame

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// mostExact chooses among the guilty. Keys that hold half of the cause are each a culprit. Otherwise it
// is one group, under the names that hold nearly all of the extra work and few innocent requests.
func (e *examination) mostExact(suspects []*suspect) (culprits [][]*suspect) {
	slices.SortStableFunc(suspects, func(a, b *suspect) int { return cmp.Compare(b.extra, a.extra) })
	guilty := slices.DeleteFunc(slices.Clone(suspects), func(s *suspect) bool { return !s.guilty() })
	if len(guilty) == 0 {
		return nil
	}
	best, keysExtra := guilty[0], 0.0
	for _, s := range guilty {
		if s.Field == reading.Key && (len(culprits) == 0 || s.extra >= culprits[0][0].extra/2) {
			culprits, keysExtra = append(culprits, []*suspect{s}), keysExtra+s.extra
		}
	}
	if keysExtra > best.extra/2 {
		return culprits
	}

	guilty = keep(guilty, func(s *suspect) float64 { return s.extra / best.extra }, sameCause)
	density := func(s *suspect) float64 { return s.extra / max(s.requests, 1) }
	if e.Source.Collected() { // which counts only some of the requests
		density = func(*suspect) float64 { return 1 }
	}
	densest := slices.MaxFunc(guilty, func(a, b *suspect) int { return cmp.Compare(density(a), density(b)) })
	guilty = keep(guilty, func(s *suspect) float64 { return density(s) / density(densest) }, sameCause)
	slices.SortStableFunc(guilty, func(a, b *suspect) int { return cmp.Compare(a.Field, b.Field) })
	names := guilty[:1:1]
	for _, s := range guilty[1:] {
		named := slices.ContainsFunc(names, func(other *suspect) bool { return other.Field.String() == s.Field.String() })
		if !named && !s.Field.IsPair() && s.extra >= (1+sameCause)/2*names[0].extra && e.within(s, names[0]) >= sameCause {
			names = append(names, s)
		}
	}
	return [][]*suspect{names}
}

// keep returns the suspects that come near enough to the best one.
func keep(suspects []*suspect, beside func(*suspect) float64, needed float64) (kept []*suspect) {
	for _, s := range suspects {
		if s.checks.Test(decision.MostExact, beside(s), needed) {
			kept = append(kept, s)
		}
	}
	return kept
}

// within returns the share of one subject's rows that another has too.
func (e *examination) within(part, whole *suspect) float64 {
	var shared float64
	for i := range e.rows {
		if one := &e.rows[i]; part.Has(one.Row) && whole.Has(one.Row) {
			shared += one.tally.requests + one.tally.uncountedMS
		}
	}
	return measure.Share(shared, part.requests+part.uncountedMS)
}

// byShare is for a scope that is full, or has no baseline: what is most of its load is to blame, changed or not.
func (e *examination) byShare() [][]*suspect {
	m, by := e.pressure(), e.pressure()
	switch {
	case e.scope.Known && e.widespread(): // it is the usual skew of a load that has grown everywhere
		return nil
	case e.sign.Strain == harm.AtCapacity:
	case e.sign.Strain == harm.Throttling && e.Source.Store == policy.DynamoDB: // which throttles a key for its own load
		m, by = measure.Requests, measure.Throttles
	case !e.scope.Known:
		m, by = measure.Requests, measure.Requests
	default:
		return nil
	}
	var most []*suspect
	for i := range e.subjects {
		s := &e.subjects[i]
		share := measure.Share(s.load(by), e.all.load(by))
		if share < e.Limits.BlameShare || !e.standsApart(s, m, share) {
			continue
		}
		found := &suspect{counted: s, by: alert.ByShare, measure: m, extra: share, usualRate: e.usualIn(s, measure.Requests, true)}
		most = append(most, found)
	}
	return e.mostExact(most)
}

// standsApart is false of a group that may simply be the traffic. It must be far less common on
// the other partitions, or be one sender on one family, each far less common in the other requests.
func (e *examination) standsApart(s *counted, m measure.Measure, share float64) bool {
	enough := float64(e.Limits.MinRecords)
	switch {
	case s.Field == reading.Key:
		return true
	case s.Field == reading.Op, s.Field == reading.OpOnFamily, s.requests < enough:
		return false
	case s.Field.IsPair() && !e.place.IsPartition():
		rest := e.all.without(&s.tally)
		return rest.requests >= enough && !slices.ContainsFunc(s.Halves(), func(half reading.Subject) bool {
			return measure.Share(e.subjects[e.index[half.ID]].load(m)-s.load(m), rest.load(m)) > share/2
		})
	}
	elsewhere := e.inSource(reading.Subject{ID: reading.Everyone}).without(&e.all)
	return e.place.IsPartition() && elsewhere.requests >= enough && measure.Share(e.inSource(s.Subject).load(m)-s.load(m), elsewhere.load(m)) <= share/2
}

// record keeps the culprits and the leading others, each with the rule that cleared it.
func record(suspects []*suspect, culprits [][]*suspect) (kept []decision.Suspect) {
	blamed := slices.Concat(culprits...)
	others := slices.DeleteFunc(slices.Clone(suspects), func(s *suspect) bool { return slices.Contains(blamed, s) || s.guilty() || s.Field.IsPair() })
	for _, s := range slices.Concat(blamed, others[:min(len(others), suspectsRecorded)]) {
		name := s.Named()
		const shownBytes = 200
		name.Name = string([]rune(name.Name[:min(len(name.Name), shownBytes)]))
		kept = append(kept, decision.Suspect{Name: name, Work: s.work, Expected: s.expected, Blamed: slices.Contains(blamed, s), Checks: s.checks})
	}
	return kept
}

// culprit gives the figures of the case against some names.
func (e *examination) culprit(names []*suspect, m *meter) Culprit {
	s := names[0]
	c := Culprit{Measure: s.measure}
	for _, name := range names {
		c.Names = append(c.Names, name.Subject)
	}
	everywhere, usual := e.rate(e.inSource(s.Subject).requests), e.usual.Of(e.Reading, e.place, s.ID).Rates
	rate := e.rate(s.requests)
	c.Local = rate >= sameCause*everywhere
	c.Elsewhere = e.place.IsPartition() && (everywhere-rate)-(usual[measure.Requests]-s.usualRate) > rate
	c.Figures = alert.Blame{Field: s.Named().Field, By: s.by}
	if m != nil {
		m.describe(e, s, &c)
		return c
	}
	b := &c.Figures
	b.Rate, b.UsualRate, b.RequestShare = rate, s.usualRate, measure.Share(s.requests, e.all.requests)
	b.Bytes, b.UsualBytes = measure.Share(s.bytes, max(s.requests-s.refused, s.requests/2)), measure.Share(usual[measure.Bytes], usual[measure.Requests])
	switch {
	case s.by == alert.ByCost:
		c.WorkMS, b.CostMS = s.work, e.costOf(s)
		b.TimeShare = measure.Share(s.work, s.work+e.rate(e.all.workMS-s.workMS))
	case s.measure == measure.Time: // it is slow by itself
		b.CostMS = measure.Share(e.span.Load(e.place, s.Has, measure.Time), rate)
	default:
		return c
	}
	b.UsualCostMS = measure.Share(usual[measure.Time], usual[measure.Requests])
	return c
}
