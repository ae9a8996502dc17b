package alert

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/keyheat/keyheat/correlate"
)

const (
	maxNameRunes = 100
	maxLineRunes = 1000
)

// Headline names the verdict, its subject and the source, as printable text.
func (in Incident) Headline() string {
	key, partition := Printable(in.Key, maxNameRunes), Printable(in.Partition, maxNameRunes)
	subject := Printable(string(in.Kind), maxNameRunes)
	switch in.Kind {
	case HotKey:
		subject = "Hot key " + key
		if in.Severity == Notice {
			subject = "Newly popular key " + key
		}
	case Stampede:
		subject = "Cache stampede for " + key
	case HotPartition:
		subject = "Hot partition " + partition
		if in.Severity == Notice {
			subject = "Slow partition " + partition
		}
	case MassExpiry:
		subject = "Mass cache expiry"
	case Overload:
		subject = "Overload"
	case NoData:
		subject = "No usable data"
	}
	return subject + " on " + Printable(in.Source, maxNameRunes)
}

// Load words the subject's rate, such as "48,900-50,100 writes/s". It is empty
// for NoData, and for a partition whose load is unknown.
func (in Incident) Load() string {
	if in.Kind == NoData || in.Evidence.MetricsOnly && in.Rate.Low == 0 {
		return ""
	}
	low, high := in.amount(in.Rate.Low), in.Rate.High
	switch {
	case high == nil:
		return "at least " + in.LoadOf(in.Rate.Low)
	case low == in.amount(*high):
		return in.LoadOf(*high)
	}
	return low + "-" + in.LoadOf(*high)
}

// Onset says when the incident began and which changes came before.
func (in Incident) Onset() string {
	began := "Began " + in.StartedAt.UTC().Format("15:04:05 MST")
	if in.Kind == NoData {
		return began + "."
	}
	if len(in.Changes) == 0 {
		return began + ". No known change matches."
	}
	first := in.Changes[0]
	name := Printable(first.Kind, maxNameRunes) + ` "` + Printable(first.Title, maxNameRunes) + `"`
	if first.Link != correlate.Evidence {
		return fmt.Sprintf("%s. No change is tied to it by evidence; the nearest in time is %s.", began, name)
	}
	when := "with"
	if gap := in.StartedAt.Sub(first.At).Round(time.Second); gap > 0 {
		when = gap.String() + " after"
	} else if gap < 0 {
		when = gap.Abs().String() + " before"
	}
	return fmt.Sprintf("%s, %s %s. %s", began, when, name, Printable(first.Why, maxLineRunes))
}

// Text words the whole incident as printable lines, for a terminal or a log.
func (in Incident) Text() string {
	label := strings.ToUpper(string(in.Severity))
	if in.State == Resolved {
		label = "RESOLVED"
	}
	lines := []string{fmt.Sprintf("%s %s [%s] %s", in.At.UTC().Format(time.DateTime), label, in.ID, in.Summary)}
	if in.State == Firing {
		lines = append(append(lines, in.Details...), in.Onset())
		for _, remedy := range in.Remedies {
			when := "Then: "
			if remedy.Now {
				when = "Now: "
			}
			lines = append(lines, when+remedy.Text)
		}
		for _, remedy := range in.WontHelp {
			lines = append(lines, "Won't help: "+remedy.Text)
		}
	}
	for i, line := range lines {
		lines[i] = Printable(line, maxLineRunes)
	}
	return strings.Join(lines, "\n    ")
}

// LoadOf words any rate in the incident's measure, such as "1,000 writes/s".
func (in Incident) LoadOf(rate float64) string {
	switch {
	case in.Measure == "bytes":
		return in.amount(rate) + "/s"
	case in.Unit != "":
		return in.amount(rate) + " " + in.Unit + "/s"
	}
	return in.amount(rate) + " " + in.Measure + "/s"
}

func (in Incident) amount(rate float64) string {
	switch {
	case in.Measure == "bytes":
		return humanize.Bytes(uint64(rate))
	case rate < 10:
		return humanize.FtoaWithDigits(rate, 1)
	}
	return humanize.Commaf(math.Round(rate))
}
