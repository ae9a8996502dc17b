package summary_test

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit/golden"
)

var flushFormat = stored.Format{Letter: 'S', Version: 2}

func sampleFlush(t testing.TB) (*flush.Flush, []byte) {
	f := newFolder(t, `keys: [{match: flags, capacity: {requests: 5}}]`)
	fold(t, f,
		`{"key":"likes:1","op":"write","partition":"p3","tenant":"acme","client":"cart","version":"v42","bytes":180,"latency_ms":2.4,"throttled":true,"count":40}`,
		`{"key":"home","partition":"p1","cache":"miss"}`, `{"key":"home","partition":"p1","cache":"hit"}`, `{"key":"flags"}`)
	f.Reject(ingest.NoKey, 3)
	f.AddSample(series.Sample{UnixNano: noon, Partition: "p3", Series: 7, Kind: series.Throttles, Value: 410.5, Counter: true})
	f.AddChange(correlate.Change{At: time.Unix(0, noon).UTC(), ID: "d-981", Kind: "deploy", Title: "cart v42", Keys: []string{"likes:*"}})
	sent, _ := f.Flush()
	sent.Wall, sent.Topics = noon+1e9, []flush.Topic{{Name: "access", Partitions: 12}}
	sent.Progress = []flush.Progress{{Topic: "access", Number: 11, Offset: 900, Time: noon, CaughtUp: true}, {Topic: "access", Idle: true}}
	return sent, encoded(t, sent)
}

