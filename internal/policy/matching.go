package policy

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/glob"
)

// So few rules are quicker to try one by one.
const fewRules = 8

// A ruleIndex gives the numbers of a source's rules. Only a source with more than fewRules has one.
type ruleIndex struct {
	byKey   *glob.Index
	byMark  map[uint32][]int32 // a rule that has been renewed stands twice, under one mark
	redacts bool
}

func (s *Source) indexRules() {
	if s.rules = nil; len(s.Keys) <= fewRules {
		return
	}
	patterns, byMark := make([]string, len(s.Keys)), map[uint32][]int32{}
	for i := range s.Keys {
		rule := &s.Keys[i]
		patterns[i], byMark[rule.Mark()] = rule.Match, append(byMark[rule.Mark()], int32(i))
	}
	s.rules = &ruleIndex{glob.NewIndex(patterns), byMark, s.RedactsKeys()}
}

// RedactsKeys reports that some rule redacts the keys that it matches.
func (s *Source) RedactsKeys() bool {
	if s.rules != nil {
		return s.rules.redacts
	}
	return slices.ContainsFunc(s.Keys, func(rule Rule) bool { return rule.Redacts() })
}

// appendMatching appends the numbers of the rules that match a key, in order.
func (s *Source) appendMatching(numbers []int32, key string) []int32 {
	if s.rules != nil {
		return s.rules.byKey.AppendMatches(numbers, key)
	}
	for i := range s.Keys {
		if glob.Match(s.Keys[i].Match, key) {
			numbers = append(numbers, int32(i))
		}
	}
	return numbers
}

// FirstRule returns the first rule that matches a key and passes a test, or nil.
func (s *Source) FirstRule(key string, test func(*Rule) bool) *Rule {
	var room [fewRules]int32
	for _, i := range s.appendMatching(room[:0], key) {
		if test(&s.Keys[i]) {
			return &s.Keys[i]
		}
	}
	return nil
}

// RuleFor returns the first rule that matches key and is in force at that time,
// and the first expired one that would have won over it. Either may be nil.
func (s *Source) RuleFor(key string, at time.Time) (applies, expired *Rule) {
	applies = s.FirstRule(key, func(rule *Rule) bool {
		if expired == nil && rule.Expired(at) {
			expired = rule
		}
		return !rule.Expired(at)
	})
	return applies, expired
}

// ShadowOf returns the index of the first rule in force that stands before rule i and takes all of its keys, or -1.
func (s *Source) ShadowOf(i int, at time.Time) int {
	for _, earlier := range s.appendMatching(nil, s.Keys[i].Match) {
		if int(earlier) < i && !s.Keys[earlier].Expired(at) {
			return int(earlier)
		}
	}
	return -1
}

// markedRule returns the rule with a mark that is in force at that time, or nil.
func (s *Source) markedRule(mark uint32, at time.Time) *Rule {
	if s.rules == nil {
		if i := slices.IndexFunc(s.Keys, func(rule Rule) bool { return rule.Mark() == mark && !rule.Expired(at) }); i >= 0 {
			return &s.Keys[i]
		}
		return nil
	}
	for _, i := range s.rules.byMark[mark] {
		if !s.Keys[i].Expired(at) {
			return &s.Keys[i]
		}
	}
	return nil
}
