package web

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// wantPage takes parts that the page must have, or with ! must lack.
func wantPage(t *testing.T, handler http.Handler, address string, code int, parts ...string) {
	t.Helper()
	got := call(handler, "GET "+address)
	_, body, _ := strings.Cut(got.Body.String(), "<body>")
	body, _, _ = strings.Cut(body, "<script")
	if got.Code != code || !strings.HasPrefix(got.Header().Get("Content-Type"), "text/html") {
		t.Errorf("%.200s: got %d %s, want a page with %d", address, got.Code, got.Header().Get("Content-Type"), code)
	}
	for _, part := range parts {
		if part, unwanted := strings.CutPrefix(part, "!"); strings.Contains(html.UnescapeString(body), part) == unwanted {
			t.Errorf("%.200s: want %q to be there: %t, in %.3000s", address, part, !unwanted, body)
		}
	}
}

func TestAPageAnswersWithAPage(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o := options(hotNow("votes:1", 900), statustest.Calm("cdn", time.Now()))
		handler := routes(o)
		for _, page := range []string{"/?", "/incidents?", "/incidents/10?", "/keys?key=votes:1&", "/groups?of=Partition&name=p3&", "/review?", "/search?q=item&"} {
			wantPage(t, handler, page+"source=+SHOP&utm_source=slack&utm_source=mail&since=1+hour", 200, `id="find"`)
			wantPage(t, handler, page+"source=shpo", 404, "There is no source named shpo", `source=cdn`)
			wantPage(t, handler, page+"source=50%", 400, "percent-encode")
		}
		wantPage(t, handler, "/incidents?since=1999-12-31", 200)
		wantPage(t, handler, "/incidents?since=soon&key=a", 400, "want a time such as", `name="since" value="soon"`, `name="key" value="a"`)
		wantPage(t, handler, "/review?since=2999-01-01", 400, "has not yet come")
		wantPage(t, handler, "/groups?source=shop&of=host&name=a", 400, "use family, tenant")
		wantPage(t, handler, "/keys?source=shop&key=a&by=heat", 400, "use requests, reads")
		wantPage(t, handler, "/keys?source=shop&id=0", 404, "no longer on record")
		wantPage(t, handler, "/no/such/page", 404, "There is no such page", `action="../../search"`)

		for from, to := range map[string]string{
			"/incidents/?since=1h": "../incidents?since=1h", "/incidents/10/": "../../incidents/10", "/Review": "./review", "/api/v1/top/": "../../../api/v1/top",
			"/keys": "./search?q=", "/keys?key=votes:1": "./search?q=votes%3A1", "/groups?source=shop&name=p3": "./search?q=p3",
			"/search?q=+VOTES:1": "./keys?source=shop&key=votes%3A1", "/search?q=incident+10": "./incidents/10",
		} {
			if got := call(handler, "GET "+from); got.Code != http.StatusFound || got.Header().Get("Location") != to {
				t.Errorf("%s: got %d to %q, want %s", from, got.Code, got.Header().Get("Location"), to)
			}
		}
		for request, code := range map[string]int{"GET /api/v1/review?utm_source=slack": 400, "GET /api/v1/records": 405, "GET /api/v1/nothing": 404, "POST /keys": 405} {
			if got := call(handler, request); got.Code != code || strings.Contains(got.Body.String(), "<html") {
				t.Errorf("%s: got %d %.100s", request, got.Code, got.Body)
			}
		}

		o.Loading = loading.NewStates()
		wantPage(t, routes(o), "/review", 503, "has not yet read them", "Try again")
		wantPage(t, routes(o), "/keys?source=shop&key=votes:1", 200, "The history is not available", "900–920")
		if got := call(routes(o), "GET /incidents", "X-Requested-With: keyheat"); got.Code != 503 || strings.Contains(got.Body.String(), `id="view"`) {
			t.Errorf("a refresh got %d, or a view to show in place of its own", got.Code)
		}
	})
}

