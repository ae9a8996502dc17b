package summary_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/summary"
)

func TestOriginHoldsWhatMissedOrWentPastTheCache(t *testing.T) {
	records := []ingest.Record{
		{Partition: []byte("edge"), Count: 100, Cache: ingest.CacheHit, LatencyMS: 1, Failed: true},
		{Partition: []byte("edge"), Count: 7, Cache: ingest.CacheMiss, LatencyMS: 72},
		{Partition: []byte("edge"), Count: 2, Bypassed: true, LatencyMS: 72, Failed: true},
		{Partition: []byte("warm"), Count: 50, Cache: ingest.CacheHit, LatencyMS: 1},
		{Count: 4, Cache: ingest.CacheMiss, LatencyMS: 72},
	}
	w := merged(t, replicas(t, 2, len(records), func(i int) ingest.Record {
		r := records[i]
		r.UnixNano, r.Key, r.Has = noon, []byte("k"), ingest.FieldLatency
		return r
	}))
	edge, warm := w.Partitions()[0].Origin, w.Partitions()[1].Origin
	if edge.Requests != 9 || edge.Errors != 2 || edge.Latency.Count() != 9 || edge.Latency.Quantile(0) != 72 || warm != nil {
		t.Errorf("got %+v and %+v", edge, warm)
	}
	if total := w.Total().Origin; total.Requests != 13 || total.Errors != 2 || total.Latency.Count() != 13 {
		t.Errorf("got a total of %+v", total)
	}
	if empty := summary.NewWindow().Total().Origin; *empty != (summary.Origin{}) {
		t.Errorf("an empty window has %+v", empty)
	}
}

func TestAReusedWindowKeepsNothingOfTheLast(t *testing.T) {
	f := newFolder(t, "")
	for range 2 {
		fold(t, f, `{"key":"k","partition":"p","cache":"miss"}`)
		w := flushed(t, f)
		if _, filled := w.Fills(); w.Total().Origin.Requests != 1 || filled != 0 || len(rowsOf(w)) != 1 {
			t.Errorf("got %+v, %d filled and %+v", w.Total().Origin, filled, rowsOf(w))
		}
		fold(t, f, `{"key":"k","partition":"p","cache":"miss","op":"write"}`)
		f.Flush()
	}
}

func TestFilledCountsTheKeysThatMissedAndWereWritten(t *testing.T) {
	for _, c := range []struct{ missed, written, both, within int }{
		{50, 0, 0, 0}, {50, 40, 0, 0}, {50, 40, 30, 0}, {50, 50, 50, 0},
		{5000, 5000, 0, 400}, {5000, 5000, 2500, 400}, {5000, 5000, 5000, 400},
	} {
		w := merged(t, replicas(t, 3, c.missed+c.written, func(i int) ingest.Record {
			if i < c.missed {
				return ingest.Record{UnixNano: noon, Key: fmt.Append(nil, i), Count: 1, Cache: ingest.CacheMiss}
			}
			return ingest.Record{UnixNano: noon, Key: fmt.Append(nil, i-c.both), Count: 1, Write: true}
		}))
		if _, got := w.Fills(); math.Abs(float64(got)-float64(c.both)) > float64(c.within) {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
