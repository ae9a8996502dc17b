package page

import (
	"cmp"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	maxSubjectIncidents = 50
	// Each refresh reads a week of roll-ups.
	subjectRefreshSeconds = 5
)

// An Inquiry asks for the page of a key, a group or a partition.
type Inquiry struct {
	subject.Subject
	RuleMark uint32 // of a redacted key that was asked for by its real name
	Source   status.Source
	By       *measure.Measure // nil leaves the choice to the page
	Since    time.Time
	Unread   error // why the history is incomplete
}

type subjectDocument struct {
	document
	Noun, Copy string
	Whole      string // a name that the heading has cut
	Source     anchor
	Within     []relative
	Now        present
	OverTime   overTime
	Members    []member
	HasRule    bool // its kind can have one
	Rule       ruleEntry
	Firing     []anchor
	Incidents  []foundRow
	Omitted    int
	Similar    string // leads to a search, for a name that was never seen
}

// A relative is a family or a partition that a key is in.
type relative struct {
	Noun string
	Name anchor
}

type member struct {
	Name   anchor
	Bounds string
}

// WriteSubject writes the page of a key, a group or a partition.
func WriteSubject(w io.Writer, live Live, q Inquiry) error {
	doc := subjectDocument{document: live.document("./"), Copy: encoded(q.Name)}
	to := linker{doc.Root, q.Source.Source}
	noun, shown := wording.NounAndName(alert.Culprit{Field: q.Of, Name: q.Name})
	doc.Noun, doc.Verdict, doc.Every = noun, phrase.Capital(noun)+" "+phrase.Ends(shown), subjectRefreshSeconds
	if whole := phrase.Whole(shown); whole != phrase.Ends(shown) {
		doc.Whole = whole
	}
	doc.Source = anchor{q.Source.Source, doc.Root + "?source=" + url.QueryEscape(q.Source.Source)}
	doc.Warnings = unreadWarning(q.Unread)
	if warning := wording.Warning(q.Source, live.clock()); q.Source.State != status.Live && warning != "" {
		doc.Warnings = append(doc.Warnings, warning)
	}

	incidents, omitted := live.incidentsOf(q)
	doc.Incidents, doc.Omitted, doc.Tone = live.foundRows(incidents, doc.Root), omitted, toneOfSubject(q.Source, incidents)
	for _, in := range incidents {
		if in.State == alert.Firing && q.Source.State != status.Stale {
			doc.Firing = append(doc.Firing, anchor{"Incident " + name(in.ID) + " is firing", incidentLink(doc.Root, in.ID)})
		}
	}
	capacity := live.capacityOf(q)
	doc.Now, doc.OverTime = presentOf(q, capacity, live.clock()), live.overTimeOf(q, incidents, capacity, to)
	doc.Within, doc.Members = relativesOf(q, cmp.Or(doc.OverTime.partition, partitionOf(q, incidents)), to), membersOf(q, doc.OverTime.by, to)
	if doc.HasRule = q.Of == subject.OfKey || q.Of == status.OfFamily || q.Of == subject.OfPrefix; doc.HasRule {
		doc.Rule = live.ruleOf(q)
		silences := live.Decisions.During(&alert.Incident{Source: q.Source.Source, Key: q.Name}, live.Now.Add(-endedShownFor), live.Now)
		doc.Silences = live.silenceRows(slices.DeleteFunc(silences, live.longEnded), doc.Root)
	}
	if !doc.OverTime.listed && len(incidents) == 0 && !slices.ContainsFunc(subject.Listed(&q.Source.Snapshot), q.Covers) && doc.Whole == "" {
		doc.Tone, doc.Similar = toneResolved, doc.Root+"search?q="+url.QueryEscape(q.Name)
	}
	return templates.ExecuteTemplate(w, "subject.html", doc)
}

// incidentsOf puts those that fire first. It goes by the board too, which may hear of one before the history does.
func (l Live) incidentsOf(q Inquiry) (incidents []alert.Incident, omitted int) {
	mentions := slices.DeleteFunc(l.Incidents.Mentions(q.Source.Source, l.Stories, l.Now), func(m history.Mention) bool {
		return !slices.ContainsFunc(m.Named, q.Covers)
	})
	omitted = max(len(mentions)-maxSubjectIncidents, 0)
	for _, mention := range mentions[:len(mentions)-omitted] {
		if in, found := l.Incidents.Latest(mention.ID, l.Now); found {
			incidents = append(incidents, in)
		}
	}
	for _, in := range q.Source.Firing() {
		if slices.ContainsFunc(subject.NamedBy(&in), q.Covers) && !slices.ContainsFunc(incidents, func(known alert.Incident) bool { return known.ID == in.ID }) {
			incidents = append(incidents, in)
		}
	}
	slices.SortStableFunc(incidents, func(x, y alert.Incident) int { return cmp.Compare(x.State, y.State) })
	return l.Decisions.AnnotateAll(incidents, l.Now), omitted
}

func toneOfSubject(source status.Source, incidents []alert.Incident) tone {
	t := toneCalm
	if source.State != status.Live {
		t = toneUnknown
	}
	for _, in := range incidents {
		if in.State == alert.Firing && source.State != status.Stale {
			t = max(t, toneOf(in))
		}
	}
	return t
}

func (q Inquiry) storedKey() policy.StoredKey {
	return policy.StoredKey{Name: q.Name, RuleMark: q.RuleMark}
}

// capacityOf is zero for a group, whose load is spread over partitions.
func (l Live) capacityOf(q Inquiry) measure.Rates {
	source, err := l.Policy.Source(q.Source.Source)
	if q.Of == subject.OfKey && err == nil {
		if rule, _ := source.RuleAt(q.storedKey(), l.Now); rule != nil && rule.Capacity.Declared() {
			return rule.Capacity.Rates()
		}
	}
	if q.Of == subject.OfKey || q.Of == subject.OfPartition {
		return q.Source.Capacity
	}
	return measure.Rates{}
}

// partitionOf is for a key that no roll-up lists.
func partitionOf(q Inquiry, incidents []alert.Incident) string {
	for _, m := range measure.All {
		if rate := q.RateIn(&q.Source.Snapshot, m, status.MaxGroups); rate.Partition != "" {
			return rate.Partition
		}
	}
	if len(incidents) > 0 && incidents[0].Key == q.Name {
		return incidents[0].Partition
	}
	return ""
}

func relativesOf(q Inquiry, partition string, to linker) (all []relative) {
	if q.Of != subject.OfKey {
		return nil
	}
	if partition != "" {
		all = append(all, relative{"partition", to.name(subject.Group(subject.OfPartition, partition))})
	}
	for _, g := range q.Source.Groups {
		if family := subject.Group(g.Of, g.Name); family.Holds(status.Key{Key: q.Name}) && g.Name != q.Name {
			all = append(all, relative{"family", to.name(family)})
		}
	}
	return all
}

// membersOf lists the top keys that are in a family, a prefix or a partition.
func membersOf(q Inquiry, by measure.Measure, to linker) (members []member) {
	for _, k := range q.Source.Keys[by] {
		if q.Holds(k) {
			members = append(members, member{to.name(subject.Key(k.Key, k.KeyBase64)), phrase.Unit(by.String()).Range(k.Low, k.High)})
		}
	}
	return members
}
