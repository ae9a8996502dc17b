package batch_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/logtest"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

var (
	now    = time.Date(2026, 5, 4, 9, 0, 0, 0, time.UTC)
	secret = []byte("a secret of some length")
)

const redacting = `store: redis-cluster, redact_tenants: true, redact_callers: true, keys: [
	{match: "user:1*", data: transactional, owner: a, reason: b, capacity: {requests: 5}}, {match: "user:*", redact: true}]`

func sourceOf(t *testing.T, settings string) *policy.Source {
	t.Helper()
	return logtest.PolicyOf(t, strings.ReplaceAll(settings, "\n\t", " ")).Sources[0]
}

func describe(message []byte) (parts []string, err error) {
	err = batch.Reader{
		Record: func(r *ingest.Record, p place.Placement) {
			parts = append(parts, fmt.Sprintf("%s on %s by %s: %d of %v ms over %v ms, write %v, slot %d, apart %v",
				r.Key, r.Partition, r.Client, r.Count, r.CostMS, r.SpanMS, r.Write, p.Slot, p.Apart))
		},
		Sample: func(s series.Sample) {
			parts = append(parts, fmt.Sprint(s.Partition, " ", s.Kind, s.Value, s.UnixNano))
		},
		Reject: func(why ingest.Reason, records uint64) { parts = append(parts, fmt.Sprint(records, " ", why)) },
	}.Read(message)
	return parts, err
}

