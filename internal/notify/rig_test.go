package notify_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// Virtual time begins at midnight on 2000-01-01.
const (
	sources  = "sources: [{name: carts}, {name: search}, {name: edge, depends_on: [api]}, {name: api, depends_on: [carts]}, {name: lab, mute_until: 2000-01-01T00:10:00Z}]\n"
	viaHook  = `{slack: {webhook_url: "${ops}"}}`
	viaBot   = `{slack: {token: "${TOKEN}", api_url: "${API}", channel: "#ops"}}`
	viaFeed  = `{webhook: {url: "http://receiver.invalid/hush", secret: sixteen-byte-key}}`
	viaRoute = `{slack: {token: "${TOKEN}", api_url: "${API}", channel: ops, routes: [
		{owners: [payments], webhook_url: "${payments}"}, {sources: search, channel: search}, {severity: notice, channel: quiet}]}}`
)

func parse(s *slacktest.Server, section string) (*policy.Policy, error) {
	return policy.Parse("policy.yaml", []byte(sources+"notify: "+strings.ReplaceAll(section, "\t", " ")), func(name string) (string, bool) {
		switch name {
		case "TOKEN":
			return slacktest.Token + "\n", true
		case "API":
			return strings.TrimSuffix(s.APIURL(), "/"), true
		}
		return s.WebhookURL(name), true
	})
}

// A rig drives one dispatcher as the Kafka side does, on virtual time.
type rig struct {
	*testing.T
	*notify.Dispatcher
	policy    *policy.Current
	decisions *oncall.Decisions
	slack     *slacktest.Server
	pager     *pagerdutytest.Server
	metrics   *telemetry.Metrics
	log       strings.Builder
	began     time.Time
	order     map[string]int // in which the incidents were first offered
	latest    map[string]alert.Incident

	feedStatus func(alert.Incident) int
	fed        []string
	other      func(*http.Request) int // answers for the hosts under other.invalid
}

