package reading_test

import (
	"slices"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/summary/reading"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

type stream = judgetest.Stream

func TestRatesAreOfAllRequests(t *testing.T) {
	r := judgetest.New(t, "sample_rate: 0.1").Read(stream{Key: "item:*", Partition: "p0", Rate: 3000}, stream{Key: "k", Partition: "p1", Rate: 5, Count: 2})
	if all, one := r.Total.Rates[measure.Requests], r.Partition("p1").Rates[measure.Requests]; all != 30_100 || one != 100 {
		t.Errorf("the source has %v, and p1 %v", all, one)
	}
	judgetest.ExpectNear(t, "the rate by the sample", r.Now().Load(reading.WholeSource, reading.AnyRow, measure.Requests), 30_100)
	if absent := r.Partition("p9"); absent.Rates != (measure.Rates{}) || r.Known != 2 {
		t.Errorf("of %d partitions, an absent one has %v", r.Known, absent.Rates)
	}
}

func TestASpanCountsTheSecondsThatHadNoRecord(t *testing.T) {
	b := judgetest.New(t, "")
	b.Read(judgetest.Calm())
	b.Second += 2
	r := b.Read(judgetest.Calm())
	if span := r.Span(judgetest.At(0), r.End); span.Seconds != 4 || span.Load(reading.WholeSource, reading.AnyRow, measure.Requests) != 50 {
		t.Errorf("it has %d samples in %v s", len(span.Samples), span.Seconds)
	}
}

func TestAMissIsJudgedAtTheOrigin(t *testing.T) {
	r := judgetest.New(t, "").Read(stream{Key: "hit", Cache: ingest.CacheHit, Rate: 1}, stream{Key: "miss", Cache: ingest.CacheMiss, Rate: 1})
	for key, atOrigin := range map[string]bool{"hit": false, "miss": true} {
		if one := r.RowOf(key); one.JudgedIn(reading.Origin) != atOrigin || one.JudgedIn(one.Place) == atOrigin {
			t.Errorf("got %+v", one)
		}
	}
}

func TestTheNamesOfARequest(t *testing.T) {
	r := judgetest.New(t, "").Read(stream{Key: "cart:{eu}:42", Tenant: "acme", Op: "DELETE", Rate: 1}, stream{Key: "/users/ann", Route: "/users/{name}", Rate: 1})
	cart := r.RowOf("cart:{eu}:42")
	for field, want := range map[reading.Field]string{
		reading.Key: "key cart:{eu}:42", reading.Tenant: "tenant acme", reading.Op: "op DELETE", reading.Family: "family cart:{eu}:*",
		reading.ShortPrefix: "prefix cart:", reading.LongPrefix: "prefix cart:{eu}:", reading.Tag: "prefix {eu}",
		reading.TenantOnFamily: "tenant and family acme on cart:{eu}:*", reading.OpOnFamily: "op and family DELETE on cart:{eu}:*",
	} {
		s := cart.Subject(field)
		if got := s.Named().Field + " " + s.Named().Name; got != want || !s.Has(cart) || s.Has(r.RowOf("/users/ann")) {
			t.Errorf("got %q, want %q and only that request", got, want)
		}
	}
	if got := r.FamilyOf("/users/ann").Name(); got != "/users/{name}" {
		t.Errorf("a route gives the family %q", got)
	}
}

func TestIDsTellFieldsFromNames(t *testing.T) {
	ids := []reading.ID{
		0, reading.Everyone, reading.IDOf(reading.Key, "key"), reading.IDOf(reading.Tenant, "tenant"),
		reading.IDOf(reading.Key, "tenant"), reading.IDOf(reading.Tenant, "key"),
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(ids))); len(distinct) != len(ids) {
		t.Errorf("got %x", ids)
	}
}

// slugs has a new name in each request, between two fixed parts.
func slugs(before, after string, rate int) stream {
	var serial int
	return stream{Rate: rate, Alter: func(r *ingest.Record) { serial++; r.Key = []byte(before + judgetest.Slug(serial) + after) }}
}

func TestFamiliesAreLearntFromHowManyNamesAPositionHas(t *testing.T) {
	b := judgetest.New(t, "").Learn(2, slugs("/wiki/", "/edit", 100), slugs("/help/", "", 4), slugs("/", "/login", 100))
	for key, want := range map[string]string{"/wiki/otters/edit": "/wiki/*/edit", "/help/about": "", "/admin/login": ""} {
		var got string
		if family := b.Reading.FamilyOf(key); family.ID != 0 {
			got = family.Name()
		}
		if got != want {
			t.Errorf("the family of %s is %q, want %q", key, got, want)
		}
	}
}

func TestEndlessPositionsAreForgottenAndFamiliesKept(t *testing.T) {
	b := judgetest.New(t, "").Learn(1, slugs("/wiki/", "", 100))
	scanner := slugs("/", "/a/b/c/d", 400)
	for range 10 {
		if positions := len(b.Learn(1, scanner).Usual.Families.Names); positions > 4096 {
			t.Fatalf("it has %d positions", positions)
		}
	}
	if family := b.Reading.FamilyOf("/wiki/otters"); family.ID == 0 || family.Name() != "/wiki/*" {
		t.Error("it has forgotten the family")
	}
}

func TestAMetricHoldsForThreeOfItsIntervals(t *testing.T) {
	b := judgetest.New(t, "")
	for _, second := range []int{-5, 0} {
		b.Feed.Hold(series.Sample{UnixNano: judgetest.At(second), Partition: "db", Kind: series.CPU, Value: 0.9})
	}
	for second := range 20 {
		if known := b.Read(judgetest.Calm().At(1)).Partition("db").Feed.Known[series.CPU]; known != (second < 15) {
			t.Errorf("at %d s, known is %v", second, known)
		}
	}
}
