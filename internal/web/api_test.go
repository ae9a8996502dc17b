package web

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func options(snapshots ...status.Snapshot) Options {
	o := Options{
		Listen: "127.0.0.1:0", Policy: policy.NewCurrent(policy.Default("shop")), Board: status.NewBoard(), Decisions: oncall.NewDecisions(), History: history.New(),
		Metrics: telemetry.New(), Log: slog.New(slog.DiscardHandler),
	}
	for _, s := range snapshots {
		o.Board.Put(s)
	}
	return o
}

// call serves a request such as "GET /", with headers such as "Accept: */*".
func call(handler http.Handler, request string, headers ...string) *httptest.ResponseRecorder {
	return send(handler, request, "", headers...)
}

func hotNow(key string, rate float64) status.Snapshot {
	return statustest.Hot("shop", time.Unix(16, 0), time.Now(), key, rate)
}

func TestAnswers(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o := options(hotNow("votes:1", 900), statustest.Calm("cdn", time.Now()))
		o.Ready = func() error { return errors.New("no broker answers") }
		o.Metrics.Records.WithLabelValues("shop").Add(7)
		for _, c := range []struct {
			request string
			code    int
			want    string
		}{
			{"GET /healthz", 200, "ok"},
			{"GET /readyz", 503, "not ready: no broker answers"},
			{"GET /", 200, "<code>votes:1</code>"},
			{"GET /metrics", 200, `keyheat_records_total{source="shop"} 7`},
			{"GET /metrics", 200, `keyheat_incident_firing{id="10"`},
			{"GET /api/v1/incidents", 200, `"incidents":[{"schema":1,"id":"10"`},
			{"GET /api/v1/incidents?source=cdn", 200, `"incidents":[]`},
			{"GET /api/v1/incidents?state=resolved", 200, `"incidents":[]`},
			{"GET /api/v1/incidents?state=open", 400, "use firing or resolved"},
			{"GET /api/v1/top?source=shop&by=writes", 200, `"keys":[{"key":"votes:1","partition":"p3","low":900,"high":920}`},
			{"GET /api/v1/top?source=cdn&by=", 200, `"by":"requests"`},
			{"GET /api/v1/top?source=cdn&by=throttles", 200, `"keys":[]`},
			{"GET /api/v1/top", 400, "choose one of shop, cdn"},
			{"GET /api/v1/top?source=shop&by=heat", 400, "use requests, reads"},
			{"GET /api/v1/top?source=shpo", 404, "only shop, cdn"},
			{"GET /api/v1/hotlist", 200, `"class":"counter","rule":{"match":"votes:*"`},
			{"GET /api/v1/hotlist?source=cdn", 200, `{"stale":false,"stale_sources":[],"started_at":"2000-01-01T00:00:00Z","keys":[]}`},
			{"POST /api/v1/changes", 404, "set changes.secret"},
			{"DELETE /api/v1/hotlist", 405, ""},
			{"GET /elsewhere", 404, ""},
		} {
			if got := call(routes(o), c.request); got.Code != c.code || !strings.Contains(got.Body.String(), c.want) {
				t.Errorf("%s: got %d %.500s, want %d with %s", c.request, got.Code, got.Body, c.code, c.want)
			}
		}
	})
}

func TestTimeErrorsAndGroups(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		handler := routes(options(statustest.Costly("shop", time.Unix(16, 0), time.Now()), statustest.Calm("cdn", time.Now())))
		for request, want := range map[string]string{
			"top?source=shop&by=time":             `"keys":[{"key":"board:7","partition":"p3","low":800,"high":800}`,
			"top?source=shop&by=errors&of=key":    `"by":"errors","total":3,"key_error":0,`,
			"top?source=shop&of=client":           `"of":"client","groups":[{"name":"web v41","rate":3512},{"name":"ranks v2","rate":8}]}`,
			"top?source=shop&of=family&by=errors": `"total":3,"of":"family","groups":[{"name":"item:*","rate":3}]}`,
			"top?source=shop&of=caller":           `"groups":[]}`,
			"top?source=shop&of=host":             "use key, family, tenant, client, caller, op",
			"top?source=cdn&by=time":              `"by":"time","distinct_keys":1800,"distinct_tenants":40,"keys":[]}`,
			"top?source=cdn&by=throttles":         `"by":"throttles","total":0,"key_error":0,`,
			"incidents":                           `"harm":{"signal":"latency","usual":0.3,"now":41,"share":0.12}`,
			"hotlist":                             `"rate":0.5,"text":"Limit it."},{"action":"local_cache","ttl_ms":2000,`,
		} {
			if got := call(handler, "GET /api/v1/"+request).Body.String(); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", request, got, want)
			}
		}
	})
}