func onVirtualTime(t *testing.T, section string, test func(*rig)) {
	t.Helper()
	virtualtime.Test(t, func(t *testing.T) {
		r := &rig{T: t, decisions: oncall.NewDecisions(), slack: slacktest.New(), pager: pagerdutytest.New(), metrics: telemetry.New(), began: time.Now()}
		r.order, r.latest = map[string]int{}, map[string]alert.Incident{}
		r.start(section)
		r.run(0)
		test(r)
		state, err := r.State()
		r.must(err)
		for _, secret := range []string{slacktest.Token, slacktest.WebhookSecret, pagerdutytest.RoutingKey, pagerdutytest.OtherKey, "hush", "sixteen-byte-key"} {
			if strings.Contains(r.log.String()+unzip(t, state), secret) {
				t.Errorf("the log or the state holds %q", secret)
			}
		}
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) start(section string) {
	p, err := parse(r.slack, section)
	r.must(err)
	r.policy = policy.NewCurrent(p)
	r.Dispatcher = notify.New(sink.InUse(p.Notify)[0], r.setup())
}

func (r *rig) setup() notify.Setup {
	return notify.Setup{Policy: r.policy, Decisions: r.decisions, Metrics: r.metrics, Log: slog.New(slog.NewTextHandler(&r.log, nil)), Transport: r}
}

// newOwner moves the state to a replica that has seen the same reloads.
func (r *rig) newOwner() {
	state, err := r.State()
	r.must(err)
	r.Dispatcher = notify.New(r.Name(), r.setup())
	r.must(r.Restore(state))
}

// handOver moves the state to a new owner, which has started with this policy.
func (r *rig) handOver(section string) {
	state, err := r.State()
	r.must(err)
	r.start(section)
	r.must(r.Restore(state))
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == "pagerduty.invalid" {
		return r.pager.RoundTrip(request)
	}
	if strings.HasSuffix(request.URL.Host, ".other.invalid") {
		return answered(r.other(request))
	}
	if request.URL.Host != "receiver.invalid" {
		return r.slack.RoundTrip(request)
	}
	var in alert.Incident
	r.must(json.NewDecoder(request.Body).Decode(&in))
	answer := httptest.NewRecorder()
	if r.feedStatus != nil {
		answer.WriteHeader(r.feedStatus(in))
	}
	if answer.Code == http.StatusOK {
		r.fed = append(r.fed, fmt.Sprintf("%s/%d %s", in.ID, in.Seq, in.State))
	}
	return answer.Result(), nil
}

func (r *rig) run(span time.Duration) {
	end := time.Now().Add(span)
	for turns := 0; ; turns++ {
		at, pending := r.Due(time.Now())
		if !pending || at.After(end) {
			time.Sleep(time.Until(end))
			return
		}
		if turns > 5000 {
			r.Fatal("the dispatcher spins")
		}
		time.Sleep(time.Until(at))
		r.DeliverNext(r.Context(), time.Now())
	}
}

type change func(*alert.Incident)

func resolved(in *alert.Incident)  { in.State, in.EndedAt = alert.Resolved, in.At }
func notice(in *alert.Incident)    { in.Severity = alert.Notice }
func backfill(in *alert.Incident)  { in.Backfill = true }
func partition(in *alert.Incident) { in.Kind, in.Key = alert.HotPartition, "" }
func deployed(in *alert.Incident) {
	in.Changes = []correlate.Suspect{{ID: "d1", Kind: "deploy", Title: "till v9", Link: correlate.Evidence}}
}
func from(source string) change   { return func(in *alert.Incident) { in.Source = source } }
func ruled(r alert.Rule) change   { return func(in *alert.Incident) { in.Rule = &r } }
func aged(d time.Duration) change { return func(in *alert.Incident) { in.At = in.At.Add(-d) } }

// update is about the key named id, and its rate is its seq.
func update(id string, seq int, changes ...change) alert.Incident {
	in := alert.Incident{
		Schema: alert.Schema, ID: id, Seq: seq, State: alert.Firing, Severity: alert.Page, Source: "carts", Kind: alert.HotKey,
		Key: id, Partition: "p7", Measure: "writes", Rate: alert.Rate{Low: float64(seq), High: new(float64(seq))},
		StartedAt: time.Now(), At: time.Now(),
	}
	for _, c := range changes {
		c(&in)
	}
	return in
}

// offer has each incident begin minutes before the last, so that none is related to another unless a change says so.
func (r *rig) offer(id string, seq int, changes ...change) {
	if _, known := r.order[id]; !known {
		r.order[id] = len(r.order)
	}
	apart := func(in *alert.Incident) { in.StartedAt = r.began.Add(-2 * time.Minute * time.Duration(r.order[id])) }
	in := update(id, seq, append([]change{apart}, changes...)...)
	r.latest[id] = in
	r.Offer(in, time.Now())
}

// expect runs for a day more, and then wants exactly these requests to have been made.
func (r *rig) expect(want ...string) {
	r.Helper()
	r.run(24 * time.Hour)
	var got []string
	for _, q := range r.slack.Requests() {
		verb := "post"
		switch {
		case q.Method == slacktest.Update:
			verb = "edit"
		case q.Broadcast:
			verb = "broadcast"
		case q.Thread != "":
			verb = "reply"
		}
		line := fmt.Sprintf("%v %s #%s %s", q.At.Sub(r.began), verb, q.Channel, q.Title())
		if q.Answer != slacktest.OK {
			line = fmt.Sprintf("%v %s #%s: %s", q.At.Sub(r.began), verb, q.Channel, q.Answer)
		}
		got = append(got, line)
	}
	r.same(got, want...)
}

func (r *rig) same(got []string, want ...string) {
	r.Helper()
	if g, w := strings.Join(got, "\n"), strings.Join(want, "\n"); g != w {
		r.Errorf("got\n%s\nwant\n%s", g, w)
	}
}

func (r *rig) titles() []string {
	var titles []string
	for _, m := range r.slack.Messages() {
		titles = append(titles, m.Title())
	}
	return titles
}

// metric reads a result of the deliveries counter, or "undelivered".
func (r *rig) metric(name string) float64 {
	families, err := r.metrics.Registry.Gather()
	r.must(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			switch family.GetName() {
			case "keyheat_undelivered_incidents":
				if name == "undelivered" {
					return m.GetGauge().GetValue()
				}
			case "keyheat_deliveries_total":
				if m.GetLabel()[0].GetValue() == name {
					return m.GetCounter().GetValue()
				}
			}
		}
	}
	r.Fatalf("no metric %q", name)
	return 0
}

func (r *rig) expectMetric(name string, want float64) {
	r.Helper()
	if got := r.metric(name); got != want {
		r.Errorf("%s is %v, want %v", name, got, want)
	}
}
