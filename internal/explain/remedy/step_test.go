package remedy_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

func TestEveryPageHasAShortFirstStep(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		in := alerttest.Any(t)
		in.Severity = alert.Page
		context := logged(rapid.SampledFrom([]string{"", "json", "combined", "haproxy"}).Draw(t, "format"))
		context.Posted = context.Log.Format == ""
		if store := alerttest.StoreOf(&in); store != "" {
			context = remedy.Context{Store: store, Headroom: 0.7}
		}
		if name := rapid.SampledFrom([]string{"", "/a", "/a/*", "10.0.0.7", "Acme Inc. of Ohio", "Inc.", "a b c d e f g"}).Draw(t, "name"); name != "" {
			alerttest.Rename(&in, name)
		}
		if wording.OnlyHeadroom(&in) {
			return
		}
		step := firstStep(in, context)
		first, _, _ := strings.Cut(step.Text, ". ")
		if words := len(strings.Fields(first)); words < 4 || words > 16 || strings.HasSuffix(first, "Inc") {
			t.Fatalf("the first step is %q, of %+v", first, step)
		}
	})
}

func TestAPageWithNoCulpritPointsToItsDependencies(t *testing.T) {
	in := alerttest.Example("sick-node")
	in.Kind = alert.Overload
	if step := firstStep(in, remedy.Context{DependsOn: []string{"cache", "db"}}); !strings.HasPrefix(step.Text, "Look first at what it depends on: cache and db.") {
		t.Errorf("the first step is %q", step.Text)
	}
}

func TestNoLimitIsBelowTheUsualRate(t *testing.T) {
	for name, c := range map[string]struct {
		blame alert.Blame // of a tenant on a store that serves 1,000 of its 1,700 requests a second
		rate  float64
		want  []string
	}{
		"there is room":      {alert.Blame{UsualRate: 40}, 490, []string{"Cap tenant umbra", "490 requests/s", "recover"}},
		"less would fit":     {alert.Blame{UsualRate: 651}, 660, []string{"660 requests/s", "may not be low enough", "!recover"}},
		"it sends as usual":  {alert.Blame{UsualRate: 1490}, 0, []string{"any limit would refuse ordinary requests", "!limiter"}},
		"it has grown dear":  {alert.Blame{UsualRate: 1490, By: alert.ByCost, TimeShare: 0.9, CostMS: 90, UsualCostMS: 1}, 0, []string{"Block or pause tenant umbra", "too much", "!limit"}},
		"it was always dear": {alert.Blame{UsualRate: 700, By: alert.ByCost, TimeShare: 0.9, CostMS: 90, UsualCostMS: 85}, 700, []string{"Cap tenant umbra"}},
	} {
		in := alerttest.Example("tenant")
		c.blame.Field, c.blame.Rate, c.blame.RequestShare = "tenant", 1500, 0.88
		in.Family, in.Evidence.Blame = "", &c.blame
		step := firstStep(in, remedy.Context{Headroom: 0.7})
		if requireParts(t, name, step.Text, c.want...); step.Rate != c.rate {
			t.Errorf("%s: the rate is %v, want %v", name, step.Rate, c.rate)
		}
	}
}

func TestClientsComeFirstOnlyWhereTheyReport(t *testing.T) {
	limit, cache := []string{"limit_key"}, []alert.Absorption{{Action: "local_cache", Rate: 9}}
	refusals := []alert.Absorption{{Action: "limit_key", Rate: 9}}
	for name, c := range map[string]struct {
		posted     bool
		offered    []string
		mitigation *alert.Mitigation
		want       string
	}{
		"a log":                   {false, nil, nil, "Limit this key to"},
		"offered to nobody":       {false, limit, nil, "Limit this key to"},
		"offered to some":         {false, limit, &alert.Mitigation{Absorbed: cache}, "Wait a few seconds for clients"},
		"fed by clients":          {true, nil, nil, "Have clients limit this key"},
		"offered to its feeders":  {true, limit, nil, "Wait a few seconds for clients"},
		"applied":                 {false, limit, &alert.Mitigation{Absorbed: refusals}, "Clients limit it"},
		"applied, and not enough": {false, limit, &alert.Mitigation{Absorbed: refusals, NotEnough: true}, "Turn off the feature"},
	} {
		in, context := alerttest.Flood(alert.Incident{Key: "/a"}), logged("combined")
		if in.Apply, in.Mitigation = c.offered, c.mitigation; c.posted {
			context = remedy.Context{Headroom: 0.7, Posted: true}
		}
		step := firstStep(in, context)
		if !strings.HasPrefix(step.Text, c.want) || (step.Command != "") != strings.Contains(step.Text, "nginx") {
			t.Errorf("%s: want %q, got %+v", name, c.want, step)
		}
	}
}
