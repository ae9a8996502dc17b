package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/test/rig"
)

func check(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	began := time.Now().Add(-10 * time.Second).Truncate(time.Second)
	line := func(second float64, count int) string {
		return fmt.Sprintf(`{"ts":%.1f,"key":"item:%d","op":"GET","partition":"p1","count":%d}`, float64(began.Unix())+second, int(second), count)
	}
	// The delays span 6.9 s, less the time that sending takes.
	r.Send(r.Access, line(0, 10), line(1, 700), line(1, 50), `{"op":"GET"}`, line(6.9, 10), line(2, 10))
	r.Send(r.Metrics, `{"partition":"p1","cpu":0.5}`)
	r.Send(r.Changes, `{"kind":"deploy","title":"cart v42"}`, "no change")

	report := finish(t, r, 0, "check", "--notify")
	t.Log(report)
	testkit.ExpectParts(t, report, "is valid", "item:6", "no_key", "750 requests", "Set lateness: 7s", "stampede, mass_expiry and miss_flood cannot fire",
		r.Own("checkpoints"), "cleanup.policy=compact", "transactional id", "Test alert")
	if messages := r.Slack.Messages(); len(messages) != 1 {
		t.Errorf("Slack has %d messages, want the test alert", len(messages))
	}
	topics, err := r.Admin.ListTopics(r.Context())
	testkit.Must(t, err)
	if topics.Has(r.Own("summaries")) {
		t.Error("check created a topic")
	}
}

func checkFindsProblems(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Slack = r.BotToken()
	r.Slack.Inject(slacktest.Fault{Code: "token_revoked"})
	r.Send(r.Access, `{"thing":"a","when":1}`, `{"thing":"b","when":2}`)
	report := finish(t, r, 1, "check", "--notify")
	testkit.ExpectParts(t, report, "has no usable record", "thing", "token_revoked")

	r.Send(r.Access, `{"key":"a"}`, "\x81\xa3key\xa1a", "\x81\xa3key\xa1b", "\x81\xa3key\xa1c")
	r.Send(r.Changes, "no change")
	testkit.ExpectParts(t, finish(t, r, 1, "check"), "most of topic "+r.Access+" is rejected, 5 of 6 records: it is MessagePack", "most of topic "+r.Changes)

	r.Policy.Source = "latenes: 1s"
	testkit.ExpectParts(t, finish(t, r, 2, "check"), "latenes", "line 2")
}
