package detect

import (
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// traffic is a window's logged requests without those of its busiest key, so that no one key's coming or going changes it.
type traffic struct {
	All    float64 `json:"all"`    // with those that clients absorbed, since a remedy that works is no missing sender
	Others float64 `json:"others"` // without the culprits of open incidents either
}

// traffic measures the window in d.merged.
func (d *Detector) traffic() traffic {
	total, culprits := float64(d.merged.Total().Load[measure.Requests]), d.state.Ledger.Culprits()
	var busiest, busiestOther, blamed float64
	for key, least := range d.merged.KeyRequests() {
		requests := float64(least)
		busiest = max(busiest, requests)
		if len(culprits) > 0 && slices.Contains(culprits, reading.KeyRef(string(key))) {
			blamed += requests
		} else {
			busiestOther = max(busiestOther, requests)
		}
	}
	if slices.ContainsFunc(culprits, func(ref reading.Ref) bool { return ref.Group() != 0 }) {
		isBlamed := reading.InGroups(culprits...)
		for _, one := range reading.TakeSample(0, 0, d.merged, d.source, calmRows).Identify(&d.state.Usual.Families).In(reading.WholeSource) {
			if isBlamed(one) {
				blamed += one.Requests()
			}
		}
	}
	var absorbed float64
	for _, one := range d.merged.Absorbed() {
		absorbed, busiest = absorbed+float64(one.Requests), max(busiest, float64(one.Requests))
	}
	return traffic{All: max(total+absorbed-busiest, 0), Others: max(total-blamed-busiestOther, 0)}
}
