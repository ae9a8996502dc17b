package reading

import (
	"iter"
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
)

// A Span is the samples of some windows in a row, whose rows have their subjects.
type Span struct {
	Samples []*Sample
	Seconds float64 // with any windows between them that had no record

	perSecond float64
}

// Since returns the samples that end after a time.
func (r *Reading) Since(from int64) []*Sample {
	first := slices.IndexFunc(r.Samples, func(s *Sample) bool { return s.End > from })
	return r.Samples[max(first, 0):]
}

// Span returns the windows that overlap a time, as far as their samples are kept, or else this window.
func (r *Reading) Span(from, until int64) Span {
	samples := r.Since(from)
	for len(samples) > 1 && samples[len(samples)-1].Start >= until {
		samples = samples[:len(samples)-1]
	}
	for _, s := range samples {
		s.Identify(r.Families)
	}
	start := min(samples[0].Start, max(from, r.Samples[0].Start))
	span := Span{Samples: samples, Seconds: Seconds(samples[len(samples)-1].End - start)}
	span.perSecond = 1 / span.Seconds / r.Source.SampleRate
	return span
}

// Now is the span of this window alone.
func (r *Reading) Now() Span { return r.Span(r.Start, r.End) }

// Rows yields those of one place.
func (s Span) Rows(place Place) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		for _, sample := range s.Samples {
			for _, one := range sample.In(place) {
				if !yield(one) {
					return
				}
			}
		}
	}
}

// Rate turns a sum over the rows into one a second, of all requests and not only the logged ones.
func (s Span) Rate(sum float64) float64 { return sum * s.perSecond }

// Load returns the rate of those of a place's rows that are picked.
func (s Span) Load(place Place, picks func(*Row) bool, m measure.Measure) float64 {
	var sum float64
	for one := range s.Rows(place) {
		if picks(one) {
			sum += one.Load(m)
		}
	}
	return s.Rate(sum)
}

// AnyRow picks them all.
func AnyRow(*Row) bool { return true }

// InGroups picks the rows of any of some groups.
func InGroups(refs ...Ref) func(*Row) bool {
	var ids []ID
	for _, ref := range refs {
		if id := ref.Group(); id != 0 {
			ids = append(ids, id)
		}
	}
	return func(one *Row) bool {
		return slices.ContainsFunc(ids, func(id ID) bool { return slices.Contains(one.Subjects[:], id) })
	}
}

// End is that of the last window.
func (s Span) End() int64 { return s.Samples[len(s.Samples)-1].End }
