package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// A StoredKey is a key as summaries and incidents have it. If it is redacted, only its mark tells its rule.
type StoredKey struct {
	Name     string
	RuleMark uint32
}

// RuleAt returns the rule in force for a stored key, and an expired one that would have been.
func (s *Source) RuleAt(key StoredKey, at time.Time) (applies, expired *Rule) {
	applies, expired = s.RuleFor(key.Name, at)
	if key.RuleMark != 0 {
		applies = cmp.Or(s.markedRule(key.RuleMark, at), applies)
	}
	return applies, expired
}

// transactional reports that the policy calls a key so, even in a rule that has
// expired or that stands behind one with no class. A balance stays a balance.
func (s *Source) transactional(key StoredKey, applies *Rule, at time.Time) bool {
	matching := s.appendMatching(nil, key.Name)
	if key.RuleMark != 0 { // what a rule has redacted is known only by its pattern
		matching = s.appendMatching(matching, applies.Match)
		slices.Sort(matching)
	}
	for _, i := range matching {
		switch rule := &s.Keys[i]; {
		case rule.Data == Transactional:
			return true
		case rule.Data != "" && !rule.Expired(at):
			return false
		}
	}
	return false
}

// Allowed returns the actions that clients may apply to a key: those of the rule in force that are safe for the key's class.
func (s *Source) Allowed(key StoredKey, at time.Time) []string {
	rule, _ := s.RuleAt(key, at)
	if rule == nil || len(rule.Apply) == 0 {
		return nil
	}
	class := s.ShownRule(key, at).Data
	return slices.DeleteFunc(slices.Clone(rule.Apply), func(name string) bool { return !SafeFor(class, name) })
}

// StoredKeyOfTyped takes a key as someone has typed it, and its name as it is stored.
func (s *Source) StoredKeyOfTyped(typed, stored string, at time.Time) StoredKey {
	key := StoredKey{Name: stored}
	if rule, _ := s.RuleFor(typed, at); rule != nil && typed != stored {
		key.RuleMark = rule.Mark()
	}
	return key
}

// ShownRule returns the rule that a key falls under, as an incident gives it, or nil.
func (s *Source) ShownRule(key StoredKey, at time.Time) *alert.Rule {
	rule, expired := s.RuleAt(key, at)
	shown := cmp.Or(rule, expired)
	if shown == nil {
		return nil
	}
	entry := &alert.Rule{
		Match: shown.ShownMatch(key), Data: shown.Data, Owner: shown.Owner, Reason: shown.Reason,
		Runbook: shown.Runbook, Expires: shown.Expires.UTC(), Expired: rule == nil,
	}
	if rule != nil {
		entry.MuteUntil = rule.MuteUntil.UTC()
	}
	if s.transactional(key, shown, at) {
		entry.Data = Transactional
	}
	return entry
}

// ShownMatch hides a pattern that spells out what was redacted from the key.
func (r *Rule) ShownMatch(key StoredKey) string {
	if glob.Match(r.Match, key.Name) {
		return r.Match
	}
	name, _ := phrase.SpellKey(key.Name)
	return name
}

// CapacityFor returns what a key is judged by: its rule's capacity, or else a partition's.
func (s *Source) CapacityFor(key StoredKey, at time.Time) Capacity {
	if rule, _ := s.RuleAt(key, at); rule != nil && rule.Capacity.Declared() {
		return rule.Capacity
	}
	return s.Capacity
}
