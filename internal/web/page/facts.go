package page

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/alert"
)

type fact struct{ Name, Value string }

// facts is a list that leaves out whatever the logs could not show.
type facts []fact

func (f *facts) text(label, value string) {
	if value != "" {
		*f = append(*f, fact{label, value})
	}
}

func (f *facts) figure(label string, value float64, format func(float64) string) {
	if value != 0 {
		f.text(label, format(value))
	}
}

func (f *facts) ratio(label string, value *float64) {
	if value != nil {
		f.text(label, percent(*value))
	}
}

func (f *facts) leader(label string, s *alert.Share) {
	if s == nil {
		return
	}
	value := name(s.Name) + ": " + percent(s.Share)
	if s.OfRest != nil {
		value += ", and " + percent(*s.OfRest) + " of the rest"
	}
	f.text(label, value)
}

func factsOf(in alert.Incident, clock clock) []fact {
	e := in.Evidence
	rate := func(x float64) string { return amount(x, in.Measure) + "/s" }
	unit := func(suffix string) func(float64) string {
		return func(x float64) string { return number(x) + suffix }
	}
	var f facts
	f.text("Test met", name(e.Reason))
	f.text("Measure", name(cmp.Or(in.Unit, in.Measure)))
	f.text("Partition", name(in.Partition))
	if in.Slot != nil {
		f.text("Slot", strconv.Itoa(*in.Slot))
	}
	f.figure("Peak", e.PeakRate, rate)
	f.figure("Capacity", e.Capacity, rate)
	f.figure("Partition's load", e.PartitionRate, rate)
	f.figure("Share of the partition", e.PartitionShare, percent)
	f.figure("Share of the source", e.SourceShare, percent)
	f.figure("Usual load", e.BaselineRate, rate)
	if e.Partitions > 0 {
		f.text("Strained partitions", fmt.Sprintf("%d of %s", e.StrainedPartitions, number(float64(e.Partitions))))
	}
	f.figure("Throttles", e.ThrottleRate, unit("/s"))
	f.figure("Throttled", e.ThrottledShare, percent)
	f.figure("CPU", e.CPU, percent)
	f.figure("p99 latency", e.LatencyP99MS, unit(" ms"))
	f.figure("Usual p99 latency", e.BaselineLatencyP99MS, unit(" ms"))
	f.ratio("Hit ratio", e.HitRatio)
	f.ratio("Usual hit ratio", e.BaselineHitRatio)
	f.ratio("Writes", e.WriteShare)
	f.figure("Recurs every", e.PeriodSeconds, unit(" s"))
	f.leader("Leading tenant", e.Tenant)
	f.leader("Leading version", e.Version)
	f.leader("Leading prefix", e.Prefix)
	f.figure("Distinct keys", float64(e.DistinctKeys), number)
	f.figure("Distinct tenants", float64(e.DistinctTenants), number)
	f.figure("Distinct missed keys", float64(e.DistinctMissedKeys), number)
	f.figure("Requests logged", e.SampleRate, func(x float64) string { return "1 in " + number(1/x) })
	f.text("Measured at", clock.format(in.At))
	f.figure("Age of the data", e.DataAgeSeconds, unit(" s"))
	f.figure("Completeness", e.Completeness, percent)
	f.text("Waiting for", line(strings.Join(e.WaitingFor, ", ")))
	if r := in.Rule; r != nil {
		f.text("Rule", name(r.Match))
		f.text("Data class", name(r.Data))
		f.text("Rule's reason", line(r.Reason))
		f.text("Rule's runbook", line(r.Runbook))
	}
	f.text("Runbook", "docs/runbook.md#"+name(string(in.Kind)))
	f.text("Incident", name(in.ID))
	if whole := alert.Printable(in.Key, maxKeyRunes); whole != name(in.Key) {
		f.text("Key", whole)
	}
	return f
}
