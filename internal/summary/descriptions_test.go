package summary_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

func describedRows(w *summary.Window) (all []string) {
	for _, row := range rowsOf(w) {
		all = append(all, fmt.Sprintf("%s %s on %s by %s", row.Op, row.Key, row.Route, row.Caller))
	}
	return all
}

func TestOperationsAndRoutesOpenWhole(t *testing.T) {
	f := newFolder(t, "")
	fold(t, f, `{"key":"/u/7","op":"DELETE","route":"/u/{id}","caller":"curl"}`, `{"key":"home"}`, `{"key":"cart:1","op":"HGETALL","count":5,"absorbed":2}`)
	sent, _ := f.Flush()
	_, w := opened(t, golden.Frozen(t, "flush-v2-described.bin", encoded(t, sent)))
	want := []string{"DELETE /u/7 on /u/{id} by curl", " home on  by ", "HGETALL cart:1 on  by "}
	if got := describedRows(w); !slices.Equal(got, want) || len(w.Absorbed()) != 1 {
		t.Errorf("got %q and %+v, want %q", got, w.Absorbed(), want)
	}
}

func partOf(t *testing.T, line string) flush.Part {
	t.Helper()
	f := newFolder(t, "")
	fold(t, f, line)
	sent, _ := f.Flush()
	return sent.Parts[0]
}

func TestARouteAddsOnlyASectionThatEarlierReleasesSkip(t *testing.T) {
	want := withSections(partOf(t, `{"key":"a"}`).Data, 1, stored.Section{Tag: 2, Data: []byte("\x00\x02/r")})
	if got := partOf(t, `{"key":"a","route":"/r"}`).Data; !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDescriptionsMustFitTheRows(t *testing.T) {
	plain := partOf(t, `{"key":"a"}`).Data
	for _, data := range []string{"", "\x03GET", "\x03GET\x00\x00\x00"} {
		part := flush.Part{Data: withSections(plain, 1, stored.Section{Tag: 2, Data: []byte(data)})}
		if err := summary.NewWindow().Decode(part); !errors.Is(err, stored.ErrCorrupt) {
			t.Errorf("%q gives %v", data, err)
		}
	}
}

func TestRowsKeepTheirOwnDescriptionsThroughThinningSpreadingAndMerging(t *testing.T) {
	ops := []string{"", "GET", "DELETE", "createOrder"}
	property.Check(t, func(rt *rapid.T) {
		records, spanMS := rapid.IntRange(1, 5000).Draw(rt, "records"), rapid.SampledFrom([]float64{0, 2500}).Draw(rt, "span")
		folders := []*summary.Folder{newFolder(t, ""), newFolder(t, "")}
		for i := range records {
			kind := i % len(ops)
			record := ingest.Record{Key: fmt.Appendf(nil, "%d:%d", kind, i), Op: []byte(ops[kind]), UnixNano: noon, Count: 3, SpanMS: spanMS}
			record.Route = bytes.Repeat([]byte("/r"), kind)
			folders[i%3%2].Add(&record)
		}
		w := flushed(t, folders[0])
		w.Merge(flushed(t, folders[1]))
		rows := w.Sample(300)
		for _, row := range rows {
			if kind := int(row.Key[0] - '0'); row.Op != ops[kind] || len(row.Route) != 2*kind {
				rt.Fatalf("got %+v", row)
			}
		}
		if got := requestsWhere(rows, anyRow); got != float64(3*records) {
			rt.Fatalf("the rows stand for %v requests, want %d", got, 3*records)
		}
	})
}
