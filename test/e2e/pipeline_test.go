package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

const recordsTotal, rejectedTotal = "keyheat_records_total", "keyheat_rejected_records_total"

// The timings that decide the delay are the defaults.
func hotKeyIsPostedOnce(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 12)
	r.Policy = rig.Policy{Source: "lateness: 2s", Detect: "resolve_after: 4s"}
	replicas, incidents := r.Start(3), r.Incidents()
	traffic := r.Traffic(rig.Load{Rate: 600, Kcat: kafkatest.RealKafka})
	for _, replica := range replicas {
		r.AwaitMetric([]*rig.Replica{replica}, 1, recordsTotal)
	}

	onset := time.Now()
	traffic.Heat(hot, 2*rig.Capacity)
	first := r.AwaitMessages(1)[0]
	delay := first.At.Sub(onset)
	if t.Logf("from onset to Slack: %v", delay.Round(10*time.Millisecond)); delay > time.Minute {
		t.Errorf("the page took %v", delay)
	}
	testkit.ExpectParts(t, first.Title(), hotKey)
	firing := incidents.AwaitState(alert.Firing)
	if firing.Kind != alert.HotKey || firing.Severity != alert.Page || firing.Key != hotKey || firing.Partition != rig.HotPartition {
		t.Errorf("the incident is %+v", firing)
	}
	for _, replica := range replicas {
		replica.AwaitBody("/api/v1/incidents", firing.ID)
		for _, path := range []string{"/api/v1/top?by=writes", "/api/v1/hotlist", "/", "/metrics"} {
			replica.AwaitBody(path, hotKey)
		}
	}

	traffic.Cool()
	if resolved := incidents.AwaitState(alert.Resolved); resolved.ID != firing.ID {
		t.Errorf("%s fired and %s resolved", firing.ID, resolved.ID)
	}
	testkit.ExpectParts(t, strings.ToLower(r.AwaitMessages(2)[1].Body()), "resolved", hotKey)
	sent := traffic.Stop()
	r.RequireCountedOnce(sent)
	if counted := r.AwaitMetric(replicas, float64(sent.Records), recordsTotal); counted != float64(sent.Records) {
		t.Errorf("the replicas counted %v of %d records", counted, sent.Records)
	}
	if requests := r.Slack.Requests(); len(requests) != 2 {
		t.Errorf("Slack got %d requests, want the page and its end: %+v", len(requests), requests)
	}
}

// The records from before the group began are part of the test: none may be read.
func badRecords(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Access = "format: json"
	good := `{"key":"a"}`
	r.Send(r.Access, good, good, good, "{old and broken")
	replicas := r.Start(1)
	r.Send(r.Access, good, `{"key":"s3cret`, "\x00\xff", `{"op":"read"}`, good,
		`{"key":"`+strings.Repeat("k", 500_000)+`"}`, fmt.Sprintf(`{"key":"a","ts":%d}`, time.Now().Add(time.Hour).Unix()), good+"\n"+good+"\n")
	r.Produce(&kgo.Record{Topic: r.Access}, &kgo.Record{Topic: r.Access, Value: []byte(good)})

	if counted := r.AwaitMetric(replicas, 5, recordsTotal); counted != 5 {
		t.Errorf("counted %v records, want 5", counted)
	}
	for reason, want := range map[string]float64{"malformed": 2, "no_key": 1, "oversized": 1, "future": 1, "not_a_request": 1} {
		if got := r.AwaitMetric(replicas, want, rejectedTotal, reason); got != want {
			t.Errorf("%v records were rejected as %s, want %v", got, reason, want)
		}
	}
	if strings.Contains(replicas[0].Stderr(), "s3cret") {
		t.Error("a raw record is in the log")
	}
}

func sigterm(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 3)
	first := r.Start(1)
	traffic := r.Traffic(rig.Load{})
	r.AwaitMetric(first, 1, recordsTotal)
	if code := first[0].Stop(); code != 0 || strings.Contains(first[0].Stderr(), `"level":"ERROR"`) {
		t.Errorf("it exited with %d, and logged:\n%s", code, first[0].Stderr())
	}
	groups, err := r.Admin.DescribeGroups(r.Context(), r.Group, r.Own("detect"), r.Own(slackTask))
	testkit.Must(t, err)
	for name, group := range groups {
		if group.Err != nil || len(group.Members) > 0 {
			t.Errorf("it has not left %s: %+v", name, group)
		}
	}
	r.Start(1)
	r.RequireCountedOnce(traffic.Stop())
}

