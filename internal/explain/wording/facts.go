package wording

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// A Fact is one labelled value, as printable text.
type Fact struct{ Name, Value string }

// facts is a list that leaves out whatever the logs could not show.
type facts []Fact

func (f *facts) text(label, value string) {
	if value != "" {
		*f = append(*f, Fact{label, value})
	}
}

func (f *facts) figure(label string, value float64, format func(float64) string) {
	if value != 0 {
		f.text(label, format(value))
	}
}

func (f *facts) ratio(label string, value *float64) {
	if value != nil {
		f.text(label, phrase.Percent(*value))
	}
}

func (f *facts) leader(label string, s *alert.Share) {
	if s == nil {
		return
	}
	value := phrase.Name(s.Name) + ": " + phrase.Percent(s.Share)
	if s.OfRest != nil {
		value += ", and " + phrase.Percent(*s.OfRest) + " of the rest"
	}
	f.text(label, value)
}

func (f *facts) diagnosis(in *alert.Incident) {
	e := &in.Evidence
	f.text("Scope", phrase.Name(string(e.Scope)))
	f.text("Hurts", phrase.Name(string(e.Hurts)))
	if in.Harm != nil {
		f.text("Sign of harm", phrase.Name(string(in.Harm.Signal)))
		f.figure("Other traffic affected", in.Harm.Share, phrase.Percent)
	}
	f.text("Impact", Impact(in))
	f.text("At fault", phrase.Name(string(e.Fault)))
	f.figure("Scope's load", e.ScopeRate, phrase.Requests)
	f.figure("Scope's usual load", e.UsualScopeRate, phrase.Requests)
	f.figure("Served", e.ServedRate, phrase.Requests)
	f.text("Family", phrase.Name(in.Family))
	f.text("Prefix", phrase.Name(in.Prefix))
	f.text("Tenant", phrase.Name(in.Tenant))
	f.text("Client", phrase.Name(in.Client))
	f.text("Version", phrase.Name(in.Version))
	f.text("Caller", phrase.Name(in.Caller))
	noun, _ := NounAndName(alert.Culprit{Field: "command", Name: in.Command})
	f.text(phrase.Capital(noun), phrase.Line(in.Command))
	f.text("Operation", phrase.Name(in.Op))
	f.objective(e.Objective)
	f.collected(in)
	if b := e.Blame; b != nil {
		f.text("Blamed by", phrase.Name(string(b.By)))
		f.figure("Culprit's load", b.Rate, phrase.Requests)
		f.figure("Culprit's usual load", b.UsualRate, phrase.Requests)
		f.figure("Share of requests", b.RequestShare, phrase.Percent)
		f.figure(ShareLabel(in), b.TimeShare, phrase.Percent)
		f.figure("Work of each", b.CostMS, phrase.Millis)
		f.figure("Usual work of each", b.UsualCostMS, phrase.Millis)
		f.figure("Size of each", b.Bytes, phrase.Bytes)
		f.figure("Usual size", b.UsualBytes, phrase.Bytes)
	}
}

// collected lists what only a collector knows.
func (f *facts) collected(in *alert.Incident) {
	e := &in.Evidence
	if e.Probed {
		f.text("Harm measured by", "keyheat's own probes")
	}
	if e.Value != nil {
		f.text("Value", valueOf(e.Value))
	}
	f.text("Keys lost", wordingOf(in).lost())
	if e.Lock != nil {
		f.text("Cause of the queue", phrase.Name(string(e.Lock.Cause)))
		f.session("Blocker", e.Lock.Blocker)
		f.session("Root blocker", e.Lock.Root)
	}
}

func (f *facts) session(label string, s *alert.Session) {
	if s == nil {
		return
	}
	if s.PID != 0 {
		f.text(label+"'s pid", strconv.Itoa(s.PID))
	}
	f.text(label+"'s application", phrase.Name(s.Application))
	f.text(label+"'s state", phrase.Name(s.State))
	f.figure(label+"'s age", 1000*s.AgeSeconds, phrase.Millis)
	f.text(label+"'s statement", phrase.Line(s.Statement))
}

