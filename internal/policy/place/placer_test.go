package place

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/policy"
)

var hashes = regexp.MustCompile(`~[0-9a-f]{20}`)

func sourceWith(t testing.TB, settings string) *policy.Source {
	t.Helper()
	p, err := policy.Parse("keyheat.yaml", []byte("sources: [{name: a, "+settings+"}]"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p.Sources[0]
}

func placerWith(t testing.TB, settings string) Placer {
	t.Helper()
	return NewPlacer(sourceWith(t, settings), []byte("secret"))
}

func placed(t *testing.T, settings, line string) *Request {
	t.Helper()
	parser, _ := ingest.NewParser(ingest.Config{})
	records, err := parser.Parse([]byte(line), nil)
	if err != nil {
		t.Fatal(err)
	}
	placer, request := placerWith(t, settings), new(Request)
	if allocs := testing.AllocsPerRun(3, func() { placer.Place(request, &records[0]); placer.Weigh(request) }); allocs > 0 {
		t.Errorf("%v allocations for %s", allocs, line)
	}
	return request
}

func TestTheQueryGoesBeforeRulesSlotsAndRedaction(t *testing.T) {
	const settings = `store: redis-cluster, ignore_query: true, keys: [{match: /flags, capacity: {requests: 9}}, {match: "/u/*", redact: true}]`
	if r := placed(t, settings, `{"key":"/flags?v={1}"}`); string(r.Key) != "/flags" || !r.Apart || int(r.Slot) != slots.Of(r.Key)+1 {
		t.Errorf("got %s, apart %v, in slot %d", r.Key, r.Apart, r.Slot-1)
	}
	if one, other := placed(t, settings, `{"key":"/u/jo?a"}`).Key, placed(t, settings, `{"key":"/u/jo?b"}`).Key; !slices.Equal(one, other) || !hashes.Match(one) {
		t.Errorf("got %s and %s, want one hash", one, other)
	}
	if r := placed(t, settings, `{"key":"?a"}`); string(r.Key) != "?a" {
		t.Errorf("a key that is all query became %q", r.Key)
	}
	change := correlate.Change{Keys: []string{"/flags?v=2"}}
	if shown, _ := placerWith(t, settings).Change(change); shown.Keys[0] != "/flags" || change.Keys[0] != "/flags?v=2" {
		t.Errorf("the change has %q for this source, and %q for others", shown.Keys, change.Keys)
	}
}

func TestARestRecordHasNoRuleAndNoSlot(t *testing.T) {
	r := placed(t, `store: redis-cluster, keys: [{match: "*", redact: true, capacity: {requests: 9}}]`, `{"rest":true,"count":50}`)
	if len(r.Key)+len(r.Partition) > 0 || r.Apart || r.Provenance != (Provenance{}) || r.Load[measure.Requests] != 50 {
		t.Errorf("got %+v", r)
	}
}

func TestDynamoDBUnitsAreOfTheRequestsThatReachedIt(t *testing.T) {
	for line, want := range map[string]uint64{
		`{"key":"a","count":10,"absorbed":7,"bytes":5000}`:                   3,
		`{"key":"a","count":10,"absorbed":7,"bytes":5000,"consistent":true}`: 3 * 2,
		`{"key":"a","total_cost_ms":4,"bytes":5000}`:                         0,
	} {
		if got := placed(t, "store: dynamodb", line).Load[measure.Reads]; got != want*dynamoDBUnit {
			t.Errorf("%s weighs %d half units, want %d units", line, got, want)
		}
	}
}

func TestCallersAreHiddenWhenAskedOrWhenTheyWouldGiveAwayAnotherName(t *testing.T) {
	const byRule = `keys: [{match: "limit:*", redact: true}]`
	for _, c := range []struct{ settings, key, tenant, want string }{
		{"redact_callers: true", "a", "acme", "a acme H"},
		{"redact_tenants: true", "a", "acme", "a H 192.0.2.1"},
		{"redact_tenants: true", "a", "192.0.2.1:4000", "a H H"},
		{byRule, "limit:192.0.2.1", "acme", "limit:H acme H"},
		{byRule, "limit:jo", "acme", "limit:H acme 192.0.2.1"},
	} {
		r := placed(t, c.settings, fmt.Sprintf(`{"key":%q,"tenant":%q,"caller":"192.0.2.1"}`, c.key, c.tenant))
		if got := hashes.ReplaceAllString(fmt.Sprintf("%s %s %s", r.Key, r.Tenant, r.Caller), "H"); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	if r := placed(t, "redact_tenants: true, redact_callers: true", `{"key":"a","tenant":"acme","caller":"cron"}`); slices.Equal(r.Tenant, r.Caller) {
		t.Error("the caller's hash has overwritten the tenant's")
	}
}

func TestARedactedKeysFamilyHasAStarForEachHash(t *testing.T) {
	for key, want := range map[string]string{"s:jo:feed": "s:*", "s:{jo}:cart": "s:{*}*", "ajofeed": "a*feed"} {
		r := placed(t, `keys: [{match: "s:*", redact: true}, {match: "a*feed", redact: true}]`, fmt.Sprintf(`{"key":%q}`, key))
		if got := string(family.Namer{}.Append(nil, r.Key)); got != want {
			t.Errorf("%s is redacted as %s, of the family %s; want %s", key, r.Key, got, want)
		}
	}
}
