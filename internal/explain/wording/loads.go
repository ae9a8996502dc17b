package wording

import (
	"cmp"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Load words the subject's rate, such as "48,900-50,100 writes/s". It is empty for NoData, and for a
// partition whose load is unknown. Time is given as a share or in requests: nobody thinks in milliseconds a second.
func Load(in *alert.Incident) string {
	unknown, b := in.Evidence.MetricsOnly && in.Rate.Low == 0, in.Evidence.Blame
	switch {
	case in.Kind == alert.NoData || unknown:
		return ""
	case alertinfo.RateIsWork(in) && b.TimeShare > 0:
		return wordingOf(in).shareOfWork()
	case inTime(in) && b != nil && b.Rate > 0:
		return phrase.Requests(b.Rate)
	case inTime(in) && b == nil && in.Evidence.ScopeRate > 0:
		return phrase.Requests(in.Evidence.ScopeRate)
	case inTime(in):
		return ""
	case in.Rate.High == nil:
		return "at least " + LoadOf(in, in.Rate.Low)
	}
	return unit(in).Range(in.Rate.Low, *in.Rate.High)
}

func inTime(in *alert.Incident) bool { return unit(in) == "time" }

// LoadOf words any rate of the same kind as the incident's, such as "1,000 writes/s".
func LoadOf(in *alert.Incident, rate float64) string { return unit(in).Rate(rate) + kindOfTime(in) }

// Work words what requests cost the store, in milliseconds a second.
func Work(rate float64) string { return phrase.Unit("time").Rate(rate) + ofWork }

const ofWork = " of work"

// kindOfTime tells work from time that has waiting in it, since both are in milliseconds a second.
func kindOfTime(in *alert.Incident) string {
	switch {
	case unit(in) != "time":
		return ""
	case alertinfo.RateIsWork(in):
		return ofWork
	}
	return " with waiting"
}

func unit(in *alert.Incident) phrase.Unit { return phrase.Unit(cmp.Or(in.Unit, in.Measure)) }

// Loads sets the subject's rate beside its partition's and the median partition's.
func Loads(in *alert.Incident) []Fact {
	if Load(in) == "" || !wordingOf(in).loadTells() {
		return nil
	}
	e := &in.Evidence
	var f facts
	label := CulpritLabel(in)
	if inTime(in) { // a partition's time has waiting in it, so the two do not compare
		f.text(cmp.Or(label, "Load"), Load(in))
		return f
	}
	switch {
	case label != "" && e.PartitionRate > 0:
		f.text(label, Load(in))
		f.text(PartitionLabel(in), partitionLoad(in, e.PartitionRate))
	case in.Key != "":
		f.text(label, Load(in)+againstCapacity(in, in.Rate.Low))
	case label != "":
		f.text(label, Load(in))
	case in.Kind == alert.HotPartition:
		f.text(PartitionLabel(in), Load(in)+againstCapacity(in, in.Rate.Low))
	default:
		f.text("Load", Load(in))
	}
	if e.MedianRate != nil {
		f.text("Median partition", partitionLoad(in, *e.MedianRate))
	}
	if e.ThrottledShare >= 0.01 && !alertinfo.HarmedBy(in, alert.SignalThrottles) {
		f.text("Throttled", phrase.Percent(e.ThrottledShare)+" of requests")
	}
	return f
}

// CulpritLabel names the key or group whose load the incident's rate is. It is empty if the rate is a whole scope's.
func CulpritLabel(in *alert.Incident) string {
	groups := in.Culprits()
	switch {
	case in.Key != "":
		return "This key"
	case in.Evidence.Blame != nil && len(groups) > 0:
		return phrase.Capital(Blamed(in))
	}
	return ""
}

// ShareLabel says what a culprit's TimeShare is a share of.
func ShareLabel(in *alert.Incident) string {
	if alertinfo.HarmedBy(in, alert.SignalLocks) {
		return "Share of the waiting"
	}
	return "Share of the work"
}

// PartitionLabel names the partition that the evidence describes.
func PartitionLabel(in *alert.Incident) string {
	return strings.TrimSpace("Partition " + phrase.Name(wordingOf(in).describedPartition()))
}

func partitionLoad(in *alert.Incident, rate float64) string {
	text := LoadOf(in, rate) + againstCapacity(in, rate)
	if in.Partial {
		return "at least " + text
	}
	return text
}

func againstCapacity(in *alert.Incident, rate float64) string {
	if in.Evidence.Capacity <= 0 {
		return ""
	}
	return ", " + phrase.Of(rate/in.Evidence.Capacity) + " capacity"
}

// Peak words an incident's highest load, if it had one. For work, it gives the Load.
func Peak(in *alert.Incident, rate float64) string {
	switch {
	case rate == 0:
		return ""
	case alertinfo.RateIsWork(in):
		return "took " + Load(in)
	case inTime(in):
		return ""
	}
	return "peaked at " + phrase.Line(LoadOf(in, rate))
}
