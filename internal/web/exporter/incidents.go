package exporter

import (
	"slices"
	"strconv"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/status"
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
		owner, muted := "", now.Before(sourceMutedUntil) || in.Silenced != nil
		if rule := in.Rule; rule != nil && !rule.Expired {
			owner, muted = rule.Owner, muted || now.Before(rule.MuteUntil)
		}
		s.gauge(s.incidentInfo, 1, id, label(owner, ""), strconv.FormatBool(muted))
		for _, group := range status.GroupsNamedBy(in) {
			s.gauge(s.incidentGroup, 1, id, group.Of, label(group.Name, ""))
		}
		if in.Harm != nil {
			s.addHarm(id, *in.Harm, !in.Evidence.NoBaseline)
		}
	}
	resolved := slices.DeleteFunc(slices.Clone(s.Incidents), func(in alert.Incident) bool { return in.State != alert.Resolved })
	for _, in := range first(resolved, status.MaxResolved) {
		s.gauge(s.incidentOpen, 0, label(in.ID, ""))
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
