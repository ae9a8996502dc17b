package web

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

var readPaths = []string{
	"/", "/metrics", "/incidents", "/incidents/10", "/api/v1/incidents", "/api/v1/incidents/10", "/api/v1/top",
	"/api/v1/keys?source=shop&key=a", "/api/v1/silences", "/api/v1/policy",
}

func TestClientTokensAloneCloseEveryOtherPath(t *testing.T) {
	requests := []string{"POST /api/v1/silences", "DELETE /api/v1/silences/1", "POST /api/v1/incidents/10/ack"}
	for _, path := range readPaths {
		requests = append(requests, "GET "+path)
	}
	for _, onLoopback := range []bool{true, false} {
		o := takingRecords(t, "http: {client_tokens: [a-token-for-clients]}", nil)
		o.onLoopback = onLoopback
		for _, request := range requests {
			for _, token := range []string{"", "a-token-for-clients"} {
				if got := call(routes(o), request, "Authorization: Bearer "+token).Code; got != 401 {
					t.Errorf("%s with the token %q: got %d", request, token, got)
				}
			}
		}
		expect(t, routes(o), exchange{"GET /api/v1/hotlist", "", 401, ""}, exchange{"GET /healthz", "", 200, ""}, exchange{"GET /readyz", "", 200, ""})
	}
}

func TestASiteThatPointsItsNameAtLoopbackReadsNothing(t *testing.T) {
	o := options(hotNow("votes:1", 900))
	o.onLoopback = true
	for _, path := range append(readPaths, "/api/v1/hotlist") {
		for host, want := range map[string]int{"other.example:9477": 403, "localhost:9477": 200, "127.0.0.1": 200, "[::1]:9477": 200} {
			if got := call(routes(o), "GET http://"+host+path).Code; got != want {
				t.Errorf("%s%s: got %d, want %d", host, path, got, want)
			}
		}
	}
}

func TestAClientTokenIsLimitedToItsSources(t *testing.T) {
	const shop, two, every = "a-token-for-the-shop", "a-token-for-two-sources", "a-token-for-every-source"
	var kept []string
	o := takingRecords(t, fmt.Sprintf("http: {client_tokens: [{token: %s, sources: shop}, {token: %s, sources: [cdn, cache]}, %s]}", shop, two, every), &kept)
	for _, source := range []string{"shop", "cdn"} {
		o.Board.Put(statustest.Hot(source, time.Unix(16, 0), time.Now(), source+":1", 900))
	}
	handler := routes(o)
	for _, route := range []string{"POST /api/v1/records", "POST /api/v1/hotlist/match", "GET /api/v1/hotlist"} {
		for token, allowed := range map[string]bool{shop: true, two: false, every: true} {
			got := send(handler, route+"?source=shop", `{"key":"`+token+`"}`, "Authorization: Bearer "+token)
			if allowed && got.Code >= 300 || !allowed && got.Code != 403 {
				t.Errorf("%s with %s: got %d %s", route, token, got.Code, got.Body)
			}
		}
		if got := call(handler, route+"?source=shpo", "Authorization: Bearer "+shop); got.Code != 403 || strings.Contains(got.Body.String(), "cdn") {
			t.Errorf("%s of an unknown source: got %d %s", route, got.Code, got.Body)
		}
	}
	if len(kept) != 2 || kept[0] == two || kept[1] == two {
		t.Errorf("it kept %q", kept)
	}
	for token, want := range map[string]string{shop: "[{shop:1}] []", two: "[{cdn:1}] [cache]", every: "[{cdn:1} {shop:1}] [cache both]"} {
		var list struct {
			Keys  []struct{ Key string }
			Stale []string `json:"stale_sources"`
		}
		testkit.Must(t, json.Unmarshal(call(handler, "GET /api/v1/hotlist", "Authorization: Bearer "+token).Body.Bytes(), &list))
		if got := fmt.Sprint(list.Keys, list.Stale); got != want {
			t.Errorf("%s is given %s, want %s", token, got, want)
		}
	}

	// Under watch, a policy has only the watched source, which a request need not name.
	o.Policy.Get().Sources = o.Policy.Get().Sources[:1]
	for token, want := range map[string]int{shop: 204, two: 403} {
		if got := send(handler, "POST /api/v1/records", aRecord, "Authorization: Bearer "+token).Code; got != want {
			t.Errorf("%s with no source: got %d, want %d", token, got, want)
		}
	}
}

func TestPolicyRefusesAClientTokenWhoseLimitIsUnclear(t *testing.T) {
	for entry, want := range map[string]string{
		`{token: sixteen-characters}`:                    "http.client_tokens.0.sources: name",
		`{token: sixteen-characters, sources: []}`:       "http.client_tokens.0.sources: name",
		`{token: sixteen-characters, sources: [shpo]}`:   `http.client_tokens.0.sources.0: the policy has no source "shpo"`,
		`{sources: [shop]}`:                              "use at least 16",
		`null`:                                           "use at least 16",
		`{token: a-token-for-everything, sources: shop}`: "also one of http.tokens",
	} {
		_, err := policy.Parse("p.yaml", []byte("sources: [{name: shop}]\nhttp: {tokens: [a-token-for-everything], client_tokens: ["+entry+"]}"), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sixteen") {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}

func TestTheDemosOwnClientPostsBeyondLoopbackAndClosesNothing(t *testing.T) {
	o := takingRecords(t, "", new([]string))
	o.onLoopback, o.OwnClients = false, []policy.ClientToken{{Token: "the-demos-own-token", EverySource: true}}
	if got := send(routes(o), postRecords, aRecord, "Authorization: Bearer the-demos-own-token").Code; got != 204 {
		t.Errorf("its post got %d", got)
	}
	expect(t, routes(o), exchange{postRecords, aRecord, 401, ""}, exchange{"GET /", "", 200, ""})
}
