package detect_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/ingest"
)

func TestMuchOfTheUsualTrafficSuffersByItself(t *testing.T) {
	inCarts := func(alter func(*ingest.Record, *rand.Rand)) []effect {
		return []effect{{from: 40, alter: func(r *ingest.Record, rng *rand.Rand) {
			if strings.HasPrefix(string(r.Key), "cart:") {
				alter(r, rng)
			}
		}}}
	}
	withCarts := func(rate float64) []flow { return even(flow{key: "cart:*", keys: 1e4, rate: rate}) }
	failsAsV2 := func(r *ingest.Record, _ *rand.Rand) { r.Version, r.Failed = []byte("v2"), true }
	play(t, timeline{
		name: "a large family fails", seconds: 55, flows: withCarts(300), effects: inCarts(failed),
		want: []expected{{verdicts: "page overload", fires: 49, slack: 1, facts: facts("family=cart:* ", "do=check_errors", "!do=limit_family")}},
	}, timeline{
		name: "a large family is slow", seconds: 55, flows: withCarts(300), effects: inCarts(slowed(50)),
		want: []expected{{verdicts: "page overload", fires: 49, slack: 1, facts: facts("family=cart:* ", "Only these requests are slow", "!do=limit_family")}},
	}, timeline{
		name: "a smaller one is a notice", seconds: 60, flows: withCarts(110), effects: inCarts(slowed(50)), unplaced: true,
		want: []expected{{verdicts: "notice overload", fires: 51, slack: 4, facts: facts("family=cart:* ")}},
	}, timeline{
		name: "a new version of the only client fails", seconds: 55, flows: even(), changes: []posted{release("new", 38, "v2")},
		effects: []effect{{from: 40, odds: 0.6, alter: failsAsV2}},
		want:    []expected{{verdicts: "page overload", fires: 49, slack: 1, facts: facts("version=v2", "evidence=new", "do=roll_back")}},
	})
}

func TestALogThatStartsInTroubleNamesOnlyWhatStandsApart(t *testing.T) {
	failing := []effect{{odds: 0.45, alter: failed}}
	play(t, timeline{
		name: "one tenant on one family", unplaced: true, seconds: 15, effects: failing,
		flows: even(flow{key: "import:*", keys: 1e4, tenant: "mega", rate: 900}),
		want:  []expected{{verdicts: "page overload", fires: 9, slack: 1, facts: facts("tenant=mega", "family=import:* ")}},
	}, timeline{
		name: "a large tenant on the usual family", unplaced: true, seconds: 15, effects: failing,
		flows: even(flow{key: "item:*", keys: 64, tenant: "mega", rate: 900}),
		want:  []expected{{verdicts: "page overload", fires: 9, slack: 1, facts: facts("tenant= ", "family= ")}},
	})
}
