package harm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// failing follows a family, or a key that has none, from its first failure for as long as nearly all of its requests fail.
type failing struct {
	Since   int64   `json:"since"`
	Until   int64   `json:"until"`
	Records int     `json:"records"`
	Failed  float64 `json:"failed"`
	All     float64 `json:"all"`
	Served  int     `json:"served,omitempty"` // records since the last failure
	Usual   bool    `json:"usual,omitempty"`  // it was failing before, for all that is known
}

// failingFamilies finds those that have begun to fail wholly, however small a part of the traffic they are.
func (w *watch) failingFamilies() (signs []*Sign) {
	maps.Copy(w.next.Failing, w.was.Failing)
	if len(w.was.Failing) == 0 && w.Total.Logged.Load[measure.Errors] == 0 {
		return nil
	}
	rows, failed := w.Samples[len(w.Samples)-1].In(reading.WholeSource), map[reading.ID]*reading.Row{}
	for _, one := range rows {
		if id := one.FamilyOrKey(); one.Failed() && id != 0 {
			failed[id] = one
			if _, followed := w.next.Failing[id]; !followed && len(w.next.Failing) < MaxSigns {
				usual := w.usual.Of(w.Reading, reading.WholeSource, id).Rates
				w.next.Failing[id] = failing{Since: w.Start, Usual: !w.usual.Known(w.Limits) || usual[measure.Errors] > usual[measure.Requests]/2}
			}
		}
	}
	for _, one := range rows {
		id := one.FamilyOrKey()
		f, followed := w.next.Failing[id]
		if !followed || one.Is(summary.Throttled) {
			continue
		}
		if f.All, f.Served = f.All+one.Weight, f.Served+1; one.Failed() {
			f.Until, f.Records, f.Failed, f.Served = w.End, f.Records+1, f.Failed+one.Weight, 0
		}
		w.next.Failing[id] = f
	}
	maps.DeleteFunc(w.next.Failing, func(_ reading.ID, f failing) bool {
		return f.Failed < baseline.WhollyShare*f.All || f.Served >= baseline.LeastRecords || time.Duration(w.End-f.Until) > whollyFor
	})

	for _, id := range slices.Sorted(maps.Keys(failed)) {
		f, followed := w.next.Failing[id]
		sign := &Sign{Place: reading.WholeSource, Level: Opening, Began: f.Since, Until: w.End, Signal: alert.SignalErrors, Share: f.Failed / f.All}
		if followed && !f.Usual && 2*uint64(f.Records) >= w.Limits.MinRecords &&
			sign.Checks.Test(decision.Lasting, reading.Seconds(w.End-f.Since), whollyFor.Seconds()) {
			w.Now() // which gives the rows their subjects
			sign.Usual = w.usual.In(w.Reading, sign.Place)
			sign.Alone = reading.Names{cmp.Or(failed[id].WidestFamily(), failed[id].Subject(reading.Key))}
			signs = append(signs, sign)
		}
	}
	return signs
}
