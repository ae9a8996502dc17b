package page

import (
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const shownDetails = 3

// A card is one incident.
type card struct {
	ID          string
	Tone        tone
	Badge       string
	Open        bool
	Headline    []clause
	Load, When  string
	Caveats     []string
	Over        bool
	Worst       string
	Mitigation  string
	Reasoning   []anchor
	Impact      string
	Gauges      []gauge
	Details     fold[[]anchor]
	AsksForWhy  bool
	Suspects    []suspect
	Steps       []step
	Owner       string
	RunbookLink string
	Facts       []fact

	// On a live page:
	Live            bool
	Course          *course // on its own page
	Present, Cooled string
	Handling        []string
	Page, Previous  anchor
	Links, Related  []anchor
	Follows         bool // it shares the page of the card above
	startedAt       time.Time
}

// A clause is some words of a headline, and the name after them.
type clause struct {
	Words, Name string
	Link        string
	Copy        string // the whole of the key, percent-encoded
}

type fact struct {
	Name  string
	Value []anchor
}

type gauge struct {
	Label, Value string
	Length, Mark part // Mark is where capacity lies
	Subject      bool
}

type suspect struct {
	Kind, Title, Link, When, Why string
	ByEvidence, Coincides        bool
}

type step struct{ Class, Label, Text, Command string }

func toneOf(in alert.Incident) tone {
	if in.Severity == alert.Page && !in.Mitigated {
		return tonePage
	}
	return toneNotice
}

// StepsNow are those for the incident itself, which a phone shows on its first screen.
func (c card) StepsNow() []step { return c.Steps[:c.urgentSteps()] }

// StepsLater are the rest.
func (c card) StepsLater() []step { return c.Steps[c.urgentSteps():] }

func (c card) urgentSteps() (n int) {
	for n < len(c.Steps) && !c.Over && c.Steps[n].Class != "then" && c.Steps[n].Class != "wont" {
		n++
	}
	return n
}

func reportCard(in alert.Incident, end time.Time, clock phrase.Clock) card {
	c := cardOf(in, clock, linker{})
	c.Load = wording.Peak(&in, max(in.Evidence.PeakRate, in.Rate.Low))
	if in.State == alert.Firing {
		c.When = wording.Unresolved(&in, end, clock)
	} else {
		c.Badge += ", resolved"
	}
	return c
}

func cardOf(in alert.Incident, clock phrase.Clock, to linker) card {
	c := card{
		ID: name(in.ID), Tone: toneOf(in), Badge: name(string(in.Severity)), Headline: linkedHeadline(in, to), Load: phrase.Line(wording.Load(&in)),
		When: wording.Period(&in, clock), Over: in.State == alert.Resolved, Impact: wording.Impact(&in), Mitigation: phrase.Line(wording.Mitigation(&in)),
		Caveats: wording.Caveats(&in, clock), Gauges: gaugesOf(in), AsksForWhy: in.Kind != alert.NoData,
		Steps: stepsOf(in), startedAt: in.StartedAt,
	}
	if in.Worst != nil && (c.Over || in.Harm == nil || alertinfo.MuchWorse(in.Harm, &in.Worst.Harm)) {
		c.Worst = wording.Worst(&in, clock)
	}
	if in.Mitigated {
		c.Badge, c.Gauges = c.Badge+", mitigated", nil
	}
	if c.Over {
		c.Steps = inHindsight(c.Steps)
	}
	c.addEvidence(&in, clock, to)
	for _, s := range in.Changes {
		when := "as it began"
		if gap := wording.SinceChange(&in, s.At); gap >= time.Second {
			when = phrase.Duration(gap) + " before"
		} else if gap <= -time.Second {
			when = phrase.Duration(-gap) + " after"
		}
		c.Suspects = append(c.Suspects, suspect{kindOf(s.Kind, s.Title), name(s.Title), link(s.URL), when, phrase.Line(s.Why), s.Link == correlate.Evidence, s.Coincides})
	}
	if in.Rule != nil {
		c.Owner, c.RunbookLink = name(in.Rule.Owner), link(in.Rule.Runbook)
	}
	return c
}

func (c *card) addEvidence(in *alert.Incident, clock phrase.Clock, to linker) {
	named := subject.MentionedBy(in)
	reasoning, evidence := wording.Reasoning(in)
	if len(reasoning) == 0 && len(evidence) > 0 { // what is wrong comes before the advice, diagnosed or not
		reasoning, evidence = evidence[:1], evidence[1:]
	}
	if text := phrase.Line(strings.Join(reasoning, " ")); text != "" {
		switch {
		case in.Mitigated:
			text = "Before the remedy: " + text
		case c.Over:
			text = "While it fired: " + text
		}
		c.Reasoning = to.prose(text, named...)
	}
	var details [][]anchor
	for _, detail := range evidence {
		details = append(details, to.prose(phrase.Line(detail), named...))
	}
	c.Details = foldAt(shownDetails, details)
	for _, f := range wording.Facts(in, clock) {
		c.Facts = append(c.Facts, fact{f.Name, to.prose(f.Value, named...)})
	}
}

// headlineOf is for a headline that is itself a link.
func headlineOf(in alert.Incident) []clause { return linkedHeadline(in, linker{}) }

// linkedHeadline keeps the names apart, as the things to follow and to copy. A report can do neither.
func linkedHeadline(in alert.Incident, to linker) (clauses []clause) {
	for _, s := range wording.HeadlineSpans(&in) {
		shown := clause{Words: s.Words, Name: phrase.Ends(s.Name), Link: to.inHeadline(&in, s.Name)}
		if s.Name == in.Key && shown.Link != "" {
			shown.Copy = encoded(s.Name)
		}
		clauses = append(clauses, shown)
	}
	return clauses
}

// gaugesOf shows a culprit's share of the work, and the loads. A load in time has waiting in it, which says nothing of blame.
func gaugesOf(in alert.Incident) (gauges []gauge) {
	b := in.Evidence.Blame
	if b == nil {
		return loadGauges(in)
	}
	addShare := func(label string, share float64) {
		if share > 0 {
			gauges = append(gauges, gauge{Label: label, Value: phrase.Percent(share), Length: partOf(share, 1), Subject: len(gauges) == 0})
		}
	}
	addShare(wording.ShareLabel(&in), b.TimeShare)
	if in.Measure != "time" {
		return append(gauges, loadGauges(in)...)
	}
	addShare("Share of the requests", b.RequestShare)
	return gauges
}

// loadGauges sets the subject's load beside its partition's and the median's.
func loadGauges(in alert.Incident) []gauge {
	e := in.Evidence
	if in.Measure == "time" || (e.PartitionRate == 0 && (in.Key == "" || e.Capacity == 0)) {
		return nil
	}
	culprit := wording.CulpritLabel(&in)
	if in.Kind == alert.Overload {
		culprit = "" // its load is spread over the partitions, so it is on another scale
	}
	var culpritRate, median float64
	if culprit != "" {
		culpritRate = in.Rate.Low
	}
	if e.MedianRate != nil {
		median = *e.MedianRate
	}
	whole := max(culpritRate, e.PartitionRate, median, e.Capacity)
	var gauges []gauge
	add := func(label string, rate float64) {
		value := phrase.Line(wording.LoadOf(&in, rate))
		if e.Capacity > 0 {
			value = phrase.Ratio(rate/e.Capacity) + " of capacity"
		}
		gauges = append(gauges, gauge{label, value, partOf(rate, whole), partOf(e.Capacity, whole), len(gauges) == 0})
	}
	if culprit != "" {
		add(culprit, culpritRate)
	}
	if e.PartitionRate > 0 {
		add(wording.PartitionLabel(&in), e.PartitionRate)
	}
	if e.MedianRate != nil {
		add("Median partition", median)
	}
	return gauges
}

func stepsOf(in alert.Incident) []step {
	var applied, now, then, wont []step
	later := "To fix it"
	if slices.ContainsFunc(in.Remedies, func(r alert.Remedy) bool { return r.Now }) {
		later = "Then"
	}
	for _, r := range in.Remedies {
		switch {
		case alertinfo.Applied(&in, r.Action):
			applied = append(applied, stepOf(r, "advised", "Applied"))
		case r.Now:
			now = append(now, stepOf(r, "now", "Now"))
		default:
			then = append(then, stepOf(r, "then", later))
		}
	}
	if offered := wording.Unreported(&in); offered != "" {
		now = append(now, step{"offered", "Offered", offered, ""})
	}
	if offer := wording.Offer(&in); offer != "" {
		then = append(then, step{"then", later, offer, ""})
	}
	for _, r := range in.WontHelp {
		wont = append(wont, stepOf(r, "wont", "Won't help"))
	}
	return slices.Concat(applied, now, then, wont)
}

func stepOf(r alert.Remedy, class, label string) step {
	return step{class, label, phrase.Line(r.Text), strings.Join(wording.CommandLines(r.Command), "\n")}
}

// inHindsight asks for nothing to be done now.
func inHindsight(steps []step) []step {
	for i, s := range steps {
		switch s.Class {
		case "now":
			steps[i].Class, steps[i].Label = "advised", "At the time"
		case "then":
			steps[i].Label = "To fix it"
		}
	}
	return steps
}