func TestThePageThatAsksForATokenTellsNothing(t *testing.T) {
	o := options(hotNow("votes:1", 900))
	o.Version, o.Policy.Get().HTTP.Tokens = "v9.9.9", []string{"the-only-token-0001"}
	for _, address := range []string{"/", "/keys?source=nowhere&key=a", "/review", "/search?q=votes", "/no/such/page"} {
		wantPage(t, routes(o), address, 401, "This page needs a token", "!shop", "!votes:1", "!v9.9.9")
	}
}

func TestEveryKeysLinkLeadsToItsOwnPage(t *testing.T) {
	link := regexp.MustCompile(`href="\./(keys\?[^"]*)"`)
	for _, key := range append(statustest.AwkwardKeys(), "a&b=c#d;e+f %20", " padded ", strings.Repeat("é", ingest.MaxKeyBytes/2)) {
		o := options(hotNow(key, 777))
		found := link.FindStringSubmatch(call(routes(o), "GET /groups?source=shop&of=partition&name=p3&by=writes").Body.String())
		if found == nil || len(found[1]) > maxHeaderBytes/8 {
			t.Fatalf("%.40q has no link, or one that is too long", key)
		}
		wantPage(t, routes(o), "/"+html.UnescapeString(found[1]), 200, "777–797", `href="./incidents/10"`, "!No key of just this name")
	}
}

func TestARedactedKeysPageIsFoundByItsRealNameAndDoesNotShowIt(t *testing.T) {
	p := policytest.Parse(t, `{redact_secret: a-secret-for-this-test, sources: [{name: shop, keys: [
		{match: "user:alice", owner: support, capacity: {requests: 1800}}, {match: "user:*", redact: true, owner: accounts}]}]}`)
	hidden := place.Key(p.Sources[0], p.Secret(), "user:alice")
	o := options(hotNow(hidden, 900))
	o.Policy.Set(p)
	wantPage(t, routes(o), "/keys?key=user:alice", 200, "Key "+hidden, "support", "50%", "!alice")
	wantPage(t, routes(o), "/keys?key="+hidden, 200, "accounts", "This name is redacted", "!alice")
	wantPage(t, routes(o), "/review", 200, "!alice")
	wantPage(t, routes(o), "/keys?key=user:alice&since=soon", 400, hidden, "!alice")
	wantPage(t, routes(o), "/incidents?key=user:alice", 200, hidden, "!alice")
	wantPage(t, routes(o), "/keys?key=user:alice&source=shpo", 404, "source=shop", "!alice")
	wantPage(t, routes(o), "/search?q=user:nobody", 200, "Nothing on record matches", "keys?source=shop", "!user:nobody", "!user%3Anobody")
}

func TestGroupsPages(t *testing.T) {
	s := statustest.Costly("shop", time.Unix(16, 0), time.Now())
	o := options(s)
	past := s.Incidents[0]
	past.ID, past.State, past.Key, past.Prefix, past.Client, past.Version = "old", alert.Resolved, "", "item:", "web", ""
	o.History.Incidents.Add(past, time.Now())
	handler := routes(o)
	wantPage(t, handler, "/groups?of=client&name=ranks+v2", 200, "Client ranks v2", "<b>800</b>", "incidents/10", "!incidents/old", `!id="rule"`)
	wantPage(t, handler, "/groups?of=client&name=web", 200, "<b>3,512</b>", "incidents/old", "!incidents/10")
	wantPage(t, handler, "/groups?of=family&name=board:*&by="+measure.Time.String(), 200, "key=board%3A7", "!key=item", "incidents/10")
	wantPage(t, handler, "/groups?of=family&name=item:1*", 200, "Its load is not known", "key=item%3A1")
	wantPage(t, handler, "/groups?of=partition&name=p3", 200, "p99 latency", "190 ms")
	wantPage(t, handler, "/groups?of=prefix&name=item:", 200, "only while it looks for a culprit", "incidents/old", "key=item%3A7")
	wantPage(t, handler, "/keys?key=board:7", 200, "of=family&name=board", "of=partition&name=p3", "estimated work")
	wantPage(t, handler, "/keys?key=Board:7", 200, "No key of just this name", "search?q=Board%3A7")
}
