package page

import (
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

type present struct {
	Note, Nothing string
	Rows          []presentRow
	HasCapacity   bool
}

type presentRow struct{ Measure, Rate, Share, Use string }

// boundsOf words a rate with no noun.
func boundsOf(r subject.Rate, m string) string {
	switch low, high := amount(r.Low, m), amount(r.High, m); {
	case low == high:
		return low
	case !r.Listed:
		return "at most " + high
	default:
		return low + "–" + high
	}
}

func presentOf(q Inquiry, capacity measure.Rates, clock phrase.Clock) (p present) {
	s := &q.Source.Snapshot
	switch {
	case s.At.IsZero():
		return present{Nothing: "No window has been judged yet."}
	case !q.Ranked():
		return present{Nothing: "keyheat counts this kind of group only while it looks for a culprit. Its incidents have its rate at the time."}
	}
	p.Note = "per second, in the window that ended at " + clock.Format(s.At)
	for _, m := range measure.All {
		rate := q.RateIn(s, m, status.MaxGroups)
		if !rate.Known || m != measure.Requests && rate.High == 0 {
			continue
		}
		row := presentRow{headingOf(m), boundsOf(rate, m.String()), absent, absent}
		if rate.Listed {
			row.Share = phrase.Percent(min(measure.Share(rate.Low, s.Total[m]), 1))
		}
		if rate.Listed && capacity[m] > 0 {
			row.Use, p.HasCapacity = phrase.Ratio(rate.Low/capacity[m]), true
		}
		p.Rows = append(p.Rows, row)
	}
	if i := slices.IndexFunc(s.WorkKeys, func(k status.Key) bool { return q.Covers(subject.Key(k.Key, k.KeyBase64)) }); i >= 0 {
		work := s.WorkKeys[i].Low
		p.Rows = append(p.Rows, presentRow{"estimated work (ms)", phrase.Number(work), phrase.Percent(min(measure.Share(work, s.Work), 1)), absent})
	}
	if i := slices.IndexFunc(s.Partitions, func(p status.Partition) bool { return q.Subject == subject.Group(subject.OfPartition, p.Name) }); i >= 0 {
		p.Rows = append(p.Rows, healthRows(s.Partitions[i])...)
	}
	if len(p.Rows) == 0 {
		p.Nothing = "Its load is not known: keyheat does not count it apart from others just now."
	}
	return p
}

func healthRows(p status.Partition) (rows []presentRow) {
	add := func(label string, value *float64, format func(float64) string) {
		if value != nil {
			rows = append(rows, presentRow{label, format(*value), absent, absent})
		}
	}
	add("mean latency", p.LatencyMS, phrase.Millis)
	add("p99 latency", p.LatencyP99MS, phrase.Millis)
	add("CPU", p.CPU, phrase.Percent)
	return rows
}
