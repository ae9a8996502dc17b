package incident

import (
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// noteHarm keeps an incident's worst harm, which may come and go between two updates.
func (in *incident) noteHarm(h *alert.Harm, at time.Time) {
	if h == nil || in.Worst != nil && alertinfo.CompareHarm(h, &in.Worst.Harm) <= 0 {
		return
	}
	then := in.Latest
	then.Harm, then.At = h, at
	in.Worst = wording.AsWorst(&then)
}

// readingOf gives the figures that an update would have now or, once nothing is blamed, those of this window.
func (t *tracker) readingOf(in *incident) status.Reading {
	r, update := status.Reading{From: reading.Moment(t.r.Start), To: reading.Moment(t.r.End)}, in.Latest
	m := status.LoadMeasure(&update)
	if f := t.ownFinding(in); f != nil && f.Until == t.r.End {
		r.SetHarm(f.Harm)
		r.SetLoad(&update, evidence.RateOf(t.r, &f.Case, m).Low)
		r.Harm, r.Usual = evidence.Rounded(r.Harm), evidence.Rounded(r.Usual)
		return r
	}
	if update.Evidence.Objective != nil { // whose requests are told apart only while they suffer
		return r
	}
	r.SetHarm(t.conditionOf(in, &update).Harm)
	if !t.Source.Collected() { // which may not see a culprit that is still there
		update.Measure = m.String()
		r.SetLoad(&in.Latest, evidence.PresentRate(t.r, &update, in.chief()).Low)
	}
	return r
}

// Readings gives the latest whole window's reading of each open incident, by its id.
func (m *Machine) Readings() (readings map[string]status.Reading) {
	for _, in := range m.Ledger.Open {
		if in.reading.To.IsZero() {
			continue
		}
		if readings == nil {
			readings = map[string]status.Reading{}
		}
		readings[in.Latest.ID] = in.reading
	}
	return readings
}
