package summary

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/golden"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/stored"
)

func sampleFlush(t testing.TB) (*Flush, []byte) {
	f := newFolder(t, `keys: [{match: flags, capacity: {requests: 5}}]`)
	fold(t, f,
		`{"key":"likes:1","op":"write","partition":"p3","tenant":"acme","client":"cart","version":"v42","bytes":180,"latency_ms":2.4,"throttled":true,"count":40}`,
		`{"key":"home","partition":"p1","cache":"miss"}`, `{"key":"home","partition":"p1","cache":"hit"}`, `{"key":"flags"}`)
	f.Reject(ingest.NoKey, 3)
	f.AddSample(metric.Sample{UnixNano: noon, Partition: "p3", Series: 7, Kind: metric.Throttles, Value: 410.5, Counter: true})
	f.AddChange(correlate.Change{At: time.Unix(0, noon).UTC(), ID: "d-981", Kind: "deploy", Title: "cart v42", Keys: []string{"likes:*"}})
	flush, _ := f.Flush()
	flush.Wall, flush.Topics = noon+1e9, []Topic{{"access", 12}}
	flush.Lanes = []Lane{{Topic: "access", Number: 11, Offset: 900, Time: noon, CaughtUp: true}, {Topic: "access", Idle: true}}
	record, err := flush.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return flush, record
}

func TestVersion1OpensWhole(t *testing.T) {
	want, record := sampleFlush(t)
	got, err := DecodeFlush(golden.Frozen(t, "flush-v1.bin", record))
	if err != nil {
		t.Fatal(err)
	}
	w := merged(t, got.Parts)
	if got.Parts, want.Parts = nil, nil; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	load := measure.Load{40, 0, 40, 7200, 0, 40}
	if key := keyNamed(t, w, "likes:1"); key != (Key{Name: "likes:1", Low: load, High: load, Partition: "p3", OnOwner: 1, Slot: -1}) {
		t.Errorf("got %+v", key)
	}
	if p := w.Partitions()[0]; p.Name != "p3" || p.Load != load || p.Latency.Quantile(0.99) != 2.25 || w.Has()&ingest.FieldCache == 0 {
		t.Errorf("got %+v", p)
	}
	if mix := w.Mix(KeyScope("likes:1"), measure.Writes); mix.Tenants["acme"] != 40 || mix.Versions[Version{"cart", "v42"}] != 40 {
		t.Errorf("got %+v", mix)
	}
	if keys, tenants, missed := w.Distinct(); keys != 3 || tenants != 1 || missed != 1 || keyNamed(t, w, "home").Hits != 1 || !keyNamed(t, w, "flags").Apart {
		t.Errorf("%d keys, %d tenants and %d missed, in %+v", keys, tenants, missed, w.Keys())
	}
}

func TestDamageAndNewerVersionsAreToldApart(t *testing.T) {
	flush, record := sampleFlush(t)
	for i := range record {
		flipped := slices.Clone(record)
		flipped[i] ^= 4
		for _, damaged := range [][]byte{flipped, record[:i]} {
			if _, err := DecodeFlush(damaged); !errors.Is(err, stored.ErrCorrupt) {
				t.Fatalf("damage at byte %d gives %v", i, err)
			}
		}
	}
	for i := range flush.Parts[0].Data {
		if w := NewWindow(); !errors.Is(w.Decode(Part{Data: flush.Parts[0].Data[:i]}), stored.ErrCorrupt) || len(w.Keys()) > 0 {
			t.Fatalf("a part cut at byte %d is accepted", i)
		}
	}
	newer := flushFormat
	newer.Version++
	if _, err := DecodeFlush(stored.Finish(newer.Begin())); !errors.Is(err, stored.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecodeFlush(f *testing.F) {
	_, record := sampleFlush(f)
	body, _ := flushFormat.Open(record)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		flush, err := DecodeFlush(stored.Finish(append(flushFormat.Begin(), body...)))
		if err != nil {
			return
		}
		again, err := flush.Encode()
		if err == nil {
			_, err = DecodeFlush(again)
		}
		if err != nil {
			t.Fatalf("it does not survive a second encoding: %v", err)
		}
	})
}

func FuzzDecodeWindow(f *testing.F) {
	flush, _ := sampleFlush(f)
	f.Add(flush.Parts[0].Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		w := NewWindow()
		if w.Decode(Part{Data: data}) != nil {
			return
		}
		w.Merge(merged(t, append(flush.Parts, Part{Data: data})))
		w.Mix(SourceScope, measure.Requests)
		w.Keys()
		w.Distinct()
		if part := w.Seal(0); part.Records != w.records {
			t.Fatalf("sealed %d of %d records", part.Records, w.records)
		}
	})
}