func TestVersion1StillOpens(t *testing.T) {
	w := batch.NewWriter(place.NewPlacer(sourceOf(t, redacting), secret))
	w.Add(&ingest.Record{Key: []byte("user:17"), Partition: []byte("n1"), Client: []byte("cart"), Count: 3, CostMS: 1.5, SpanMS: 1200, Write: true}, batch.Where{})
	w.AddSample(series.Sample{UnixNano: 99, Partition: "n1", Kind: series.LockQueue, Value: 7.5})
	w.Reject(ingest.NoKey)
	got, err := describe(golden.Frozen(t, "batch-v1", w.Messages()[0]))
	shown := place.Key(sourceOf(t, redacting), secret, "user:17")
	want := []string{shown + " on n1 by cart: 3 of 1.5 ms over 1200 ms, write true, slot 4441, apart true", "n1 4 7.5 99", "1 no_key"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestOperationsAndRoutesFollowWhatVersion1Had(t *testing.T) {
	pack := func(records ...ingest.Record) []byte {
		w := batch.NewWriter(place.NewPlacer(sourceOf(t, ""), secret))
		for i := range records {
			w.Add(&records[i], batch.Where{})
		}
		return w.Messages()[0]
	}
	plain := ingest.Record{Key: []byte("/u/7"), Count: 3, Absorbed: 1, Remedy: "local_cache"}
	described := plain
	described.Op, described.Route = []byte("DELETE"), []byte("/u/{id}")

	var got []string
	err := batch.Reader{Record: func(r *ingest.Record, _ place.Placement) {
		got = append(got, fmt.Sprintf("%s %s on %s", r.Op, r.Key, r.Route))
	}}.Read(golden.Frozen(t, "batch-v1-described", pack(described, plain)))
	if want := []string{"DELETE /u/7 on /u/{id}", " /u/7 on "}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}

	// An earlier release reads the fields that it knows, and skips what follows them.
	recordIn := func(message []byte) []byte {
		body, err := stored.Format{Letter: 'B', Version: 1}.Open(message)
		if err != nil {
			t.Fatal(err)
		}
		return stored.NewReader(body).Sections()[0].Data
	}
	if with, without := recordIn(pack(described)), recordIn(pack(plain)); !bytes.HasPrefix(with, without) {
		t.Errorf("%q does not begin with %q", with, without)
	}
}

func TestABatchFoldsAsItsRecordsWouldAndHidesWhatIsRedacted(t *testing.T) {
	sources := []*policy.Source{sourceOf(t, redacting), sourceOf(t, "store: dynamodb, ignore_query: true")}
	property.Check(t, func(t *rapid.T) {
		source := rapid.SampledFrom(sources).Draw(t, "source")
		direct, batched := summary.NewFolder(source, time.Second, secret), summary.NewFolder(source, time.Second, secret)
		w := batch.NewWriter(place.NewPlacer(source, secret))
		for _, record := range rapid.SliceOfN(rapid.Custom(anyRecord), 1, 40).Draw(t, "records") {
			direct.Add(&record)
			w.Add(&record, batch.Where{})
		}
		for _, message := range w.Messages() {
			if source.Redacts() && bytes.Contains(message, []byte("private")) {
				t.Fatalf("a redacted name is in %q", message)
			}
			if err := batch.Into(batched, new(summary.Pace), now.UnixNano()).Read(message); err != nil {
				t.Fatal(err)
			}
		}
		if want, got := partsOf(direct), partsOf(batched); !reflect.DeepEqual(got, want) {
			t.Fatalf("the summaries differ:\n%v\n%v", got, want)
		}
	})
}

func partsOf(folder *summary.Folder) []flush.Part {
	f, _ := folder.Flush()
	return f.Parts
}

func anyRecord(t *rapid.T) ingest.Record {
	text := func(options ...string) []byte { return []byte(rapid.SampledFrom(options).Draw(t, "name")) }
	small := func() uint64 { return rapid.Uint64Range(0, 5000).Draw(t, "number") }
	flag := func() bool { return rapid.Bool().Draw(t, "flag") }
	return ingest.Record{
		Key: text("user:1private", "user:{private}", "item?a=1", "\xff"), Partition: text("", "p1"), Tenant: text("", "private"), Caller: text("", "private"),
		Op: text("", "GET", "HGETALL"), Route: text("", "/by/{id}", "user:private", "item?a={a}"),
		Client: text("", "cart"), Version: text("", "v2"), UnixNano: now.UnixNano() - int64(small())*1e6,
		Count: small(), Absorbed: small() / 4, Bytes: small(), LatencyMS: float64(small()) / 8, CostMS: float64(small()) / 8, SpanMS: float64(small()), Units: float64(small()) / 2,
		Has: ingest.Field(rapid.Uint16().Draw(t, "fields")) | ingest.FieldTime, Cache: ingest.Cache(small() % 3),
		Write: flag(), Throttled: flag(), Failed: flag(), Bypassed: flag(), Internal: flag(), Consistent: flag(), Transaction: flag(),
	}
}

func TestManyRecordsMakeSeveralMessagesThatKafkaTakes(t *testing.T) {
	w := batch.NewWriter(place.NewPlacer(sourceOf(t, ""), secret))
	const records = 200_000
	for i := range records {
		w.Add(&ingest.Record{Key: fmt.Append(nil, i), Count: 1}, batch.Where{})
	}
	var read int
	for _, message := range w.Messages() {
		err := batch.Reader{Record: func(r *ingest.Record, _ place.Placement) {
			if string(r.Key) == fmt.Sprint(read) {
				read++
			}
		}}.Read(message)
		if err != nil || len(message) > 900_000 {
			t.Fatalf("a message of %d bytes: %v", len(message), err)
		}
	}
	if read != records {
		t.Errorf("read %d records in order, want %d", read, records)
	}
}

func TestLaterFieldsAreSkippedAndDamageIsRefused(t *testing.T) {
	pack := func(version byte, sections ...stored.Section) []byte {
		out := stored.Writer{Data: stored.Format{Letter: 'B', Version: version}.Begin()}
		out.Sections(sections...)
		return stored.Finish(out.Data)
	}
	rejection := stored.Section{Tag: 2, Data: []byte("\x04late\x03and more")}
	if got, err := describe(pack(1, stored.Section{Tag: 99, Data: []byte("new")}, rejection)); err != nil || !slices.Equal(got, []string{"3 late"}) {
		t.Errorf("got %q and %v", got, err)
	}
	for want, message := range map[error][]byte{stored.ErrNewer: pack(2, rejection), stored.ErrCorrupt: pack(1, stored.Section{Data: []byte("\x09short")})} {
		if got, err := describe(message); !errors.Is(err, want) || got != nil {
			t.Errorf("got %q and %v, want %v", got, err, want)
		}
	}
}

func TestBadLinesAreCountedAndTheOthersKept(t *testing.T) {
	lines := "\ufeff{\"key\":\"a\",\"count\":4}\r\n\n{\"tenant\":\"private\"}\nprivate\n{\"key\":\"b\",\"ts\":\"2031-01-01T00:00:00Z\"}\n" +
		`{"key":"c","slot":7,"rule":1,"apart":true}`
	w := batch.NewWriter(place.NewPlacer(sourceOf(t, ""), secret))
	intake, err := w.AddLines([]byte(lines), nil, now, time.Minute)
	if err != nil || intake.Accepted != 2 || intake.Rejected != 3 || intake.Problem.Error() != "line 3 is rejected as no_key" {
		t.Errorf("got %+v and %v", intake, err)
	}
	got, _ := describe(w.Messages()[0])
	const plain = " on  by : %d of 0 ms over 0 ms, write false, slot 0, apart false"
	want := []string{"a" + fmt.Sprintf(plain, 4), "c" + fmt.Sprintf(plain, 1), "1 future", "1 malformed", "1 no_key"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatOnlyACollectorKnowsIsAddedAfterTheRulesAreTried(t *testing.T) {
	source := sourceOf(t, `keys: [{match: "user:*:email", redact: true}, {match: "stock", owner: sales}]`)
	w := batch.NewWriter(place.NewPlacer(source, secret))
	shown := func(key string, where batch.Where) string {
		return string(w.Shown(&ingest.Record{Key: []byte(key), Rest: where.Example != "", Count: 1}, where))
	}
	hidden := shown("user:alice:email", batch.Where{})
	for got, want := range map[string]string{
		shown("user:alice:email", batch.Where{Database: "3"}):             hidden + " (db 3)",
		shown("user:alice:", batch.Where{Example: "user:alice:email"}):    "",
		shown("user:", batch.Where{Example: "user:alice:email"}):          "user:",
		shown("{eu}", batch.Where{Example: "cart:{eu}:7", Database: "3"}): "{eu}",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if tag := shown("{alice}", batch.Where{Example: "user:{alice}:email"}); strings.Contains(tag+hidden, "alice") {
		t.Errorf("got %q and %q", tag, hidden)
	}

	w.Add(&ingest.Record{Key: []byte("stock"), Count: 1}, batch.Where{Database: "3"})
	note := flush.Note{Node: "n1", Details: []flush.Detail{{Name: []byte("\xff"), Value: &alert.Value{Type: "hash"}}}}
	w.AddNote(note)
	var owner string
	var notes []flush.Note
	err := batch.Reader{
		Record: func(r *ingest.Record, p place.Placement) {
			owner = source.ShownRule(policy.StoredKey{Name: string(r.Key), RuleMark: p.Rule}, now).Owner
		},
		Note: func(n flush.Note) { notes = append(notes, n) },
	}.Read(w.Messages()[0])
	if err != nil || owner != "sales" || !reflect.DeepEqual(notes, []flush.Note{note}) {
		t.Errorf("got the owner %q, %+v and %v", owner, notes, err)
	}
}
