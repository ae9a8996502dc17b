package exporter

import (
	"slices"
	"strconv"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
)

func (s *scrape) addIncidents(sourceMutedUntil, now time.Time) {
	firing := s.Firing()
	counts := map[alert.Severity]float64{alert.Page: 0, alert.Notice: 0}
	for _, in := range firing {
		counts[in.Severity]++
	}
	for severity, count := range counts {
		s.gauge(s.incidents, count, string(severity))
	}
	for _, in := range first(firing, maxIncidents) {
		id, key := label(in.ID, ""), s.addKey(in.Key, in.KeyBase64, in.Partition)
		s.gauge(s.incidentFiring, 1, id, label(string(in.Kind), ""), key, label(in.Partition, ""), string(in.Severity))
		s.gauge(s.incidentOpen, 1, id)
		s.gauge(s.incidentRate, in.Rate.Low, id, key, label(in.Measure, ""))
		s.gauge(s.incidentStart, float64(in.StartedAt.Unix()), id)
		if !in.ReopenedAt.IsZero() {
			s.gauge(s.incidentReopened, float64(in.ReopenedAt.Unix()), id)
		}
		rule := alertinfo.RuleInForce(&in)
		muted := now.Before(sourceMutedUntil) || now.Before(rule.MuteUntil) || in.Silenced != nil
		s.gauge(s.incidentInfo, 1, id, label(rule.Owner, ""), strconv.FormatBool(muted))
		for _, group := range status.GroupsNamedBy(in) {
			s.gauge(s.incidentGroup, 1, id, group.Of, label(group.Name, ""))
		}
		harm := in.Harm
		if in.Mitigated && in.Mitigation != nil {
			harm = in.Mitigation.Harm
		}
		if harm != nil {
			s.addHarm(id, *harm, !in.Evidence.NoBaseline)
		}
		s.addTreatment(id, key, &in)
	}
	resolved := slices.DeleteFunc(slices.Clone(s.Incidents), func(in alert.Incident) bool { return in.State != alert.Resolved })
	for _, in := range first(resolved, status.MaxResolved) {
		s.gauge(s.incidentOpen, 0, label(in.ID, ""))
	}
}

func (s *scrape) addTreatment(id, key string, in *alert.Incident) {
	s.gauge(s.mitigated, oneIf(in.Mitigated), id)
	demand, known := s.DemandOf(in.ID)
	for _, name := range first(in.Apply, len(action.All)) {
		family := s.offered
		// The latest window may have a report that no update has yet.
		if alertinfo.Applied(in, name) || slices.ContainsFunc(demand.Absorbed, func(part alert.Absorption) bool { return part.Action == name }) {
			family = s.applied
		}
		s.gauge(family, 1, id, label(name, ""))
	}
	if !known {
		return
	}
	s.gauge(s.demand, demand.Rate, id, key)
	for _, part := range first(demand.Absorbed, len(action.All)+1) {
		s.gauge(s.absorbed, part.Rate, id, key, label(part.Action, ""))
	}
}

// addHarm puts each signal in the family of its unit.
func (s *scrape) addHarm(id string, harm alert.Harm, hasBaseline bool) {
	signal := label(string(harm.Signal), "")
	s.gauge(s.affected, harm.Share, id, signal)
	var family harmFamily
	switch harm.Signal {
	case alert.SignalLatency:
		family, harm.Now, harm.Usual = s.harmSeconds, harm.Now/msPerSecond, harm.Usual/msPerSecond
	case alert.SignalMisses:
		family = s.harmRate
	case alert.SignalLocks:
		family, hasBaseline = s.harmSessions, false
	case alert.SignalErrors, alert.SignalThrottles, alert.SignalCapacity, alert.SignalCPU:
		family = s.harmRatio
	default: // a later release's, in a unit that this one does not know
		return
	}
	s.gauge(family.now, harm.Now, id, signal)
	if hasBaseline {
		s.gauge(family.usual, harm.Usual, id, signal)
	}
}
