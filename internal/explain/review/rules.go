package review

import (
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

// What is amiss with a rule or a silence.
const (
	Expired   = "expired"
	Shadowed  = "shadowed"   // an earlier rule takes all of its keys
	MuteEnded = "mute_ended" // its mute_until has passed
	Unmatched = "unmatched"  // nothing on record fits it
)

var weightiestFirst = []string{Expired, Shadowed, MuteEnded, Unmatched}

// A Rule is a key rule that may need tidying.
type Rule struct {
	Number int `json:"number"` // its place under keys, from 1; 0 for the source's own mute_until
	// Match is absent if it spells out what is redacted.
	Match   string `json:"match,omitempty"`
	Owner   string `json:"owner,omitempty"`
	Problem string `json:"problem"`
	Sentences
}

// ruleUse notes which rules fit something on record.
type ruleUse struct {
	patterns []string    // of each rule, as it fits the stored names; empty if it cannot
	index    *glob.Index // of the patterns
	seen     []bool
}

func (p period) newRuleUse() ruleUse {
	use := ruleUse{patterns: make([]string, len(p.source.Keys)), seen: make([]bool, len(p.source.Keys))}
	for i, rule := range p.source.Keys {
		if stored, err := place.Pattern(p.source, p.Policy.Secret(), rule.Match); err == nil {
			use.patterns[i], _ = phrase.SpellKey(stored)
		}
	}
	use.index = glob.NewIndex(use.patterns)
	return use
}

// see takes a family for one of its keys.
func (u ruleUse) see(subjects []subject.Subject) {
	var matches []int32
	for _, s := range subjects {
		if s.Name == "" || s.Of != subject.OfKey && s.Of != status.OfFamily {
			continue
		}
		matches = u.index.AppendMatches(matches[:0], s.Name)
		for _, i := range matches {
			u.seen[i] = true
		}
	}
}

func (p period) rules(use ruleUse) Section[Rule] {
	var found []Rule
	if until := p.source.MuteUntil; !until.IsZero() && until.Before(p.now) {
		found = append(found, Rule{Problem: MuteEnded})
		found[0].say("The source's own mute_until passed on %s.", date(until.Time))
	}
	for i := range p.source.Keys {
		if rule := p.check(i, use); rule.Problem != "" {
			found = append(found, rule)
		}
	}
	slices.SortStableFunc(found, func(x, y Rule) int {
		return slices.Index(weightiestFirst, x.Problem) - slices.Index(weightiestFirst, y.Problem)
	})
	section := Section[Rule]{Title: "Rules"}
	section.keep(found, maxRules)
	switch all := phrase.Count(len(p.source.Keys), "key rule"); {
	case len(found) > 0:
		section.Summary = fmt.Sprintf("%s to look at. The source has %s.", phrase.Number(float64(len(found))), all)
	case len(p.source.Keys) == 0:
		section.Summary = "The source has no key rule."
	default:
		section.Summary = "Nothing is amiss with its " + all + "."
	}
	switch {
	case len(p.steps) == 0 && len(p.source.Keys) > 0:
		section.CannotKnow = []string{"No key is on record, so the history cannot know which rules match."}
	case slices.ContainsFunc(found, func(r Rule) bool { return r.Problem == Unmatched }):
		section.CannotKnow = []string{"The history holds only the heaviest keys and families. " +
			"It cannot tell a rule that never matches from one whose keys are never among them, so look in the logs before you delete one."}
	}
	return section
}

func date(t time.Time) string { return t.UTC().Format("2 Jan 2006") }

func (p period) check(i int, use ruleUse) Rule {
	rule := &p.source.Keys[i]
	r := Rule{Number: i + 1, Match: use.patterns[i], Owner: rule.Owner}
	name := fmt.Sprintf("Rule %d", r.Number)
	if r.Match != "" {
		name += " (" + phrase.Name(r.Match) + ")"
	}
	switch shadow := p.source.ShadowOf(i, p.now); {
	case rule.Expired(p.now):
		r.Problem = Expired
		r.say("%s expired on %s.", name, date(rule.Expires.Time))
		if use.seen[i] {
			r.say("Keys that it fits are still among the heaviest.")
		}
	case shadow >= 0 && !onlyRedacts(rule):
		r.Problem = Shadowed
		r.say("%s never applies, since rule %d comes first and takes all of its keys.", name, shadow+1)
	case !rule.MuteUntil.IsZero() && rule.MuteUntil.Before(p.now):
		r.Problem = MuteEnded
		r.say("%s has a mute_until that passed on %s.", name, date(rule.MuteUntil.Time))
	case use.seen[i] || len(p.steps) == 0:
		return r
	case r.Match == "":
		r.Problem = Unmatched
		r.say("%s spells out part of what is redacted, so the history cannot know whether it matches.", name)
	default:
		r.Problem = Unmatched
		r.say("%s matched no key on record.", name)
	}
	if r.Problem == Expired || r.Problem == Shadowed {
		r.warnOfDeleting(rule)
	}
	if r.Owner != "" {
		r.say("Its owner is %s.", phrase.Name(r.Owner))
	}
	return r
}

// onlyRedacts reports a rule that works wherever it stands in the list.
func onlyRedacts(r *policy.Rule) bool {
	return r.Redact != nil && r.Data == "" && !r.Capacity.Declared() && r.MuteUntil.IsZero() && len(r.Apply) == 0 && r.Owner == "" && r.Runbook == ""
}

func (r *Rule) warnOfDeleting(rule *policy.Rule) {
	if rule.Redacts() {
		r.say("It still redacts its keys, and deleting it would show them.")
	}
	if rule.Data == policy.Transactional {
		r.say("It may still be what marks its keys as transactional.")
	}
}
