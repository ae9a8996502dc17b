//go:build integration

package stores

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

func TestOneReplicaCollectsAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	const key = "scores:" + private
	s := startRedis(t, redis8)
	s.fillList(key)
	s.do("acl setuser keyheat on >" + private + " +info +slowlog|get +hotkeys")
	r := rig.NewSite(t, kafkatest.Broker(t).Addr).Rig(t, 1)
	r.Policy.Sources = fmt.Sprintf(`{name: sessions, collect: {url: "redis://keyheat:%s@%s"}, keys: [{match: "scores:*", redact: true, data: mutable}]}`, private, s.address())
	r.Policy.Detect, r.Policy.Top = "resolve_after: 10s", "redact_secret: a-secret-of-some-length"
	replicas := r.Start(2)
	owner := r.Owner(replicas, "collect.sessions")
	r.AwaitMetric(replicas, 2, "keyheat_polls_total", "ok")
	s.awaitCalls("hello", 10) // its probe, since it lacks +ping
	if users := strings.Count(s.do("client list"), "user=keyheat"); users != 2 {
		t.Errorf("keyheat has %d connections, want one to poll and one to probe", users)
	}
	testkit.ExpectParts(t, r.Run("check"), "Sees the keys that take the most time", r.Own("records"), "!"+private)

	incidents, records := r.Incidents(), r.Follow("records")
	var page alert.Incident
	t.Run("saturated", func(t *testing.T) {
		takeCores(t, 1)
		sortList(t, s, key)
		page = incidents.AwaitState(alert.Firing)
		replicas[owner].Kill()
	})
	if !strings.HasPrefix(page.Key, "scores:~") || page.Rule == nil || page.Rule.Data != "mutable" {
		t.Errorf("got %s under %+v", page.Summary, page.Rule)
	}
	if ended := incidents.AwaitState(alert.Resolved); ended.ID != page.ID {
		t.Errorf("%s has ended, want %s", ended.Summary, page.Summary)
	}
	testkit.ExpectParts(t, r.Run("replay", "--from", "10m"), "PAGE", page.Key)
	for _, record := range records() {
		if bytes.Contains(record.Value, []byte(private)) {
			t.Fatalf("the topic holds what is private: %q", record.Value)
		}
	}
	testkit.ExpectParts(t, replicas[0].Stderr()+replicas[1].Stderr(), "collecting", "!"+private)
}
