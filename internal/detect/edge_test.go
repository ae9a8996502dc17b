package detect_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
)

// givesUp has clients leave so many of the requests under a prefix.
func givesUp(prefix string, odds, from float64) effect {
	return effect{from: from, odds: odds, alter: func(r *ingest.Record, _ *rand.Rand) {
		if strings.HasPrefix(string(r.Key), prefix) {
			r.Failed, r.Abandoned = true, true
		}
	}}
}

var untimed = effect{alter: func(r *ingest.Record, _ *rand.Rand) { r.Has &^= ingest.FieldLatency }}

func TestClientsThatGiveUp(t *testing.T) {
	sale := flow{key: "sale", from: 40, rate: 600}
	play(t, timeline{
		name: "all day", seconds: 150, unplaced: true, flows: calm(), effects: []effect{givesUp("", 0.3, 0), untimed},
	}, timeline{
		name: "on long polls, which grow to most of the traffic", seconds: 90, unplaced: true,
		flows: calm(flow{key: "poll:*", rate: 40, rises: 200}), effects: []effect{givesUp("poll:", 0.9, 0), untimed},
	}, timeline{
		name: "all at once, without having waited", seconds: 70, unplaced: true, flows: calm(), effects: []effect{givesUp("", 0.4, 40)},
	}, timeline{
		name: "at a deadline that is too short to be slow", seconds: 60, unplaced: true, flows: calm(),
		effects: []effect{{from: 40, odds: 0.4, alter: func(r *ingest.Record, _ *rand.Rand) { r.Failed, r.Abandoned, r.LatencyMS = true, true, 5 }}},
		want:    []expected{{verdicts: "page overload", fires: 49, slack: 3, facts: facts("reason=errors")}},
	}, timeline{
		name: "behind a hot key", seconds: 60, unplaced: true, flows: calm(sale), effects: []effect{givesUp("", 0.4, 40), untimed},
		want: []expected{{verdicts: "page hot_key sale", fires: 48, slack: 3}},
	}, timeline{
		name: "far more often than they always did", seconds: 60, unplaced: true, flows: calm(),
		effects: []effect{givesUp("", 0.2, 0), givesUp("", 0.7, 40), untimed},
		want:    []expected{{verdicts: "page overload", fires: 49, slack: 3}},
	})
}

// onSites makes each request's tenant its host, by its key's prefix.
func onSites(prefix, site string) effect {
	return effect{alter: func(r *ingest.Record, _ *rand.Rand) {
		if r.Tenant, r.Has = []byte("shop.example"), r.Has|ingest.FieldTenant|ingest.FieldSite; strings.HasPrefix(string(r.Key), prefix) {
			r.Tenant = []byte(site)
		}
	}}
}

func TestSitesAsTenants(t *testing.T) {
	onBlog := func(alter func(*ingest.Record, *rand.Rand)) effect {
		return effect{from: 40, alter: func(r *ingest.Record, rng *rand.Rand) {
			if string(r.Tenant) == "blog.example" {
				alter(r, rng)
			}
		}}
	}
	shop, blog := onSites("", "shop.example"), onSites("", "blog.example")
	blog.odds = 0.22
	imported := []posted{{at: 35, Change: correlate.Change{Kind: "import", Title: "Orders of megamart", Tenant: "megamart"}}}
	only, one := costlyKey, costlyKey
	only.name, only.effects, only.changes = "the only one is not named", append([]effect{shop}, costlyKey.effects...), imported
	only.want = []expected{{verdicts: "page hot_key board", fires: 48, slack: 2, facts: facts("!shop.example", "Orders of megamart")}}
	one.name, one.effects, one.changes = "one of several is", append([]effect{onSites("board", "games.example")}, costlyKey.effects...), imported
	one.want = []expected{{verdicts: "page hot_key board", fires: 48, slack: 2, facts: facts("tenant=games.example", "Orders of megamart")}}
	shared := costlyKey
	shared.name, shared.effects = "nor the largest, for a key that they share", append([]effect{shop, blog}, costlyKey.effects...)
	shared.flows = even(flow{key: "flags", partition: "p3", rate: 200}, flow{key: "board", partition: "p3", from: 40, rate: 20})
	shared.want = []expected{{verdicts: "page hot_key board", fires: 48, slack: 2, facts: facts("!tenant=shop.example")}}
	play(t, only, one, shared, timeline{
		name: "a small one that fails", seconds: 65, unplaced: true, flows: calm(), effects: []effect{shop, blog, onBlog(failed)},
		want: []expected{{verdicts: "page overload", fires: 50, slack: 6, facts: facts("blog.example")}},
	}, timeline{
		name: "or is throttled", seconds: 65, unplaced: true, flows: calm(), effects: []effect{shop, blog, onBlog(throttled)},
		want: []expected{{verdicts: "page overload", fires: 43, slack: 12}},
	})
}
