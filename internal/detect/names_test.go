package detect_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit"
)

func TestNamesThatAreThoseOfFields(t *testing.T) {
	slow := effect{from: 40, partition: "p1", alter: slowed(10)}
	from := func(client string) effect {
		return effect{alter: func(r *ingest.Record, _ *rand.Rand) {
			if string(r.Tenant) == "t" {
				r.Tenant, r.Client, r.Version = nil, []byte(client), nil
			}
		}}
	}
	surge := func(key string) flow { return flow{key: key, partition: "p1", from: 40, rate: 400} }
	play(t, timeline{
		name: "a key named key", flows: even(surge("key")), effects: []effect{slow},
		want: []expected{{verdicts: "page hot_key key", fires: 48, slack: 2, facts: facts("reason=key_volume")}},
	}, timeline{
		name: "a client named client", flows: even(crowd("item:*", "t", 40)), effects: []effect{slow, from("client")},
		want: []expected{{verdicts: "page hot_partition p1", fires: 48, slack: 2, facts: facts("do=limit_client")}},
	}, timeline{
		name: "a tenant named tenant", flows: even(crowd("item:*", "tenant", 40)), effects: []effect{slow},
		want: []expected{{verdicts: "page hot_partition p1", fires: 48, slack: 2, facts: facts("tenant=tenant")}},
	}, timeline{
		name:  "a key named tenant, while a tenant named key sends most of the rest",
		flows: []flow{surge("tenant"), {key: "item:*", keys: 64, tenant: "key", rate: 400}}, effects: []effect{slow},
		want: []expected{{verdicts: "page hot_key tenant", fires: 48, slack: 2, facts: facts("reason=key_volume")}},
	})
}

// The fixture is one second from the last release with version 1: 400 paths under /api/ on p1, and 20 items on each other partition.
func TestPrefixInAVersion1SummaryIsNoCommand(t *testing.T) {
	record, err := os.ReadFile("testdata/flush-paths.v1")
	testkit.Must(t, err)
	old, err := flush.Decode(record)
	testkit.Must(t, err)
	line := timeline{source: roomy, flows: even()}
	flushes := slices.Collect(line.flushes(t, 0))
	for second := 40; second < len(flushes); second++ {
		part := old.Parts[0]
		part.Start = instant(float64(second)).UnixNano()
		flushes[second].Parts = append(flushes[second].Parts, part)
	}
	d := (&flusher{TB: t, policy: line.policy(t)}).detector()
	applyFrom(d, flushes, 0)
	updates := d.Take().Updates
	if len(updates) != 1 || updates[0].Prefix != "/api/" || updates[0].Command != "" {
		t.Errorf("the story is\n%s", outline(updates))
	}
}
