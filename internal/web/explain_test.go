package web

import (
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestExplain(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		now := time.Now()
		present, then := statustest.Calm("shop", now), statustest.Calm("shop", now.Add(-2*time.Hour))
		lasting, recent, old := statustest.Blip(now.Add(-4*time.Second)), statustest.Blip(now.Add(-time.Minute)), statustest.Blip(then.At)
		lasting.Name, recent.Name, old.Name, then.Usual.Rate = "lasting", "recent", "old", 77
		present.Spells = []decision.Spell{lasting, recent} // a status may be older than a spell's record
		present.WorkKeys = []status.Key{{Key: "board:7", Low: 800, High: 800}}
		o := options(present, statustest.Calm("cdn", now))
		loads, harm := history.NewRecorder("shop", o.History.Loads), history.NewHarmRecorder("shop")
		loads.Add(&then, now)
		harm.Add([]decision.Spell{old, recent})
		for _, due := range []func(time.Time) ([]history.Record, error){loads.Rest, harm.Due} {
			records, err := due(now)
			testkit.Must(t, err)
			for _, record := range records {
				testkit.Must(t, o.History.Put(record, now))
			}
		}
		check := func(request string, code int, parts ...string) {
			t.Helper()
			got := call(routes(o), "GET "+request)
			for _, part := range parts {
				if part, unwanted := strings.CutPrefix(part, "!"); got.Code != code || strings.Contains(got.Body.String(), part) == unwanted {
					t.Errorf("%s: want %d, and %q to be there: %t, in %d %.2000s", request, code, part, !unwanted, got.Code, got.Body)
				}
			}
		}
		check("/api/v1/explain?source=shop", 200, `"stale":false`, `"pending":true`, "on lasting were slow. No page yet:", "on recent were slow. No page:",
			"!on recent were slow. No page yet", "!on old", `"rule":"large_harm","observed":0.08,"needed":0.18`, "3,520 requests/s")
		check("/api/v1/explain?source=shop&at=2h", 200, "on old were slow", "!on recent", "!on lasting", "77 requests/s")
		check("/api/v1/explain?source=shop&at=1s", 200, "on lasting", "3,520 requests/s")
		check("/api/v1/explain?source=cdn", 200, `"spells":[]`)
		check("/api/v1/explain?source=shop&at=5h", 404, "nothing is on record for shop")
		check("/api/v1/explain?source=shop&at=2999-01-01T00:00:00Z", 400, "has not yet come")
		check("/api/v1/explain?source=shop&at=noon", 400, "at: want a time")
		check("/api/v1/explain?source=shop&since=1h", 400, "use source, at")
		check("/api/v1/explain?source=shpo", 404, "only shop, cdn")
		check("/api/v1/explain", 400, "choose one of shop, cdn")
		check("/metrics", 200, `keyheat_key_work_rate{key="board:7",source="shop"} 800`)
		time.Sleep(time.Minute)
		check("/api/v1/explain?source=shop", 200, `"stale":true`, "Nobody is known to be watching shop")
	})
}

func TestOnlyAReleaseThatKnowsOfBaselinesSaysThatThereIsNone(t *testing.T) {
	for _, learning := range []bool{true, false} {
		s := statustest.Calm("shop", time.Now())
		s.Usual, s.NoBaseline = decision.Usual{}, learning
		got := call(routes(options(s, statustest.Calm("cdn", time.Now()))), "GET /api/v1/explain?source=shop")
		if got.Code != 200 || strings.Contains(got.Body.String(), "no baseline") != learning {
			t.Errorf("with no_baseline %t, got %d %s", learning, got.Code, got.Body)
		}
	}
}
