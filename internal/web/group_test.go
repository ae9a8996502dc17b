package web

import (
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestAPagesIncidentsAreShownAndAcknowledgedTogether(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		p := policytest.Parse(t, `
sources: [{name: edge, depends_on: [cache]}, {name: search}, {name: cache}]
notify: {pagerduty: {routing_key: shop, api_url: "http://pagerduty.invalid", routes: [{sources: search, routing_key: theirs}]}}`)
		o := options()
		o.Policy, o.onLoopback = policy.NewCurrent(p), true
		for i, source := range []string{"edge", "search", "cache"} {
			s := statustest.Hot(source, time.Now().Add(time.Duration(i-10)*time.Second), time.Now(), "k", 900)
			s.Incidents[0].ID, s.Incidents[0].Summary = "of-"+source, "Hot key k on "+source
			o.Board.Put(s)
		}
		handler := routes(o)
		page := call(handler, "GET /").Body.String()
		cache, edge, search := strings.Index(page, `id="incident-of-cache"`), strings.Index(page, `id="incident-of-edge" class="card page follows"`), strings.Index(page, `id="incident-of-search" class="card page"`)
		if cache < 0 || edge < cache || search < edge {
			t.Errorf("the cards of cache, edge and search are at %d, %d and %d", cache, edge, search)
		}
		expect(t, handler,
			exchange{"GET /incidents/of-edge", "", 200, `href="../incidents/of-cache"><b>Firing now, on a source that edge depends on:</b></a> Hot key <a class="name" href="../keys?source=cache&amp;key=k"><bdi>k</bdi></a> on cache`},
			exchange{"GET /api/v1/incidents?source=cache", "", 200, `"related":[{"id":"of-edge","source":"edge","relation":"effect"`},
			exchange{"POST /api/v1/incidents/of-edge/ack", `{"by":"rota"}`, 200, `"incident":"of-edge"`},
			exchange{"GET /api/v1/incidents/of-cache", "", 200, `"acknowledged":{"incident":"of-cache","with":"of-edge","by":"rota"`},
		)
		if body := call(handler, "GET /api/v1/incidents/of-search").Body.String(); strings.Contains(body, "acknowledged") {
			t.Errorf("another team's incident is acknowledged: %s", body)
		}
	})
}
