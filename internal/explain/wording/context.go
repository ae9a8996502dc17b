package wording

import (
	"fmt"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// partition sets the partition's load beside the median partition's.
func (w wording) partition() statement {
	if w.PartitionRate == 0 || w.Kind == alert.Stampede || w.Scope == alert.ScopeOrigin {
		return statement{}
	}
	if !w.loadTells() || inTime(w.Incident) { // a partition's time has waiting in it
		return w.slot()
	}
	saysNothingNew := w.MedianRate == nil && w.Capacity == 0 && w.Slot == nil
	if alertinfo.Diagnosed(w.Incident) && saysNothingNew {
		return statement{}
	}
	subject := PartitionLabel(w.Incident)
	if w.StrainedPartitions > 1 && w.Kind == alert.Overload && w.Capacity > 0 {
		subject += ", the fullest,"
	}
	if w.Key != "" && w.Slot != nil && w.Partition != fmt.Sprint("slot-", *w.Slot) {
		subject += fmt.Sprintf(" (the key is in slot %d)", *w.Slot)
	}
	text := subject + " takes " + LoadOf(w.Incident, w.PartitionRate)
	if w.Capacity > 0 && !alertinfo.HarmedBy(w.Incident, alert.SignalCapacity) {
		text += ", " + phrase.Of(w.PartitionRate/w.Capacity) + " its capacity"
	}
	if w.PartitionShare > 0 && w.Blame == nil {
		text += "; this key is " + phrase.Percent(w.PartitionShare) + " of that"
	}
	switch {
	case w.MedianRate == nil:
	case *w.MedianRate == 0:
		text += ". The median partition has none"
	case w.Capacity > 0:
		text += ". The median partition is at " + phrase.Percent(*w.MedianRate/w.Capacity)
	default:
		text += ". The median partition takes " + LoadOf(w.Incident, *w.MedianRate)
	}
	return statement{subject, text + "."}
}

func (w wording) slot() statement {
	if w.Key == "" || w.Slot == nil {
		return statement{}
	}
	return fixed(fmt.Sprintf("The key is in slot %d.", *w.Slot))
}

// fullness gives the reasons that rest on a declared capacity alone.
func (w wording) fullness() statement {
	if w.Capacity == 0 {
		return statement{}
	}
	ratio := phrase.Of(w.Rate.Low / w.Capacity)
	switch {
	case w.Reason == reason.KeyAtCapacity && w.OwnCapacity:
		return statement{"own capacity", "This key alone is at " + ratio + " its own capacity."}
	case w.Reason == reason.KeyAtCapacity:
		return statement{"key's capacity", "This key alone is at " + ratio + " a partition's capacity."}
	case w.Reason == reason.TableCapacity && w.Blame == nil:
		return statement{"table's capacity", "The whole table is at " + ratio + " its capacity."}
	}
	return statement{}
}

// cache says why requests reach the origin.
func (w wording) cache() statement {
	misses := "many lookups miss"
	if w.HitRatio != nil {
		misses = phrase.Percent(1-*w.HitRatio) + " of lookups miss"
	}
	if w.HitRatio != nil && w.BaselineHitRatio != nil {
		misses += " (usually " + phrase.Percent(1-*w.BaselineHitRatio) + ")"
	}
	if w.Key == "" && w.DistinctMissedKeys > 0 {
		misses += ", on " + phrase.Estimate(w.DistinctMissedKeys, "key")
	}
	switch {
	case w.Kind == alert.Stampede:
		return statement{"stampede", "The cache normally serves this key, but " + misses + "."}
	case w.Kind == alert.MassExpiry:
		return w.gone(misses)
	case w.Kind == alert.MissFlood && w.Measure != "misses":
		return fixed("These requests are for many keys, and bypass the cache.")
	case w.Kind == alert.MissFlood:
		return statement{"flood", "The keys asked for were never cached: " + misses + "."}
	case w.Kind == alert.HotKey && w.Scope == alert.ScopeOrigin:
		return fixed("The cache does not serve this key, so its requests reach the origin.")
	}
	return statement{}
}

func (w wording) period() statement {
	if w.PeriodSeconds == 0 {
		return statement{}
	}
	cause := "a timer or a TTL"
	if w.Kind == alert.Stampede || w.Kind == alert.MassExpiry {
		cause = "a TTL"
	}
	return statement{"period", fmt.Sprintf("It recurs every %s s, which looks like %s.", phrase.Number(w.PeriodSeconds), cause)}
}

func (w wording) senders() statement {
	if alertinfo.Diagnosed(w.Incident) && alertinfo.NodeAtFault(w.Incident) { // they are as ever, and only victims
		return statement{}
	}
	var parts []statement
	add := func(lead, verb string, s *alert.Share, blamed string) {
		alreadyNamed := blamed != "" && w.Blame != nil && w.Key == ""
		if s == nil || alreadyNamed || !notable(s) {
			return
		}
		text := fmt.Sprintf("%s %s %s %s", lead, phrase.Name(s.Name), verb, phrase.Percent(s.Share))
		if s.OfRest != nil {
			text += " (" + phrase.Percent(*s.OfRest) + " elsewhere)"
		}
		parts = append(parts, statement{lead + s.Name, text})
	}
	add("tenant", "sends", w.Evidence.Tenant, w.Incident.Tenant)
	if w.Lost == nil { // otherwise it is a share of the writes
		add("keys under", "take", w.Evidence.Prefix, w.Incident.Prefix+w.Family)
	}
	add("client", "sends", w.Evidence.Version, w.Client+w.Incident.Version)
	return joined("Of this load, ", "; ", parts)
}

// notable reports a share that is most of the load or far above the rest's, and so is no accident of the sample.
func notable(s *alert.Share) bool {
	const most, lead = 0.5, 0.25
	if s.OfRest == nil {
		return most <= s.Share && s.Share < 1
	}
	return (s.Share >= most && *s.OfRest <= 0.9*s.Share) || s.Share-*s.OfRest >= lead
}

// mix says whether a culprit reads or writes, on which its remedies turn.
func (w wording) mix() statement {
	lead := "The group's requests are "
	if w.Key != "" {
		lead = "The key's requests are "
	}
	switch {
	case w.WriteShare == nil || len(w.Culprits()) == 0 || w.Measure == "misses":
		return statement{}
	case *w.WriteShare == 0:
		return fixed(lead + "all reads.")
	case *w.WriteShare == 1:
		return fixed(lead + "all writes.")
	}
	return statement{"mix", lead + phrase.Percent(1-*w.WriteShare) + " reads and " + phrase.Percent(*w.WriteShare) + " writes."}
}

func (w wording) rule() statement {
	if w.Rule == nil || w.Rule.Expired {
		return statement{}
	}
	parts := []statement{fixed(phrase.Name(w.Rule.Match) + " applies")}
	for _, field := range [][2]string{{"data is ", w.Rule.Data}, {"owner is ", w.Rule.Owner}, {"reason: ", w.Rule.Reason}} {
		if field[1] != "" {
			parts = append(parts, fixed(field[0]+phrase.Name(field[1])))
		}
	}
	return joined("Rule ", "; ", parts)
}

// ExpiredRule says that a rule no longer applies.
func ExpiredRule(match string, at time.Time) string {
	return fmt.Sprintf("Rule %s expired on %s and no longer applies.", phrase.Name(match), at.UTC().Format(time.DateOnly))
}

func (w wording) data() statement {
	var parts []statement
	switch {
	case w.Partial && w.Probed:
		parts = append(parts, statement{"polls", "is partial (not all of the collector's polls have come)"})
	case w.Partial && len(w.WaitingFor) > 0:
		parts = append(parts, statement{"waiting", fmt.Sprintf("is partial, from %s of the Kafka partitions (waiting for %s)", phrase.Percent(w.Completeness), strings.Join(w.WaitingFor, ", "))})
	case w.ShortOfTraffic:
		parts = append(parts, statement{"short", "is partial (traffic is well below the usual, so some senders may be behind)"})
	case w.Partial:
		parts = append(parts, statement{"unread", "is partial (a summary could not be read)"})
	}
	if w.DataAgeSeconds > 0 {
		if !w.Partial {
			parts = append(parts, statement{"complete", "is complete"})
		}
		parts = append(parts, statement{"age", "was " + phrase.Number(w.DataAgeSeconds) + " s old"})
	}
	if w.SampleRate > 0 {
		parts = append(parts, statement{"sampled", "is scaled up from one request in " + phrase.Number(1/w.SampleRate)})
	}
	if w.NoBaseline {
		parts = append(parts, fixed("has no baseline yet"))
	}
	return joined("The data ", " and ", parts)
}

func (w wording) metricAge() statement {
	if w.MetricAgeSeconds == 0 {
		return statement{}
	}
	age := time.Duration(w.MetricAgeSeconds * float64(time.Second))
	return statement{"metric age", "The store's metrics are up to " + phrase.Duration(age) + " old."}
}