func feedsReachTheIncident(t *testing.T, site *rig.Site) {
	const secret = "a-secret-for-changes"
	r := site.Rig(t, 2)
	r.Policy.Changes, r.Policy.Detect = "secret: "+secret, "fire_after: 1s, update_every: 1s"
	// A group that is new still reads the changes that could explain an incident.
	finish(t, r, 0, "change", "deploy", "--title", "from the command", "--client", "cart", "--version", "v42")
	replicas, incidents := r.Start(1), r.Incidents()
	r.Send(r.Changes, "no change", `{"kind":"campaign","title":"from Kafka","keys":["likes:*"]}`)
	request, err := http.NewRequest(http.MethodPost, replicas[0].URL+"/api/v1/changes", strings.NewReader(`{"kind":"flag","title":"from HTTP"}`))
	testkit.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+secret)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(t, err)
	if response.Body.Close(); response.StatusCode/100 != 2 {
		t.Fatalf("posting a change: %s", response.Status)
	}

	r.Traffic(rig.Load{}).Heat(hot+`,"client":"cart","version":"v42"`, overloaded)
	var in alert.Incident
	r.Eventually(func() error {
		r.Send(r.Metrics, fmt.Sprintf(`{"partition":%q,"cpu":0.97}`, rig.HotPartition))
		time.Sleep(250 * time.Millisecond)
		for _, in = range incidents.Updates() {
			if in.Key == hotKey && in.Evidence.CPU == 0.97 && len(in.Changes) == 3 {
				return nil
			}
		}
		return fmt.Errorf("the latest update is %+v", in)
	})
	for title, link := range map[string]string{"from the command": "evidence", "from Kafka": "evidence", "from HTTP": "timing"} {
		if !slices.ContainsFunc(in.Changes, func(c correlate.Suspect) bool { return c.Title == title && string(c.Link) == link }) {
			t.Errorf("the change %s is not linked by %s: %+v", title, link, in.Changes)
		}
	}
	r.AwaitMetric(replicas, 1, "keyheat_feed_records_total", "changes", "malformed")
}

func messageSurvivesReplica(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	r.Policy.Slack = r.BotToken()
	first := r.Start(1)[0]
	traffic := r.Traffic(rig.Load{})
	traffic.Heat(hot, overloaded)
	posted := r.AwaitMessages(1)[0]
	first.Stop()
	r.Start(1)
	traffic.Cool()
	r.Eventually(func() error {
		if m := r.Messages(); len(m) < 2 || !strings.Contains(strings.ToLower(m[0].Title()), "resolved") {
			return fmt.Errorf("the message has not been resolved and replied to: %+v", m)
		}
		return nil
	})
	for _, message := range r.Slack.Messages()[1:] {
		if message.Thread != posted.Timestamp {
			t.Errorf("a second message was posted: %s", message.Body())
		}
	}
}

// A summary of many windows, each with many long keys, outgrows a Kafka record.
func pieces(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Source = "lateness: 0s"
	r.Start(1)[0].Stop() // so that the next replica finds it all waiting
	var lines []string
	began := time.Now().Add(-time.Minute)
	for second := range 20 {
		at := began.Add(time.Duration(second) * time.Second).UnixMilli()
		for n := range 200 {
			lines = append(lines, fmt.Sprintf(`{"ts":%d,"key":"%d:%s"}`, at, n, strings.Repeat("k", 1000)))
		}
		lines = append(lines, slices.Repeat([]string{fmt.Sprintf(`{"ts":%d,%s,"count":100}`, at, hot)}, 40)...)
	}
	r.Send(r.Access, lines...)
	summaries := r.Follow("summaries")
	replica := r.Start(1)[0]
	in := r.Incidents().AwaitState(alert.Firing)
	if in.Key != hotKey || in.Rate.Low != 4000 || in.StartedAt.Unix() != began.Unix() {
		t.Errorf("the incident is %+v", in)
	}
	r.Eventually(func() error {
		if !slices.ContainsFunc(summaries(), func(record *kgo.Record) bool { return len(record.Headers) > 0 }) {
			return fmt.Errorf("none of %d summaries is in pieces", len(summaries()))
		}
		return nil
	})
	if unreadable := replica.Metric(unreadableTotal); unreadable > 0 {
		t.Errorf("%v records were unreadable", unreadable)
	}
}
