package page

import (
	"cmp"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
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

type present struct {
	Note, Nothing string
	Rows          []presentRow
	HasCapacity   bool
}

type presentRow struct{ Measure, Rate, Share, Use string }

type ruleEntry struct {
	Facts   []wording.Fact
	Runbook string
	Notes   []string
}

// WriteSubject writes the page of a key, a group or a partition.
func WriteSubject(w io.Writer, live Live, q Inquiry) error {
	doc := subjectDocument{document: live.document("./"), Copy: encoded(q.Name)}
	to := linker{doc.Root, q.Source.Source}
	noun, shown := wording.NounAndName(alert.Culprit{Field: q.Of, Name: q.Name})
	doc.Noun, doc.Verdict, doc.Every = noun, phrase.Capital(noun)+" "+ends(shown), subjectRefreshSeconds
	if whole := phrase.Whole(shown); whole != ends(shown) {
		doc.Whole = whole
	}
	doc.Source = anchor{q.Source.Source, doc.Root + "?source=" + url.QueryEscape(q.Source.Source)}
	doc.Warnings = unreadWarning(q.Unread)
	if warning := wording.Warning(q.Source, live.clock().words()); q.Source.State != status.Live && warning != "" {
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

// boundsOf words a rate with no noun.
func boundsOf(r subject.Rate, m string) string {
	switch low, high := amount(r.Low, m), amount(r.High, m); {
	case low == high:
		return low
	case !r.Listed:
		return "at most " + high
	default:
		return low + "–" + high
	}
}

func presentOf(q Inquiry, capacity measure.Rates, clock clock) (p present) {
	s := &q.Source.Snapshot
	switch {
	case s.At.IsZero():
		return present{Nothing: "No window has been judged yet."}
	case !q.Ranked():
		return present{Nothing: "keyheat counts this kind of group only while it looks for a culprit. Its incidents have its rate at the time."}
	}
	p.Note = "per second, in the window that ended at " + clock.format(s.At)
	for _, m := range measure.All {
		rate := q.RateIn(s, m, status.MaxGroups)
		if !rate.Known || m != measure.Requests && rate.High == 0 {
			continue
		}
		row := presentRow{headingOf(m), boundsOf(rate, m.String()), absent, absent}
		if rate.Listed {
			row.Share = percent(min(measure.Share(rate.Low, s.Total[m]), 1))
		}
		if rate.Listed && capacity[m] > 0 {
			row.Use, p.HasCapacity = use(rate.Low/capacity[m]), true
		}
		p.Rows = append(p.Rows, row)
	}
	if i := slices.IndexFunc(s.WorkKeys, func(k status.Key) bool { return q.Covers(subject.Key(k.Key, k.KeyBase64)) }); i >= 0 {
		work := s.WorkKeys[i].Low
		p.Rows = append(p.Rows, presentRow{"estimated work (ms)", number(work), percent(min(measure.Share(work, s.Work), 1)), absent})
	}
	if i := slices.IndexFunc(s.Partitions, func(p status.Partition) bool { return q.Subject == subject.Group(subject.OfPartition, p.Name) }); i >= 0 {
		p.Rows = append(p.Rows, healthRows(s.Partitions[i])...)
	}
	if len(p.Rows) == 0 {
		p.Nothing = "Its load is not known: keyheat does not count it apart from others just now."
	}
	return p
}

func healthRows(p status.Partition) (rows []presentRow) {
	add := func(label string, value *float64, format func(float64) string) {
		if value != nil {
			rows = append(rows, presentRow{label, format(*value), absent, absent})
		}
	}
	add("mean latency", p.LatencyMS, phrase.Millis)
	add("p99 latency", p.LatencyP99MS, phrase.Millis)
	add("CPU", p.CPU, percent)
	return rows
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

func (l Live) ruleOf(q Inquiry) (entry ruleEntry) {
	source, err := l.Policy.Source(q.Source.Source)
	if err != nil {
		return ruleEntry{Notes: []string{"This replica's policy lacks the source."}}
	}
	key := q.storedKey()
	if rule := source.ShownRule(key, l.Now); rule == nil {
		entry.Notes = []string{"No rule under keys matches it."}
	} else {
		entry.Facts, entry.Runbook = l.ruleFacts(source, key, rule), link(rule.Runbook)
	}
	if q.RuleMark == 0 && place.IsRedacted(source, q.Name) {
		entry.Notes = append(entry.Notes, "This name is redacted. A rule that spells out the hidden part shows only if the address has the real key.")
	}
	if source.MuteUntil.After(l.Now) {
		entry.Notes = append(entry.Notes, "Its source is muted until "+fullDate(source.MuteUntil.Time)+".")
	}
	return entry
}

func fullDate(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format("2 Jan 2006 15:04"), " 00:00")
}

func (l Live) ruleFacts(source *policy.Source, key policy.StoredKey, rule *alert.Rule) (facts []wording.Fact) {
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, wording.Fact{Name: label, Value: line(value)})
		}
	}
	add("Match", rule.Match)
	if rule.Expired {
		add("Expired", fullDate(rule.Expires)+", so it no longer applies")
	} else if !rule.Expires.IsZero() {
		add("Expires", fullDate(rule.Expires))
	}
	add("Data", rule.Data)
	add("Owner", rule.Owner)
	add("Reason", rule.Reason)
	if rule.MuteUntil.After(l.Now) {
		add("Muted until", fullDate(rule.MuteUntil))
	}
	add("Clients may apply", strings.Join(source.Allowed(key, l.Now), ", "))
	if applies, _ := source.RuleAt(key, l.Now); applies != nil {
		for m, rate := range applies.Capacity.Rates() {
			if rate > 0 {
				add("Its own capacity", phrase.Unit(measure.Measure(m).String()).Rate(rate))
			}
		}
	}
	return facts
}