// maxKeyRunes applies where a key is given in full.
const maxKeyRunes = 5000

// Facts lists all of an incident's evidence.
func Facts(in *alert.Incident, clock phrase.Clock) []Fact {
	e := in.Evidence
	rate := func(x float64) string { return phrase.Line(LoadOf(in, x)) }
	unit := func(suffix string) func(float64) string {
		return func(x float64) string { return phrase.Number(x) + suffix }
	}
	var f facts
	f.text("Test met", phrase.Name(e.Reason))
	f.text("Measure", phrase.Name(cmp.Or(in.Unit, in.Measure)))
	f.text("Partition", phrase.Name(in.Partition))
	if in.Slot != nil {
		f.text("Slot", strconv.Itoa(*in.Slot))
	}
	f.diagnosis(in)
	f.figure("Capacity", e.Capacity, rate)
	if !inTime(in) { // or these would have waiting in them
		f.figure("Peak", e.PeakRate, rate)
		f.figure("Partition's load", e.PartitionRate, rate)
		f.figure("Share of the partition", e.PartitionShare, phrase.Percent)
		f.figure("Share of the source", e.SourceShare, phrase.Percent)
		f.figure("Usual load", e.BaselineRate, rate)
	}
	if e.StrainedPartitions > 0 {
		f.text("Strained partitions", fmt.Sprintf("%d of %s", e.StrainedPartitions, phrase.Number(float64(max(e.Partitions, e.StrainedPartitions)))))
	}
	f.figure("Throttles", e.ThrottleRate, unit("/s"))
	f.figure("Throttled", e.ThrottledShare, phrase.Percent)
	f.figure("CPU", e.CPU, phrase.Percent)
	f.figure("Longest wait", e.LongestWaitMS, phrase.Millis)
	f.figure("p99 latency", e.LatencyP99MS, phrase.Millis)
	f.figure("Usual p99 latency", e.BaselineLatencyP99MS, phrase.Millis)
	f.ratio("Hit ratio", e.HitRatio)
	f.ratio("Usual hit ratio", e.BaselineHitRatio)
	f.ratio("Writes", e.WriteShare)
	f.figure("Recurs every", e.PeriodSeconds, unit(" s"))
	f.leader("Leading tenant", e.Tenant)
	f.leader("Leading version", e.Version)
	f.leader("Leading prefix", e.Prefix)
	f.figure("Distinct keys", float64(e.DistinctKeys), phrase.Number)
	f.figure("Distinct tenants", float64(e.DistinctTenants), phrase.Number)
	f.figure("Distinct missed keys", float64(e.DistinctMissedKeys), phrase.Number)
	f.figure("Requests logged", e.SampleRate, func(x float64) string { return "1 in " + phrase.Number(1/x) })
	f.text("Measured at", clock.Format(in.At))
	f.figure("Age of the data", e.DataAgeSeconds, unit(" s"))
	f.figure("Age of the metrics", e.MetricAgeSeconds, unit(" s"))
	f.figure("Completeness", e.Completeness, phrase.Percent)
	f.text("Waiting for", phrase.Line(strings.Join(e.WaitingFor, ", ")))
	if r := in.Rule; r != nil {
		f.text("Rule", phrase.Name(r.Match))
		f.text("Data class", phrase.Name(r.Data))
		f.text("Rule's reason", phrase.Line(r.Reason))
		f.text("Rule's runbook", phrase.Line(r.Runbook))
	}
	f.treatment(in, clock)
	f.text("Runbook", "docs/runbook.md#"+phrase.Name(string(in.Kind)))
	f.text("Incident", phrase.Name(in.ID))
	if whole := phrase.Printable(in.Key, maxKeyRunes); whole != phrase.Name(in.Key) {
		f.text("Key", whole)
	}
	return f
}
