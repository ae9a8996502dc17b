package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/test/rig"
)

var readPaths = []string{"/", "/metrics", "/api/v1/incidents", "/api/v1/top", "/api/v1/hotlist", "/incidents"}

func redaction(t *testing.T, site *rig.Site) {
	const user, tenant = "alice-in-person", "initech-by-name"
	r := site.Rig(t, 2)
	r.Policy = rig.Policy{Source: `lateness: 1s, redact_tenants: true, keys: [{match: "user:*", redact: true}]`, Top: "redact_secret: sixteen-or-more-letters"}
	replica := r.Start(1)[0]
	r.Send(r.Changes, fmt.Sprintf(`{"kind":"campaign","title":"mail for %s","keys":["user:%s"],"tenant":%[1]q}`, tenant, user))
	r.Traffic(rig.Load{}).Heat(fmt.Sprintf(`"key":"user:%s","tenant":%q`, user, tenant), overloaded)
	in := r.Incidents().Await("has its cause", func(in alert.Incident) bool { return len(in.Changes) == 1 && in.Changes[0].Link == "evidence" })
	if !strings.HasPrefix(in.Key, "user:~") || !strings.HasPrefix(in.Tenant, "~") {
		t.Fatalf("the incident is %+v", in)
	}

	// Each place must show the hash, or the search for the secret proves nothing.
	places := map[string]string{"Slack": fmt.Sprintf("%s %[1]v", r.AwaitMessages(1)[0].Body()), "the log": replica.Stderr()}
	places["silence"] = r.Run("silence", "--key", "user:"+user, "--for", "1h", "--reason", "it is user:"+user)
	places["the list"] = r.Run("incidents", "--key", "user:"+user)
	testkit.ExpectParts(t, places["the list"], in.ID, "silenced")
	for _, path := range append([]string{"/incidents/" + in.ID, "/api/v1/silences", "/api/v1/keys?key=user:" + user}, readPaths...) {
		replica.AwaitBody(path, in.Key)
		body, err := replica.Get(path)
		testkit.Must(t, err)
		places[path] = string(body)
	}
	for _, topic := range []string{"summaries", "checkpoints", "incidents", "status", "oncall", "history"} {
		records := r.Follow(topic)
		r.Eventually(func() error {
			var all strings.Builder
			for _, record := range records() {
				all.WriteString(string(record.Key) + string(record.Value) + unpacked(record.Value))
			}
			if places[topic] = all.String(); !strings.Contains(places[topic], in.Key) {
				return fmt.Errorf("%s lacks %s", topic, in.Key)
			}
			return nil
		})
	}
	for place, text := range places {
		if strings.Contains(text, user) || strings.Contains(text, tenant) || strings.Contains(text, slacktest.WebhookSecret) {
			t.Errorf("%s shows what should be hidden", place)
		}
	}
}

// unpacked returns the text in a compressed record, with each base64 string in it decoded too.
func unpacked(record []byte) string {
	const header, checksum = 4, 4
	if record == nil { // the tombstone of a start mark
		return ""
	}
	text, _ := s2.Decode(nil, record[header:len(record)-checksum])
	for word := range strings.SplitSeq(string(text), `"`) {
		inner, _ := base64.StdEncoding.DecodeString(word)
		text = append(text, inner...)
	}
	return string(text)
}

func hostileKey(t *testing.T, site *rig.Site) {
	const start, script = "<!channel> `x` ", "<script>alert(1)</script>"
	tail := "\xff\xfe" + strings.Repeat("&", 4000)
	r := site.Rig(t, 1)
	r.Policy.Slack = r.BotToken()
	replica := r.Start(1)[0]
	r.Traffic(rig.Load{}).Heat(`"key":"`+start+script+`\u001b[2J\n`+tail+`"`, overloaded)

	in := r.Incidents().AwaitState(alert.Firing)
	if key, _ := base64.StdEncoding.DecodeString(in.KeyBase64); string(key) != start+script+"\x1b[2J\n"+tail {
		t.Errorf("the incident's key is %q", key)
	}
	message := r.AwaitMessages(1)[0]
	testkit.ExpectParts(t, message.Body(), start+script)
	ownLink := "<" + replica.URL + "/incidents/" + in.ID + "|Acknowledge or silence>"
	if controls := message.Controls(); !slices.Equal(controls, []string{ownLink}) || r.Slack.Requests()[0].Answer != slacktest.OK {
		t.Errorf("Slack would act on %q, and answered %s", controls, r.Slack.Requests()[0].Answer)
	}
	r.AwaitMetric([]*rig.Replica{replica}, 1, "keyheat_incident_firing", in.ID)
	shown := message.Body() + replica.Stderr() + finish(t, r, 0, "check")
	for _, path := range readPaths {
		body, err := replica.Get(path)
		testkit.Must(t, err)
		if shown += string(body); path == "/" && strings.Contains(string(body), script) {
			t.Error("the page holds the key's script")
		}
	}
	if strings.Contains(shown, "\x1b") || strings.Contains(shown, "\xff") {
		t.Error("a terminal escape or an invalid byte got through")
	}
}
