package place

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

const hidingUsers = `keys: [{match: "/users/*", redact: true}, {match: "cart:*", redact: true}]`

func TestARouteShowsNoMoreThanItsKey(t *testing.T) {
	for _, c := range []struct{ settings, key, route, want string }{
		{hidingUsers, "/items/7", "/items/{id}", "/items/{id}"},
		{hidingUsers, "/users/jane", "/users/{id}", "/users/{id}"},
		{hidingUsers, "/users/david", "/users/:id", "/users/:id"},
		{hidingUsers, "/users/jane", "/users/<string:user_name>", "/users/<string:user_name>"},
		{hidingUsers, "/users/jane", "users#show", "users#show"},
		{hidingUsers, "cart:jane", "cart:*", "cart:*"},

		{hidingUsers, "/users/jane", "/users/jane", "/users/H"},
		{hidingUsers, "/users/jane", "/users/bob", "/users/H"},
		{hidingUsers, "/items/7", "/users/jane", "/users/H"},
		{hidingUsers, "/users/jane/orders", "/users/{id}/orders", "/users/{H}H"},
		{hidingUsers, "cart:{jane}", "cart:{bob}", "cart:{H}"},
		{hidingUsers, "/users/jane", "GET /users/jane", "H"},
		{hidingUsers, "/users/jane", "/{JaneProfile}", "H"},
		{hidingUsers, "/users/7", "profile-7", "H"},
		{hidingUsers, "/users/%E5%BC%A0", "profile/张", "H"},

		{"", "/reports/7?token=hunter2", "/reports/{id}", "/reports/{id}"},
		{"", "/reports/7", "/reports/{id}?token=hunter2", "/reports/{id}?token=REDACTED"},
		{"", "/reports/7?token=abc", "/reports/:id?token=hunter2", "/reports/:id?token=REDACTED"},
		{"", "/reports/7?token=hunter2", "/reports/hunter2", "H"},
		{"", "sess:" + sessionID, "sess:" + sessionID, "sess:Zk3vQ9~a415fe4b1283"},
		{"", "sess:" + sessionID, "load-" + sessionID[:20], "H"},
		{"ignore_query: true", "/search?q=ann", "/search?q=ann", "/search"},
		{`keys: [{match: "*", redact: false}]`, "/a?token=abc", "/a?token=abc", "/a?token=abc"},
	} {
		r := placed(t, c.settings, fmt.Sprintf(`{"key":%q,"route":%q}`, c.key, c.route))
		if got := hashes.ReplaceAllString(string(r.Route), "H"); got != c.want || string(r.Key) != shownAs(t, c.settings, c.key) {
			t.Errorf("%s on %s is shown as %s on %s, want %s", c.key, c.route, r.Key, got, c.want)
		}
	}
}

func TestAnOperationDoesNotRepeatAHiddenKey(t *testing.T) {
	for _, c := range []struct{ key, op, want string }{
		{"/users/jane", "loadProfile", "loadProfile"},
		{"/users/jane", "load_jane", ""},
		{"/items/jane", "load_jane", "load_jane"},
		{"/users/jane/delete", "DELETE", "DELETE"},
	} {
		if r := placed(t, hidingUsers, fmt.Sprintf(`{"key":%q,"op":%q}`, c.key, c.op)); string(r.Op) != c.want {
			t.Errorf("%s on %s is shown as %q, want %q", c.op, c.key, r.Op, c.want)
		}
	}
}

func TestNoRouteRepeatsWhatItsKeyHides(t *testing.T) {
	const private = "zelda"
	placer := placerWith(t, hidingUsers)
	pieces := rapid.SampledFrom(strings.Fields(`/users/ cart: / : { } < > [ ] * ? & = # - id users token x ZELDA ` + private))
	property.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom([]string{"/users/%s", "/users/%s/orders", "cart:{%s}", "/a?token=%s", "https://%s:x@h/a", "keyheat:lease:{cart:%s}"}).Draw(t, "key")
		record := ingest.Record{Key: fmt.Appendf(nil, key, private), Route: []byte(strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "route"), ""))}
		var r Request
		placer.Place(&r, &record)
		if shown := string(r.Key) + " " + string(r.Route); len(r.Route) == 0 || strings.Contains(strings.ToLower(shown), private) {
			t.Fatalf("%s on %s is shown as %s", record.Key, record.Route, shown)
		}
	})
}

func TestHidingARouteAllocatesNothing(t *testing.T) {
	placer, r := placerWith(t, hidingUsers), new(Request)
	for _, route := range []string{"/users/{id}", "/users/jane", "of jane"} {
		record := &ingest.Record{Key: []byte("/users/jane"), Op: []byte("loadProfile"), Route: []byte(route)}
		if allocations := testing.AllocsPerRun(10, func() { placer.Place(r, record) }); allocations > 0 {
			t.Errorf("%s takes %v allocations", route, allocations)
		}
	}
}
