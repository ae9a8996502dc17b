package policy

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestTheFirstObjectiveThatMatchesWins(t *testing.T) {
	s := mustParse(t, `sources: [{name: a, objectives: [
  {match: "/checkout/*", latency: 300ms, errors: 0.01}, {match: "/export*", latency: none}, {match: "users#show", errors: 0.5}]},
  {name: b, objectives: {latency: 1.5s}}]`).Sources
	for _, c := range []struct {
		key, route string
		want       int
	}{
		{"/checkout/7", "", 0}, {"/c/7", "/checkout/{id}", 0}, {"/export/7", "/checkout/{id}", 0}, {"/export.csv", "files", 1},
		{"/u/7", "users#show", 2}, {"/checkout", "", -1}, {"", "", -1},
	} {
		if got := s[0].ObjectiveOf(c.key, c.route); got != c.want || s[1].ObjectiveOf(c.key, c.route) != 0 {
			t.Errorf("%q on %q has objective %d, want %d", c.key, c.route, got, c.want)
		}
	}
	for i, want := range [][2]float64{{300, 0.01}, {math.Inf(1), 0}, {0, 0.5}} {
		if o := &s[0].Objectives[i]; [2]float64{o.LatencyMS(), o.Errors} != want {
			t.Errorf("objective %d is %+v, want %v", i, o, want)
		}
	}
}

func TestABadObjectiveIsNamedWithItsLine(t *testing.T) {
	for objectives, want := range map[string]string{
		`{match: /a}`:                             "objectives.0: it asks for nothing",
		`null`:                                    "objectives.0: it asks for nothing",
		`{latency: , errors: }`:                   "objectives.0: it asks for nothing",
		`{latency: 300}`:                          "objectives.0.latency: want a duration with its unit, such as 300ms, or none",
		`{latency: 0s, errors: 0.1}`:              "objectives.0.latency: must be above 0",
		`{latency: -1s}`:                          "objectives.0.latency: must be above 0",
		`{latency: 25h}`:                          "objectives.0.latency: must be above 0 and at most 24h",
		`{errors: 0, latency: 1s}`:                "objectives.0.errors: must be a share",
		`{errors: 1}`:                             "objectives.0.errors: must be a share",
		`{errors: 1%}`:                            "objectives.0.errors: want a plain number",
		`{match: "", errors: 0.1}`:                "objectives.0.match: it is empty",
		`{match: "/a?b*", errors: .1}`:            "objectives.0.match: it can match no key",
		`{match: "u:ann*", errors: 0.1}`:          "objectives.0.match: it spells a part of the key that a rule redacts",
		`{errors: 0.1}, {match: /a, errors: 0.2}`: "objectives.1: objectives.0 comes first",
		`{match: "/a*", errors: 0.1}, {match: "/a/*", errors: 0.2}`:        "objectives.1: objectives.0 comes first",
		`{errors: 0.1, match: ` + strings.Repeat("a", 257) + `}`:           "objectives.0.match: it is over 256 bytes",
		strings.Repeat(`{errors: 0.1}, `, maxObjectives) + `{errors: 0.1}`: "objectives: at most 50",
	} {
		text := fmt.Sprintf("sources:\n- name: a\n  ignore_query: true\n  keys: [{match: 'u:*', redact: true}]\n  objectives: [%s]", objectives)
		if _, err := Parse("keyheat.yaml", []byte(text), testEnvironment); err == nil || !strings.Contains(err.Error(), "line 5: sources.0."+want) {
			t.Errorf("%s gives %v, want %s", objectives, err, want)
		}
	}
}