func encoded(t testing.TB, sent *flush.Flush) []byte {
	t.Helper()
	record, err := sent.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// opened returns a stored flush without its parts, and those merged.
func opened(t testing.TB, record []byte) (*flush.Flush, *summary.Window) {
	t.Helper()
	sent, err := flush.Decode(record)
	if err != nil {
		t.Fatal(err)
	}
	w := merged(t, sent.Parts)
	sent.Parts = nil
	return sent, w
}

// version1 returns a fixture that this release cannot write again.
func version1(t testing.TB, name string) []byte {
	t.Helper()
	record, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func TestVersion1OpensWhole(t *testing.T) {
	want, _ := sampleFlush(t)
	want.Parts = nil
	got, w := opened(t, version1(t, "flush-v1.bin"))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	load := measure.Load{40, 0, 40, 7200, 0, 40}
	if key := keyNamed(t, w, "likes:1"); key != (summary.Key{Name: "likes:1", Low: load, High: load, Partition: "p3", OnOwner: 1, Slot: -1}) {
		t.Errorf("got %+v", key)
	}
	if p := w.Partitions()[0]; p.Name != "p3" || p.Load != load || p.Latency.Quantile(0.99) != 2.25 || w.Has()&ingest.FieldCache == 0 {
		t.Errorf("got %+v", p)
	}
	rows := rowsOf(w)
	likes := requestsWhere(rows, func(r summary.Row) bool {
		sender := r.Tenant == "acme" && r.Client == "cart" && r.Version == "v42"
		return sender && r.Key == "likes:1" && r.Partition == "p3" && r.Is(summary.Write) && r.Is(summary.Throttled)
	})
	apart := requestsWhere(rows, func(r summary.Row) bool { return r.Is(summary.Apart) })
	if likes != 40 || apart != 1 || requestsWhere(rows, anyRow) != 43 || w.Total().Origin.Requests != 1 {
		t.Errorf("got %+v, and %+v at the origin", rows, w.Total().Origin)
	}
	if keys, tenants, missed := w.Distinct(); keys != 3 || tenants != 1 || missed != 1 || keyNamed(t, w, "home").Hits != 1 || !keyNamed(t, w, "flags").Apart {
		t.Errorf("%d keys, %d tenants and %d missed, in %+v", keys, tenants, missed, w.Keys())
	}
}

// The fixture has 1,000 requests. 300 are for likes:1 on p0 from acme, and 225 of
// those from v2. 200 are for keys under events:2026-03-01: on p1 from megamart.
// The others come from the tenant "small", 50 to each of ten partitions.
func TestVersion1SharesAreInTheRows(t *testing.T) {
	_, w := opened(t, version1(t, "flush-v1-shares.bin"))
	rows := rowsOf(w)
	for name, c := range map[string]struct {
		matches func(summary.Row) bool
		want    float64
	}{
		"the source":                 {anyRow, 1000},
		"the key":                    {func(r summary.Row) bool { return r.Key == "likes:1" && r.Tenant == "acme" }, 300},
		"the key's new version":      {func(r summary.Row) bool { return r.Key == "likes:1" && r.Version == "v2" }, 225},
		"the key's tenant, in all":   {func(r summary.Row) bool { return r.Tenant == "acme" }, 300},
		"the new version, in all":    {func(r summary.Row) bool { return r.Version == "v2" }, 225},
		"the partition":              {func(r summary.Row) bool { return r.Partition == "p1" }, 250},
		"the partition's tenant":     {func(r summary.Row) bool { return r.Partition == "p1" && r.Tenant == "megamart" }, 200},
		"that tenant, in all":        {func(r summary.Row) bool { return r.Tenant == "megamart" }, 200},
		"the partition's prefix":     {func(r summary.Row) bool { return strings.HasPrefix(r.Key, "events:2026-03-01:") }, 200},
		"the tenant of all the rest": {func(r summary.Row) bool { return r.Tenant == "small" }, 500},
	} {
		// Version 1 describes a key or a partition only once it stands out, so it misses a few requests.
		if got := requestsWhere(rows, c.matches); math.Abs(got-c.want) > 10 {
			t.Errorf("%s has %.1f requests, want %v", name, got, c.want)
		}
	}
}

func TestAVersion1PartCanBeSentOnInVersion2(t *testing.T) {
	old := version1(t, "flush-v1.bin")
	sent, err := flush.Decode(old)
	if err != nil {
		t.Fatal(err)
	}
	_, want := opened(t, old)
	_, got := opened(t, encoded(t, sent))
	if !slices.Equal(got.Keys(), want.Keys()) || !slices.Equal(rowsOf(got), rowsOf(want)) {
		t.Errorf("got %+v, want %+v", rowsOf(got), rowsOf(want))
	}
}

func TestVersion2OpensWhole(t *testing.T) {
	f := newFolder(t, "store: redis-cluster")
	fold(t, f,
		`{"key":"{0}","op":"write","partition":"p3","tenant":"acme","client":"cart","version":"v42","caller":"10.0.0.1",`+
			`"bytes":180,"latency_ms":2.4,"cost_ms":0.5,"cache":"miss","failed":true,"count":40,"span_ms":1000}`,
		`{"key":"query","partition":"p1","total_cost_ms":75}`, `{"rest":true,"partition":"p1","count":9}`)
	folded, _ := f.Flush()
	want, _ := sampleFlush(t)
	want.Parts, want.Span = folded.Parts, folded.Span

	got, w := opened(t, golden.Frozen(t, "flush-v2.bin", encoded(t, want)))
	want.Parts = nil
	if !reflect.DeepEqual(got, want) || got.Span != time.Second {
		t.Errorf("got %+v, want %+v", got, want)
	}
	load := measure.Load{40, 0, 40, 7200, 40, 0, 20_000, 40}
	if key := keyNamed(t, w, "{0}"); key != (summary.Key{Name: "{0}", Low: load, High: load, Partition: "p3", OnOwner: 1, Slot: 13907}) {
		t.Errorf("got %+v", key)
	}
	p := w.Partitions()[0]
	_, filled := w.Fills()
	if p.Load != load || p.Origin.Requests != 40 || p.Origin.Errors != 40 || p.Origin.Latency.Quantile(0.5) != 2.25 || filled != 1 {
		t.Errorf("got %+v, %+v and %d filled", p, p.Origin, filled)
	}
	// The flags are numbers here, since it is their values that are stored.
	wantRows := []summary.Row{
		{Key: "{0}", Partition: "p3", Tenant: "acme", Client: "cart", Version: "v42", Caller: "10.0.0.1", Facts: summary.Facts{
			At: noon - 1e9 + 1, Weight: 40, Count: 40, LatencyMS: 2.4, CostMS: 0.5, Bytes: 180, Provenance: place.Provenance{Slot: 13908}, Flags: 0xe47,
		}},
		{Key: "query", Partition: "p1", Facts: summary.Facts{
			At: noon + 1, Weight: 1, Count: 1, CostMS: 75, Provenance: place.Provenance{Slot: uint16(slots.Of([]byte("query")) + 1)}, Flags: 0x808,
		}},
		{Partition: "p1", Facts: summary.Facts{At: noon + 2, Weight: 9, Count: 9, Flags: 0x2000}},
	}
	if rows := rowsOf(w); !slices.Equal(rows, wantRows) {
		t.Errorf("got %+v, want %+v", rows, wantRows)
	}
}

// withSections replaces the sections that end some data, which take so many bytes.
func withSections(data []byte, length int, sections ...stored.Section) []byte {
	out := stored.Writer{Data: slices.Clone(data[:len(data)-length])}
	out.Sections(sections...)
	return out.Data
}

func TestUnknownSectionsAreSkippedAndKnownOnesChecked(t *testing.T) {
	sent, record := sampleFlush(t)
	unknown := stored.Section{Tag: 99, Data: []byte("from a later release")}
	_, want := opened(t, record)
	descriptions := stored.Section{Tag: 2, Data: []byte("\x05write\x00" + strings.Repeat("\x00\x00", 3))}
	const countTagAndLength = 3
	sent.Parts[0].Data = withSections(sent.Parts[0].Data, countTagAndLength+len(descriptions.Data), unknown, descriptions)
	ending := func(sections ...stored.Section) []byte {
		const checksumBytes, noSpanBytes = 4, 4
		return stored.Finish(withSections(encoded(t, sent), checksumBytes+noSpanBytes, sections...))
	}

	got, w := opened(t, ending(unknown, stored.Section{Tag: 1, Data: []byte{7}}, unknown))
	if got.Span != 7 || !slices.Equal(rowsOf(w), rowsOf(want)) {
		t.Errorf("got a span of %v, and %+v", got.Span, rowsOf(w))
	}
	for _, span := range [][]byte{nil, {0x80}, binary.AppendUvarint(nil, math.MaxUint64)} {
		if _, err := flush.Decode(ending(stored.Section{Tag: 1, Data: span})); !errors.Is(err, stored.ErrCorrupt) {
			t.Errorf("a span of %x gives %v", span, err)
		}
	}
}

// partsOfEachVersion returns one small part of each.
func partsOfEachVersion(t testing.TB) []flush.Part {
	t.Helper()
	old, err := flush.Decode(version1(t, "flush-v1.bin"))
	if err != nil {
		t.Fatal(err)
	}
	sent, _ := sampleFlush(t)
	return []flush.Part{old.Parts[0], sent.Parts[0]}
}

func TestACutPartIsCorruptAndLeavesTheWindowEmpty(t *testing.T) {
	w := summary.NewWindow()
	for _, whole := range partsOfEachVersion(t) {
		for i := range whole.Data {
			err := w.Decode(flush.Part{Data: whole.Data[:i], Version1: whole.Version1})
			if !errors.Is(err, stored.ErrCorrupt) || len(w.Keys())+len(w.Partitions())+len(rowsOf(w)) > 0 {
				t.Fatalf("a part cut at byte %d gives %v, and %+v", i, err, w.Keys())
			}
		}
	}
}

func TestAPartWithAnyByteChangedIsCorruptOrUsable(t *testing.T) {
	sound := partsOfEachVersion(t)
	for _, whole := range sound {
		for i := range whole.Data {
			for _, flip := range []byte{0x01, 0xff} {
				part := flush.Part{Data: slices.Clone(whole.Data), Version1: whole.Version1}
				part.Data[i] ^= flip
				checkCorruptOrUsable(t, part, sound)
			}
		}
	}
}

func checkCorruptOrUsable(t *testing.T, part flush.Part, sound []flush.Part) {
	t.Helper()
	w := summary.NewWindow()
	if err := w.Decode(part); err != nil {
		if !errors.Is(err, stored.ErrCorrupt) {
			t.Fatalf("an error of another kind: %v", err)
		}
		return
	}
	w.Merge(merged(t, append(slices.Clone(sound), part)))
	w.Keys()
	w.Distinct()
	w.Fills()
	w.Total()
	for _, row := range w.Sample(2) {
		if row.Weight <= 0 || math.IsNaN(row.Weight) {
			t.Fatalf("got %+v", row)
		}
	}
	if err := summary.NewWindow().Decode(w.Seal(0)); err != nil {
		t.Fatalf("it does not survive a second encoding: %v", err)
	}
}

func TestDamageAndNewerVersionsAreToldApart(t *testing.T) {
	_, record := sampleFlush(t)
	for i := range record {
		flipped := slices.Clone(record)
		flipped[i] ^= 4
		for _, damaged := range [][]byte{flipped, record[:i]} {
			if _, err := flush.Decode(damaged); !errors.Is(err, stored.ErrCorrupt) {
				t.Fatalf("damage at byte %d gives %v", i, err)
			}
		}
	}
	newer := flushFormat
	newer.Version++
	if _, err := flush.Decode(stored.Finish(newer.Begin())); !errors.Is(err, stored.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecodeFlush(f *testing.F) {
	_, record := sampleFlush(f)
	for _, seed := range [][]byte{record, version1(f, "flush-v1.bin")} {
		body, _ := flushFormat.Open(seed)
		f.Add(body, stored.VersionOf(seed))
		f.Add(body[:len(body)/2], stored.VersionOf(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte, version byte) {
		format := stored.Format{Letter: flushFormat.Letter, Version: version}
		sent, err := flush.Decode(stored.Finish(append(format.Begin(), body...)))
		if err != nil {
			return
		}
		again, err := sent.Encode()
		if err == nil {
			_, err = flush.Decode(again)
		}
		if err != nil {
			t.Fatalf("it does not survive a second encoding: %v", err)
		}
	})
}

func FuzzDecodeWindow(f *testing.F) {
	sound := partsOfEachVersion(f)
	for _, part := range sound {
		f.Add(part.Data, part.Version1)
		f.Add(part.Data, !part.Version1)
	}
	f.Fuzz(func(t *testing.T, data []byte, isVersion1 bool) {
		checkCorruptOrUsable(t, flush.Part{Data: data, Version1: isVersion1}, sound)
	})
}

func TestACollectorsNotesAndLaterSamplesAreInSections(t *testing.T) {
	want, plain := sampleFlush(t)
	want.Samples = append(want.Samples, series.Sample{UnixNano: noon, Partition: "p1", Kind: series.HeldUp, Value: 7})
	want.Notes = []flush.Note{{Node: "p1", At: noon, Problem: "refused", BlindSpots: []string{"its CPU"}, Details: []flush.Detail{{Name: []byte("k")}}}}
	record := golden.Frozen(t, "flush-v2-notes.bin", encoded(t, want))
	got, _ := opened(t, record)
	if want.Parts = nil; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	const checksumBytes, noSpanBytes = 4, 4
	if !strings.HasPrefix(string(record), string(plain[:len(plain)-checksumBytes-noSpanBytes])) {
		t.Error("a release that skips those sections would not read the rest as it did")
	}
}
