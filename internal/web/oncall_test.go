package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const aSilence = `{"source":"shop","key":"votes:*","for":"1h","reason":"poll night","by":"rota"}`

// send is call with a body, to localhost unless the request names a host.
func send(handler http.Handler, request, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	if strings.HasPrefix(target, "/") {
		target = "http://localhost:9477" + target
	}
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	handler.ServeHTTP(w, r)
	return w
}

type exchange struct {
	request, body string
	code          int
	want          string
}

func expect(t *testing.T, handler http.Handler, exchanges ...exchange) {
	t.Helper()
	for _, e := range exchanges {
		if got := send(handler, e.request, e.body); got.Code != e.code || !strings.Contains(got.Body.String(), e.want) {
			t.Errorf("%s: want %d and %s, got %d %.1500s", e.request, e.code, e.want, got.Code, got.Body)
		}
	}
}

// lastNight has an incident of votes:9 that ended 8 hours ago, and one of votes:1 that is firing.
func lastNight(t *testing.T) Options {
	o := options(hotNow("votes:1", 900))
	o.onLoopback = true
	o.Policy.Get().Sources[0].Keys = []policy.Rule{{Match: "votes:*", Owner: "polls"}}
	then := time.Now().Add(-8 * time.Hour)
	s := statustest.Hot("shop", then.Add(-time.Minute), then, "votes:9", 5000)
	in := s.Incidents[0]
	in.ID, in.Seq = "night", 1
	o.History.Incidents.Add(in, then)
	in.Seq, in.State, in.EndedAt = 2, alert.Resolved, then
	o.History.Incidents.Add(in, then)
	recorder := history.NewRecorder("shop", o.History.Loads)
	recorder.Add(&s, then)
	recorder.Add(new(o.Board.LatestOf("shop")), time.Now())
	records, err := recorder.Rest(time.Now())
	testkit.Must(t, err)
	for _, record := range records {
		testkit.Must(t, o.History.Loads.Put(record.Value, time.Now()))
	}
	return o
}

func TestLookingBack(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		expect(t, routes(lastNight(t)), []exchange{
			{"GET /api/v1/incidents/night", "", 200, `"updates":[{"schema":1,"id":"night","seq":1`},
			{"GET /api/v1/incidents/10", "", 200, `"key":"votes:1"`},
			{"GET /api/v1/incidents/nope", "", 404, "no incident"},
			{"GET /api/v1/incidents?since=9h", "", 200, `"id":"night"`},
			{"GET /api/v1/incidents?since=7h", "", 200, `"incidents":[]`},
			{"GET /api/v1/incidents?key=votes:*&source=shop", "", 200, `"id":"night"`},
			{"GET /api/v1/incidents?since=tuesday", "", 400, "since: want a time"},
			{"GET /api/v1/top?by=writes&at=1999-12-31T16:00:00Z", "", 200, `"keys":[{"key":"votes:9","partition":"p3","low":5000`},
			{"GET /api/v1/top?by=writes&at=1999-12-31T17:00:00+01:00", "", 200, `"from":"1999-12-31T15:59:00Z","to":"1999-12-31T16:00:00Z","partitions":[{"name":"p3"`},
			{"GET /api/v1/top?by=writes&at=0s", "", 200, `"keys":[{"key":"votes:1"`},
			{"GET /api/v1/top?at=3h", "", 404, "nothing is on record"},
			{"GET /api/v1/top?at=2031-01-01T00:00:00Z", "", 400, "has not yet come"},
			{"GET /api/v1/top?at=", "", 400, "give a time"},
			{"GET /api/v1/keys?key=votes:9&by=writes", "", 200, `"listed":[{"from":"1999-12-31T15:59:00Z","to":"1999-12-31T16:00:00Z","low":5000`},
			{"GET /api/v1/keys?key=votes:9", "", 200, `"incidents":[{"schema":1,"id":"night"`},
			{"GET /api/v1/keys?key=votes:9", "", 200, `"rule":{"match":"votes:*","owner":"polls"`},
			{"GET /api/v1/keys?key=cold", "", 200, `"listed":[],"otherwise_at_most":`},
			{"GET /api/v1/keys", "", 400, "name a key"},
			{"GET /incidents/night", "", 200, "at their highest from"},
			{"GET /incidents/night.md", "", 200, "# Post-mortem: Hot key votes:9 on shop"},
			{"GET /incidents/nope.md", "", 404, "Incident nope is not known"},
			{"GET /incidents/nope", "", 404, "Incident nope is not known"},
			{"GET /incidents?key=votes:9&source=&since=", "", 200, `href="./incidents/night"`},
			{"GET /?source=shpo", "", 404, "There is no source named shpo"},
		}...)
	})
}

