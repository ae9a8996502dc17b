package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/status"
)

const (
	shownDetails = 3
	// An older update's load is given with its time.
	freshFor = 15 * time.Second
)

// A card is one incident.
type card struct {
	ID          string
	Tone        tone
	Badge       string
	Open        bool
	Headline    headline
	Load, When  string
	Caveats     []string
	Gauges      []gauge
	Details     fold[string]
	AsksForWhy  bool
	Suspects    []suspect
	Steps       []step
	Owner       string
	RunbookLink string
	Facts       []fact
}

// A headline sets its subject apart, as the thing to copy.
type headline struct{ Before, Subject, After string }

type gauge struct {
	Label, Value string
	Length, Mark part // Mark is where capacity lies
	Subject      bool
}

type suspect struct {
	Kind, Title, Link, When, Why string
	ByEvidence                   bool
}

type step struct{ Class, Label, Text string }

func toneOf(in alert.Incident) tone {
	if in.Severity == alert.Page {
		return tonePage
	}
	return toneNotice
}

func liveCard(in alert.Incident, source status.Source, clock clock) card {
	c := cardOf(in, clock)
	switch {
	case in.State == alert.Resolved:
		// Its rate is now the calm one, which no longer goes with its evidence.
		c.Tone, c.Badge, c.Load, c.Gauges = toneResolved, "resolved", peakOf(in, in.Evidence.PeakRate), nil
	case source.State == status.Stale:
		c.Tone, c.Badge = toneUnknown, "stale"
		c.When = fmt.Sprintf("since %s, last seen firing at %s", clock.format(in.StartedAt), clock.format(source.Published))
	default:
		c.When = fmt.Sprintf("since %s, %s ago", clock.format(in.StartedAt), duration(clock.today.Sub(in.StartedAt)))
		if clock.today.Sub(in.At) > freshFor && c.Load != "" {
			c.Load += " at " + clock.format(in.At)
		}
	}
	return c
}

func reportCard(in alert.Incident, end time.Time, clock clock) card {
	c := cardOf(in, clock)
	c.Load = peakOf(in, max(in.Evidence.PeakRate, in.Rate.Low))
	if in.State == alert.Firing {
		c.When = fmt.Sprintf("from %s, not resolved when the log ends %s later", clock.format(in.StartedAt), duration(end.Sub(in.StartedAt)))
	}
	return c
}

func peakOf(in alert.Incident, rate float64) string {
	if rate == 0 {
		return ""
	}
	return "peaked at " + line(in.LoadOf(rate))
}

func cardOf(in alert.Incident, clock clock) card {
	ended := cmp.Or(in.EndedAt, in.At)
	c := card{
		ID: name(in.ID), Tone: toneOf(in), Badge: name(string(in.Severity)), Headline: headlineOf(in), Load: line(in.Load()),
		When:    fmt.Sprintf("%s to %s, %s", clock.format(in.StartedAt), clock.format(ended), duration(ended.Sub(in.StartedAt))),
		Caveats: caveatsOf(in, clock), Gauges: gaugesOf(in), AsksForWhy: in.Kind != alert.NoData,
		Steps: stepsOf(in), Facts: factsOf(in, clock),
	}
	var details []string
	for _, detail := range in.Details {
		details = append(details, line(detail))
	}
	c.Details = foldAt(shownDetails, details)
	for _, s := range in.Changes {
		when := "as it began"
		if gap := in.StartedAt.Sub(s.At); gap >= time.Second {
			when = duration(gap) + " before"
		}
		c.Suspects = append(c.Suspects, suspect{kindOf(s.Kind, s.Title), name(s.Title), link(s.URL), when, line(s.Why), s.Link == correlate.Evidence})
	}
	if in.Rule != nil {
		c.Owner, c.RunbookLink = name(in.Rule.Owner), link(in.Rule.Runbook)
	}
	return c
}

// headlineOf finds the subject's place in the wording that alerts use, by
// wording the incident with a stand-in for it.
func headlineOf(in alert.Incident) headline {
	const standIn = "\uFFFC"
	subject := cmp.Or(in.Key, in.Partition)
	if in.Kind == alert.HotPartition {
		subject = in.Partition
	}
	in.Key, in.Partition = standIn, standIn
	before, after, found := strings.Cut(in.Headline(), standIn)
	if !found {
		return headline{Before: before}
	}
	return headline{before, name(subject), after}
}

func caveatsOf(in alert.Incident, clock clock) []string {
	var caveats []string
	if in.Partial {
		caveats = append(caveats, "partial data")
	}
	if in.Backfill {
		caveats = append(caveats, "from a backlog")
	}
	if in.Rule != nil && in.Rule.Expired {
		caveats = append(caveats, "its rule has expired")
	} else if in.Rule != nil && in.Rule.MuteUntil.After(in.At) {
		caveats = append(caveats, "muted until "+clock.format(in.Rule.MuteUntil))
	}
	return caveats
}

// gaugesOf sets the subject's load beside its partition's and the median's.
func gaugesOf(in alert.Incident) []gauge {
	e := in.Evidence
	if e.PartitionRate == 0 && (in.Key == "" || e.Capacity == 0) {
		return nil
	}
	var keyRate, median float64
	if in.Key != "" {
		keyRate = in.Rate.Low
	}
	if e.MedianRate != nil {
		median = *e.MedianRate
	}
	whole := max(keyRate, e.PartitionRate, median, e.Capacity)
	var gauges []gauge
	add := func(label string, rate float64) {
		value := amount(rate, in.Measure) + "/s"
		if e.Capacity > 0 {
			value = use(rate/e.Capacity) + " of capacity"
		}
		gauges = append(gauges, gauge{label, value, partOf(rate, whole), partOf(e.Capacity, whole), len(gauges) == 0})
	}
	if in.Key != "" {
		add("This key", keyRate)
	}
	if e.PartitionRate > 0 {
		add("Partition "+name(in.Partition), e.PartitionRate)
	}
	if e.MedianRate != nil {
		add("Median partition", median)
	}
	return gauges
}

func stepsOf(in alert.Incident) []step {
	var now, then, wont []step
	later := "To fix it"
	if slices.ContainsFunc(in.Remedies, func(r alert.Remedy) bool { return r.Now }) {
		later = "Then"
	}
	for _, r := range in.Remedies {
		if r.Now {
			now = append(now, step{"now", "Now", line(r.Text)})
		} else {
			then = append(then, step{"then", later, line(r.Text)})
		}
	}
	for _, r := range in.WontHelp {
		wont = append(wont, step{"wont", "Won't help", line(r.Text)})
	}
	return append(append(now, then...), wont...)
}
