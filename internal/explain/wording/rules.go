package wording

import (
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

const mostDecimals = 4

// A scale says how a rule's figures are written.
type scale struct {
	factor float64
	suffix string
}

var (
	asShare    = scale{100, "%"}
	asMultiple = scale{1, " times"}
	asSeconds  = scale{1, " s"}
	asNumber   = scale{1, ""}
)

// ruleWords has a clause for what each rule saw, in which # stands for the figure.
var ruleWords = map[decision.Rule]struct {
	saw string
	scale
}{
	decision.LargeHarm:        {"# over 15 s", asShare},
	decision.LongHarm:         {"# over 2 min", asShare},
	decision.StillGoing:       {"it was down to # over the last 15 s", asShare},
	decision.EnoughRecords:    {"the count of logged records that were hurt was #", asNumber},
	decision.OthersHurt:       {"# of the other requests were hurt", asShare},
	decision.Lasting:          {"it held for #", asSeconds},
	decision.ObjectiveErrors:  {"# failed over 2 min", asShare},
	decision.ObjectiveLatency: {"# were too slow over 2 min", asShare},

	decision.WorkRise:     {"its work was # what was expected", asMultiple},
	decision.UsualPeak:    {"its work was # its usual peak", asMultiple},
	decision.ScopeWork:    {"its extra work was # of all the usual work there", asShare},
	decision.ShareOfExtra: {"it had # of all the extra work", asShare},
	decision.BeyondChance: {"its extra work, in standard errors, was #", asNumber},
	decision.OwnHerd:      {"its cost was # the origin's usual", asMultiple},
	decision.MostExact:    {"it explained # as much as the best suspect", asShare},

	decision.ShareOfStrain: {"it had # of the busy CPU, or of the waiting for locks", asShare},
}

// check words what a rule saw and what it needed, as a clause.
func check(c decision.Check) string {
	if c.Rule == decision.NotEveryone { // which measures the others, where a reader thinks of the suspect
		own, most := asShare.apart(1-c.Observed, 1-c.Needed)
		return "it is usually " + own + " of the requests, and over " + most + " is the traffic itself"
	}
	words, known := ruleWords[c.Rule]
	if !known { // a later release's
		words.saw, words.scale = "a test saw #", asNumber
	}
	observed, needed := words.apart(c.Observed, c.Needed)
	return strings.Replace(words.saw, "#", observed, 1) + ", and " + needed + " is needed"
}

// apart writes two figures with enough decimals to tell them apart, since a near miss would otherwise read as a pass.
func (s scale) apart(x, y float64) (string, string) {
	first, second := s.number(x), s.number(y)
	for decimals := 1; first == second && x != y && decimals <= mostDecimals; decimals++ {
		unit := math.Pow10(decimals)
		first, second = humanize.Commaf(math.Round(s.factor*x*unit)/unit), humanize.Commaf(math.Round(s.factor*y*unit)/unit)
	}
	return first + s.suffix, second + s.suffix
}

// of writes one figure. Unlike phrase.Percent, it keeps a share that is under 1%.
func (s scale) of(x float64) string { return s.number(x) + s.suffix }

// number gives 0 for what is only left over from a subtraction.
func (s scale) number(x float64) string {
	if x *= s.factor; x < math.Pow10(-mostDecimals) {
		return "0"
	}
	if text := phrase.Number(x); s != asMultiple || text != "1" {
		return text
	}
	return "1.0" // "1 times" reads as a slip
}

// ruleNames lets a reader look the rules up in docs/verdicts.md.
func ruleNames(checks ...decision.Check) string {
	var names []string
	for _, c := range checks {
		names = append(names, phrase.Name(string(c.Rule)))
	}
	return "[" + strings.Join(names, ", ") + "]"
}