func TestAnUnknownParameterIsNamedOnEveryNewRouteAndIgnoredOnPagesAndTheOld(t *testing.T) {
	handler := routes(lastNight(t))
	for _, request := range []string{
		"GET /api/v1/review?", "GET /api/v1/incidents/10?", "GET /api/v1/incidents?since=1h&", "GET /api/v1/top?at=8h&", "GET /api/v1/keys?key=a&",
		"GET /api/v1/silences?", "GET /api/v1/policy?", "POST /api/v1/silences?", "DELETE /api/v1/silences/a?", "POST /api/v1/incidents/10/ack?",
	} {
		expect(t, handler, exchange{request + "colour=red", "", 400, `unknown parameter \"colour\"`})
	}
	for _, request := range []string{"GET /", "GET /incidents", "GET /incidents/10", "GET /api/v1/incidents", "GET /api/v1/top", "GET /api/v1/hotlist"} {
		expect(t, handler, exchange{request + "?colour=red", "", 200, ""})
	}
	expect(t, handler, exchange{"GET /api/v1/keys?key=a&key=b", "", 400, "more than once"}, exchange{"GET /api/v1/keys?key=100%", "", 400, "percent-encode"})
}

func TestAcknowledgingAndSilencing(t *testing.T) {
	handler := routes(lastNight(t))
	var made alert.Silence
	testkit.Must(t, json.Unmarshal(send(handler, "POST /api/v1/silences", aSilence).Body.Bytes(), &made))
	expect(t, handler, []exchange{
		{"GET /api/v1/silences", "", 200, `"key":"votes:*","by":"rota","reason":"poll night"`},
		{"GET /api/v1/incidents", "", 200, `"silenced":{"id":"` + made.ID},
		{"GET /metrics", "", 200, `muted="true"`},
		{"GET /", "", 200, "Silenced by rota"},
		{"DELETE /api/v1/silences/" + made.ID + "?by=root", "", 200, `"expired_by":"root"`},
		{"GET /api/v1/silences", "", 200, `{"silences":[]}`},
		{"GET /api/v1/silences?state=expired", "", 200, made.ID},
		{"GET /metrics", "", 200, `muted="false"`},
		{"DELETE /api/v1/silences/nope", "", 404, "no silence"},
		{"POST /api/v1/silences", `{"for":"1h"}`, 400, "give a reason"},
		{"POST /api/v1/silences", `{"reason":"r"}`, 400, "for: want a length"},
		{"POST /api/v1/silences", `{"for":"1h","reason":"r","keys":"a"}`, 400, `unknown field \"keys\"`},
		{"POST /api/v1/silences", `{"for":"1h","reason":"r","key":""}`, 400, "leave it out"},
		{"POST /api/v1/silences", `{"for":60}`, 400, "for must be a string"},
		{"POST /api/v1/silences", aSilence + aSilence, 400, "one JSON object"},
		{"POST /api/v1/incidents/10/ack", "", 200, `"by":"someone at 192.0.2.1"`},
		{"POST /api/v1/incidents/10/ack", `{"by":"rota","reason":"<img src=x>"}`, 200, `"by":"rota"`},
		{"GET /incidents/10", "", 200, "&lt;img src=x&gt;"},
		{"POST /api/v1/incidents/night/ack", "", 409, "has resolved"},
		{"POST /api/v1/incidents/nope/ack", "", 404, "no incident"},
	}...)
}

