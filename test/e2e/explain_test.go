package e2e

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/test/rig"
)

func spellsOutlastReplicas(t *testing.T, site *rig.Site) {
	const blip = "100% of requests on p2 were slow. No page: 8% over 15 s, and 18% is needed."
	r := site.Rig(t, 2)
	testkit.ExpectParts(t, finish(t, r, 1, "explain"), "no replica has run")
	testkit.ExpectParts(t, finish(t, r, 1, "review"), "no replica has run")
	first := r.Start(1)[0]
	r.Traffic(rig.Load{})
	first.AwaitBody("/api/v1/explain", `"state":"live"`)
	r.AwaitMetric([]*rig.Replica{first}, 1, "keyheat_feature_available", "past_loads")
	testkit.ExpectParts(t, r.Run("explain", "--output", "json"), `"state":"live"`, `"usual":{"known":`)

	recorder := history.NewHarmRecorder(rig.Source)
	recorder.Add([]decision.Spell{statustest.Blip(time.Now().Add(-time.Hour))})
	records, err := recorder.Due(time.Now())
	testkit.Must(t, err)
	r.Produce(&kgo.Record{Topic: r.Own("history"), Key: []byte(records[0].Key), Value: records[0].Value})
	first.AwaitBody("/api/v1/explain?at=1h", blip)

	first.Kill()
	testkit.ExpectParts(t, r.Run("explain", "--source", rig.Source, "--at", "1h"), "1 spell of harm on shop", blip, "[work_rise]")
	testkit.ExpectParts(t, finish(t, r, 1, "explain", "--at", "3h"), "nothing is on record")
	testkit.ExpectParts(t, r.Run("review"), "Review of shop", "1 spell of harm ended without a page", blip)
	testkit.ExpectParts(t, r.Run("review", "--since", "30 minutes ago", "--output", "json"), `{"reviews":[{"source":"shop"`, "No such spell of harm")
	second := r.Launch()
	second.AwaitBody("/api/v1/explain?at=1h", blip)
	testkit.ExpectParts(t, r.Run("explain", "--url", second.URL, "--at", "1h"), blip)
	testkit.ExpectParts(t, r.Run("review", "--url", second.URL), "1 spell of harm ended without a page", blip)
}
