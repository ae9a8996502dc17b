package alerttest

import (
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/reason"
)

// Flood makes a page of an incident that has only its culprit's names. They are new, and there is room for one of their requests in about 40 s.
func Flood(named alert.Incident) alert.Incident {
	in := named
	in.State, in.Severity, in.Kind, in.Measure, in.Rate = alert.Firing, alert.Page, alert.Overload, "time", exactly(900)
	if in.Key != "" {
		in.Kind = alert.HotKey
	}
	var fields []string
	for _, c := range in.Culprits() {
		if in.Tenant == "" || c.Field != "caller" { // beside a tenant, a caller is another name for it
			fields = append(fields, c.Field)
		}
	}
	in.Harm = &alert.Harm{Signal: alert.SignalLatency, Usual: 4, Now: 900, Share: 1}
	in.Evidence = alert.Evidence{
		Reason: reason.Latency, Scope: alert.ScopeSource, Hurts: alert.HurtsOthers, Saturated: true, ScopeRate: 100, UsualScopeRate: 100, ServedRate: 100,
		Blame: &alert.Blame{Field: strings.Join(fields, " and "), By: alert.ByCost, Rate: 0.1, RequestShare: 0.001, TimeShare: 0.9, CostMS: 9000},
	}
	return in
}
