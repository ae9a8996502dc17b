package page

import (
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
)

type ruleEntry struct {
	Facts   []wording.Fact
	Runbook string
	Notes   []string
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
			facts = append(facts, wording.Fact{Name: label, Value: phrase.Line(value)})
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
