package correlate_test

import (
	"testing"
	"time"

	"github.com/keyheat/keyheat/correlate"
)

func TestADeployThatANewCulpritCameWith(t *testing.T) {
	type change = correlate.Change
	type subject = correlate.Subject
	versions := func(share, ofRest float64) []correlate.VersionShare {
		return []correlate.VersionShare{{Version: "v2", Share: share, OfRest: ofRest}, {Version: "v1", Share: 1 - share, OfRest: 1 - ofRest}}
	}
	const offered, listed, ruledOut = "offered", "listed", "ruled out"
	for name, c := range map[string]struct {
		subject subject
		deploy  change // 5 s before, unless it says
		want    string
	}{
		"just before":                {subject{New: true}, change{}, offered},
		"a minute before":            {subject{New: true}, change{At: ago(time.Minute)}, offered},
		"merely earlier":             {subject{New: true}, change{At: ago(3 * time.Minute)}, listed},
		"still rolling out":          {subject{New: true}, change{At: ago(10 * time.Minute), EndsAt: ago(-time.Minute)}, offered},
		"an old culprit":             {subject{}, change{}, listed},
		"not a deploy":               {subject{New: true}, change{Kind: "campaign"}, listed},
		"between onset and page":     {subject{New: true, Found: ago(-time.Minute)}, change{At: ago(-40 * time.Second)}, offered},
		"long after the onset":       {subject{New: true, Found: ago(-3 * time.Minute)}, change{At: ago(-2 * time.Minute)}, listed},
		"after the page":             {subject{New: true, Found: ago(-9 * time.Second)}, change{At: ago(-20 * time.Second)}, ruledOut},
		"its keys, after the onset":  {subject{Key: "k", Found: ago(-time.Minute)}, change{At: ago(-20 * time.Second), Keys: []string{"k"}}, listed},
		"other keys":                 {subject{New: true, Key: "k"}, change{Keys: []string{"cart:*"}}, ruledOut},
		"another source":             {subject{New: true}, change{Sources: []string{"search"}}, ruledOut},
		"another client":             {subject{New: true, Clients: map[string]float64{"search": 0.97, "cart": 0}}, change{Client: "cart"}, ruledOut},
		"a name that the log lacks":  {subject{New: true, Clients: map[string]float64{"psql": 1}}, change{Client: "cart"}, listed},
		"a part of its client":       {subject{New: true, Clients: map[string]float64{"cart-worker": 1}}, change{Client: "Cart"}, offered},
		"mostly unnamed clients":     {subject{New: true, Clients: map[string]float64{"search": 0.3}}, change{Client: "cart"}, offered},
		"its usual share":            {subject{New: true, Versions: versions(0.9, 0.9)}, change{Version: "v2"}, listed},
		"the only version":           {subject{New: true, Versions: versions(1, 1)}, change{Version: "v2"}, offered},
		"all of it, late in rollout": {subject{New: true, Versions: versions(1, 0.85)}, change{Version: "v2"}, offered},
		"versions of something else": {subject{New: true, Versions: versions(0.5, 0.5)}, change{Version: "2026.5"}, offered},
	} {
		if c.deploy.At.IsZero() {
			c.deploy.At = ago(5 * time.Second)
		}
		if c.deploy.Kind == "" {
			c.deploy.Kind = correlate.Deploy
		}
		got := ruledOut
		for _, suspect := range rank(c.subject, c.deploy) {
			if got = listed; suspect.Coincides {
				got = offered
			}
			if suspect.Link != correlate.Timing {
				t.Errorf("%s: it is linked by %s", name, suspect.Link)
			}
		}
		if got != c.want {
			t.Errorf("%s: it is %s, want %s", name, got, c.want)
		}
	}
}
