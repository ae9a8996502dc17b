package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// routesToAPage are alternatives: when one of them passes, the failure of another held nothing back.
var routesToAPage = []decision.Rule{decision.LargeHarm, decision.LongHarm, decision.ObjectiveErrors, decision.ObjectiveLatency}

// secondCap is the judge's. A reader who does not know it cannot get from a spell's share to its mean.
const secondCap = 0.3

// Spell words a spell of harm as printable lines: what was seen and what came of it, and then the suspects.
func Spell(s *decision.Spell, source string, lasts bool, clock phrase.Clock) []string {
	when := clock.Format(s.Began) + " to " + phrase.Clock{Now: s.Began}.Format(s.Until)
	lines := []string{when + ", " + spellHarm(s, source) + ". " + spellOutcome(s, lasts)}
	if s.Outcome == decision.Silent && s.Share > secondCap && slices.ContainsFunc(heldBackBy(s.Checks), isLargeHarm) {
		lines = append(lines, "No second counts for more than "+asShare.of(secondCap)+", so that a brief outage does not page.")
	}
	if s.Alone != nil {
		lines = append(lines, phrase.Capital(suspectName(*s.Alone))+" suffered by itself, and was left out.")
	}
	if s.NoBaseline {
		lines = append(lines, "There was no baseline yet, so no suspect could be tried.")
	}
	for _, suspect := range s.Suspects {
		lines = append(lines, suspectLine(suspect))
	}
	return lines
}

func spellHarm(s *decision.Spell, source string) string {
	where, share := spellPlace(s, source), phrase.Percent(s.Share)
	switch alert.Signal(s.Signal) {
	case alert.SignalLatency:
		return share + " of requests" + where + " were slow"
	case alert.SignalErrors:
		return share + " of requests" + where + " failed"
	case alert.SignalThrottles:
		return share + " of requests" + where + " were throttled"
	case alert.SignalCapacity:
		return "load" + where + " was " + phrase.Of(s.Share) + " capacity"
	case alert.SignalCPU:
		return "CPU" + where + " was at " + share
	case alert.SignalLocks:
		return "sessions" + where + " queued for a lock"
	case alert.SignalMisses:
		return "cache misses rose" + where
	}
	return "requests" + where + " were hurt, by the sign " + phrase.Name(cmp.Or(s.Signal, "unknown"))
}

func spellPlace(s *decision.Spell, source string) string {
	switch scope := alert.Scope(s.Scope); {
	case scope == alert.ScopeOrigin:
		return " at the origin"
	case scope == alert.ScopeObjective && s.Name != "":
		return " for " + phrase.Name(s.Name)
	case s.Name != "":
		return " on " + phrase.Name(s.Name)
	}
	return onSource(source)
}

func spellOutcome(s *decision.Spell, lasts bool) string {
	lead, reasons := "No page", heldBackBy(s.Checks)
	switch s.Outcome {
	case decision.Paged:
		lead, reasons = "It paged", pagedBy(s.Checks)
	case decision.Noticed:
		lead = "A notice, and no page"
	}
	if lasts && s.Outcome != decision.Paged {
		lead += " yet"
	}
	if len(reasons) == 0 {
		return lead + "."
	}
	text := lead + ": " + check(reasons[0]) + "."
	for _, other := range reasons[1:] {
		text += " Or: " + check(other) + "."
	}
	return text + " " + ruleNames(reasons...)
}

func isRoute(c decision.Check) bool { return slices.Contains(routesToAPage, c.Rule) }

func isLargeHarm(c decision.Check) bool { return c.Rule == decision.LargeHarm }

// heldBackBy returns the check that stopped a page, or every route to one if they all failed.
func heldBackBy(checks decision.Checks) []decision.Check {
	routes := slices.DeleteFunc(slices.Clone(checks), func(c decision.Check) bool { return !isRoute(c) })
	if len(routes) > 0 && !slices.ContainsFunc(routes, func(c decision.Check) bool { return c.Passed }) {
		return routes
	}
	if failed, found := slices.DeleteFunc(slices.Clone(checks), isRoute).Failed(); found {
		return []decision.Check{failed}
	}
	return nil
}

// pagedBy returns the first check that passed, which is the one that measures the harm.
func pagedBy(checks decision.Checks) []decision.Check {
	if i := slices.IndexFunc(checks, func(c decision.Check) bool { return c.Passed }); i >= 0 {
		return checks[i : i+1]
	}
	return nil
}

func suspectName(n decision.Name) string {
	return strings.TrimSpace(Culprit(alert.Culprit{Field: phrase.Name(n.Field), Name: n.Name}))
}

func suspectLine(s decision.Suspect) string {
	text := suspectName(s.Name) + ", with " + Work(s.Work) + " where " + asNumber.of(s.Expected) + " was expected."
	if s.Blamed {
		return "To blame: " + text
	}
	text = "Not to blame: " + text
	for _, c := range slices.Backward(s.Checks) {
		if !c.Passed {
			return text + " " + phrase.Capital(check(c)) + ". " + ruleNames(c)
		}
	}
	return text
}