func TestHotlistSaysWhoIsHurtAndListsOnlyKeys(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		s := statustest.Costly("shop", time.Unix(16, 0), time.Now())
		selfish, flood := s.Incidents[0], s.Incidents[0]
		selfish.Key, selfish.Family, selfish.Severity, selfish.Harm, selfish.Evidence.Hurts = "lock:1", "lock:*", alert.Notice, nil, alert.HurtsItself
		flood.Kind, flood.Key, flood.Caller = alert.MissFlood, "", "203.0.113.66"
		s.Incidents = append(s.Incidents, selfish, flood)
		got := hotKeys(t, routes(options(s)))
		if len(got) != 2 || got[0].Hurts != alert.HurtsOthers || got[1].Hurts != alert.HurtsItself || got[1].Family != "lock:*" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestEveryAnswerSaysWhenItIsStale(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		check := func(handler http.Handler, want string) {
			for _, path := range []string{"incidents", "top", "hotlist"} {
				if got := call(handler, "GET /api/v1/"+path).Body.String(); !strings.HasPrefix(got, `{"stale":`+want) {
					t.Errorf("%s: want stale to be %s in %s", path, want, got)
				}
			}
		}
		check(routes(options()), "true")
		handler := routes(options(statustest.Calm("shop", time.Now())))
		check(handler, "false")
		time.Sleep(statustest.Lifetime + time.Second)
		check(handler, "true")
	})
}

func hotKeys(t *testing.T, handler http.Handler) []hotKey {
	t.Helper()
	var list hotlist
	if err := json.Unmarshal(call(handler, "GET /api/v1/hotlist").Body.Bytes(), &list); err != nil {
		t.Fatal(err)
	}
	return list.Keys
}

func TestHotlistFollowerDownloadsRarelyAndItsEntryNeverLapses(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o := options()
		replicas := []http.Handler{routes(o), routes(o)}
		var etag string
		var held hotKey
		downloads := 0
		for i := range 120 {
			o.Board.Put(hotNow("votes:1", float64(900+i)))
			if got := call(replicas[i%2], "GET /api/v1/hotlist", "If-None-Match: "+etag); got.Code != http.StatusNotModified {
				etag, held = got.Header().Get("ETag"), hotKeys(t, replicas[0])[0]
				downloads++
			}
			if time.Sleep(time.Second); time.Until(held.ExpiresAt) < expiryStep {
				t.Fatalf("after %d s, the entry expires in %v", i, time.Until(held.ExpiresAt))
			}
		}
		if downloads > 5 {
			t.Errorf("%d downloads in two minutes", downloads)
		}
		if time.Sleep(time.Until(held.ExpiresAt) - time.Second); len(hotKeys(t, replicas[0])) != 1 {
			t.Error("with no detector, the entry went before its expiry")
		}
		if time.Sleep(time.Second); len(hotKeys(t, replicas[0])) != 0 {
			t.Error("the entry outlived its expiry")
		}
	})
}

func TestHotlistHasEachFiringKeyOnce(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		s := hotNow("\xff", 900)
		s.Incidents[0].Rule.Expired = true
		notice, resolved, keyless := s.Incidents[0], s.Incidents[0], s.Incidents[0]
		notice.Severity, resolved.Key, resolved.State, keyless.Key = alert.Notice, "cooled", alert.Resolved, ""
		s.Incidents = []alert.Incident{notice, s.Incidents[0], keyless, resolved}
		got := hotKeys(t, routes(options(s)))
		if len(got) != 1 || got[0].KeyBase64 != "/w==" || got[0].Severity != alert.Page || got[0].Class != "" {
			t.Errorf("got %+v", got)
		}
	})
}
