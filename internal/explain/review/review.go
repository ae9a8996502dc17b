// Package review looks back over a source's history, for what will page next and for what can be tidied away.
package review

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	day = 24 * time.Hour
	// UsualPeriod is as far back as loads are kept.
	UsualPeriod = 7 * day

	maxFindings, maxPartitions, maxRules = 50, 256, 200
	maxIncidents, maxSpells              = 2000, 10_000 // that are read
)

// A Review is about one source, between two times.
type Review struct {
	Source string    `json:"source"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	// Record says how much of that time the history knows.
	Record string `json:"record"`

	Growing   Section[Growth]     `json:"growing"`
	Recurring Section[Recurrence] `json:"recurring"`
	Headroom  Section[Headroom]   `json:"headroom"`
	Pending   Section[Pending]    `json:"pending"`
	Rules     Section[Rule]       `json:"rules"`
	Silences  Section[Silence]    `json:"silences"`
}

// A List is the API's answer.
type List struct {
	Reviews []Review `json:"reviews"`
}

// A Section answers one question.
type Section[T Finding] struct {
	Title   string `json:"title"`
	Summary string `json:"summary"`
	Found   []T    `json:"found"` // the weightiest first
	Omitted int    `json:"omitted,omitempty"`
	// CannotKnow says what the history leaves open.
	CannotKnow []string `json:"cannot_know,omitempty"`
}

// A Finding has a printable sentence, and may have more.
type Finding interface{ Lines() []string }

// Sentences word a finding.
type Sentences struct {
	Text []string `json:"text"`
}

// Lines returns them.
func (s Sentences) Lines() []string { return s.Text }

func (s *Sentences) say(format string, args ...any) {
	s.Text = append(s.Text, fmt.Sprintf(format, args...))
}

func (s *Section[T]) keep(found []T, most int) {
	s.Found = append([]T{}, found[:min(len(found), most)]...)
	s.Omitted += len(found) - len(s.Found)
}

// Records are what a review is made from.
type Records struct {
	Policy    *policy.Policy
	History   history.History
	Decisions *oncall.Decisions
}

// A period is one source's part of the records.
type period struct {
	Records
	source     *policy.Source
	since, now time.Time
	steps      []history.Step
	incidents  []alert.Incident // the last to start first
	unread     int              // older incidents
}

// Of reviews one of the policy's sources since a time or, if that is zero, for the UsualPeriod.
func Of(source *policy.Source, records Records, since, now time.Time) Review {
	p := period{Records: records, source: source, since: cmp.Or(since, now.Add(-UsualPeriod)), now: now}
	p.steps = p.History.Loads.Steps(source.Name, p.since, now)
	p.incidents, p.unread = p.incidentsSince(p.since)
	spells, unreadSpells := p.History.Harm.Near(source.Name, now, now.Sub(p.since), maxSpells, now)

	peaks, rules := newPeaks(source), p.newRuleUse()
	var first, last time.Time
	for _, step := range p.steps {
		r := step.RollUp()
		first, last = cmp.Or(first, r.First), r.Peak.At
		peaks.add(r)
		rules.see(subject.Listed(&r.Peak))
	}
	for i := range p.incidents {
		rules.see(subject.NamedBy(&p.incidents[i]))
	}
	for i := range spells {
		rules.see(subject.InSpell(&spells[i]))
	}
	return Review{
		Source: source.Name, From: p.since.UTC(), To: now.UTC(), Record: p.record(first, last),
		Growing: p.growing(), Recurring: p.recurring(), Headroom: peaks.section(), Pending: p.pending(spells, unreadSpells),
		Rules: p.rules(rules), Silences: p.silences(),
	}
}

func (p period) incidentsSince(since time.Time) (found []alert.Incident, omitted int) {
	return p.History.Incidents.Find(history.Query{Since: since, Keys: map[string]string{p.source.Name: ""}, Limit: maxIncidents}, p.now)
}

func (p period) record(first, last time.Time) string {
	if len(p.steps) == 0 {
		return "No load is on record for this time: the source had no traffic, or was not watched."
	}
	step := p.steps[0].To.Sub(p.steps[0].From)
	text := fmt.Sprintf("Loads are on record from %s to %s, as the peak of every %s.", phrase.Minute(first), phrase.Minute(last), phrase.Duration(step))
	const longestWindow = 5 * time.Minute
	var missing time.Duration
	for i, s := range p.steps[1:] {
		if gap := s.From.Sub(p.steps[i].To); gap > longestWindow {
			missing += gap
		}
	}
	if missing > 0 {
		text += " They have gaps of " + phrase.Duration(missing) + " in all."
	}
	if p.now.Sub(p.since) > UsualPeriod+time.Hour {
		text += " Loads and spells are kept for 7 days, and incidents for 30."
	}
	return text
}

func called(s subject.Subject) string {
	return wording.Culprit(alert.Culprit{Field: s.Of, Name: s.Name})
}

// String lays the review out for a terminal.
func (r Review) String() string {
	heading := fmt.Sprintf("Review of %s, from %s to %s UTC", phrase.Name(r.Source), phrase.Minute(r.From), phrase.Minute(r.To))
	return strings.Join([]string{
		heading + "\n" + phrase.Line(r.Record),
		r.Growing.String(), r.Recurring.String(), r.Headroom.String(), r.Pending.String(), r.Rules.String(), r.Silences.String(),
	}, "\n\n")
}

// String spells the lines out once more, since they may have come from a server.
func (s Section[T]) String() string {
	lines := []string{phrase.Line(s.Title + ": " + s.Summary)}
	for _, finding := range s.Found {
		indent := "  - "
		for _, line := range finding.Lines() {
			lines, indent = append(lines, indent+phrase.Line(line)), "    "
		}
	}
	if s.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("  %d more did not fit.", s.Omitted))
	}
	for _, limit := range s.CannotKnow {
		lines = append(lines, "  Note: "+phrase.Line(limit))
	}
	return strings.Join(lines, "\n")
}