func TestWhoMayWrite(t *testing.T) {
	const token, bearer = "the-token-00000001", "Authorization: Bearer the-token-00000001"
	for name, c := range map[string]struct {
		loopback, tokens bool
		host             string
		headers          []string
		want             int
	}{
		"on loopback":                {true, false, "127.0.0.1:9477", nil, 201},
		"on IPv6 loopback":           {true, false, "[::1]:9477", nil, 201},
		"its own page":               {true, false, "localhost", []string{"Origin: http://localhost"}, 201},
		"another port's page":        {true, false, "localhost", []string{"Sec-Fetch-Site: same-site"}, 403},
		"another site's page":        {true, false, "localhost", []string{"Origin: https://other.example"}, 403},
		"a name pointed at loopback": {true, false, "other.example", []string{"Sec-Fetch-Site: same-origin"}, 403},
		"elsewhere with no tokens":   {false, false, "localhost", nil, 403},
		"without the token":          {true, true, "localhost", nil, 401},
		"with the token":             {false, true, "keyheat.example", []string{bearer}, 201},
		"the token, by another site": {false, true, "keyheat.example", []string{bearer, "Sec-Fetch-Site: cross-site"}, 403},
	} {
		o := options(hotNow("votes:1", 900))
		o.onLoopback = c.loopback
		if c.tokens {
			o.Policy.Get().HTTP.Tokens = []string{token}
		}
		got := send(routes(o), "POST http://"+c.host+"/api/v1/silences", aSilence, c.headers...).Code
		acked := send(routes(o), "POST http://"+c.host+"/api/v1/incidents/10/ack", "", c.headers...).Code == 200
		held := len(o.Decisions.Silences(func(*alert.Silence) bool { return true })) > 0
		if got != c.want || held != (c.want == 201) || acked != held {
			t.Errorf("%s: got %d, want %d; silenced %v, acknowledged %v", name, got, c.want, held, acked)
		}
	}
}

func TestWhatHasNotBeenReadIsNotTakenForNothing(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o := options(hotNow("votes:1", 900))
		o.onLoopback, o.Loading = true, loading.NewStates()
		o.Loading.Decisions.Set(errors.New("missing ACL"))
		o.Store = func(context.Context, oncall.Entry) error { return errors.New("no broker") }
		o.Reload = func() policy.ReloadStatus {
			return policy.ReloadStatus{Hash: "abc", Error: "line 3: <b>", NeedsRestart: []string{"listen"}}
		}
		expect(t, routes(o), []exchange{
			{"GET /api/v1/incidents?since=1h", "", 503, "not yet read"},
			{"GET /api/v1/top?at=1h", "", 503, "not yet read"},
			{"GET /incidents/night", "", 503, "not yet read"},
			{"GET /api/v1/silences", "", 503, "missing ACL"},
			{"GET /", "", 200, "Silences and acknowledgements are not available: missing ACL"},
			{"GET /", "", 200, "policy abc stays in force. line 3: &lt;b&gt;"},
			{"GET /", "", 200, "need a restart: listen."},
			{"GET /api/v1/policy", "", 200, `"needs_restart":["listen"]`},
		}...)
		o.Loading.Decisions.Set(nil)
		expect(t, routes(o), exchange{"POST /api/v1/silences", aSilence, 503, "could not be stored: no broker"})
	})
}

func TestAKeyThatIsNotUTF8IsFoundAsItIsAndAsItIsSpelt(t *testing.T) {
	s := hotNow("any", 900)
	row := &s.Keys[measure.Writes][0]
	row.Key, row.KeyBase64 = phrase.SpellKey("bad\xff")
	for _, query := range []string{"key=bad%FF", "key=bad%5Cxff", "key_base64=" + url.QueryEscape(row.KeyBase64)} {
		expect(t, routes(options(s)), exchange{"GET /api/v1/keys?by=writes&" + query, "", 200, `"now":{"listed":true,"low":900`})
	}
}

func TestOnlyARefreshIsSparedTheBrowsersPrompt(t *testing.T) {
	o := options(hotNow("votes:1", 900))
	o.Policy.Get().HTTP.Tokens = []string{"the-token-00000001"}
	for _, c := range []struct{ request, with, want string }{
		{"GET /incidents/10", "keyheat", "Bearer"},
		{"POST /api/v1/incidents/10/ack", "keyheat", "Basic"},
		{"GET /incidents/10", "com.example.chat", "Basic"},
	} {
		if got := send(routes(o), c.request, "", "X-Requested-With: "+c.with).Header().Get("WWW-Authenticate"); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v is challenged with %q", c, got)
		}
	}
}
