package collect

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

// note gives what a poll says in words, and the details of its costliest uses. It reports whether there is anything.
func (p *Poll) note(w *batch.Writer) (flush.Note, bool) {
	n := flush.Note{Node: p.Node, At: p.Until.UnixNano(), Lost: p.Lost}
	if p.Err != nil {
		n.Problem = phrase.Printable(p.Err.Error(), 2*maxErrorRunes)
	}
	for _, spot := range p.BlindSpots[:min(len(p.BlindSpots), flush.MaxBlindSpots)] {
		n.BlindSpots = append(n.BlindSpots, phrase.Printable(spot, 2*maxErrorRunes))
	}
	detailed := slices.DeleteFunc(slices.Clone(p.Uses), func(use Use) bool { return (use.Value == nil && use.Lock == nil) || use.oversized() })
	slices.SortStableFunc(detailed, func(a, b Use) int { return cmp.Or(cmp.Compare(b.TimeMS, a.TimeMS), cmp.Compare(b.Bytes, a.Bytes)) })
	for _, use := range detailed[:min(len(detailed), flush.MaxDetails)] {
		record := p.blank(use)
		n.Details = append(n.Details, flush.Detail{Name: w.Shown(&record, use.where()), Value: use.Value, Lock: use.Lock})
	}
	return n, n.Problem != "" || n.Lost != alert.LostKeys{} || len(n.BlindSpots)+len(n.Details) > 0
}
