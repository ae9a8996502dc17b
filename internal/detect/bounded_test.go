package detect_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

func TestEndlessNoveltyLeavesMemoryAndCheckpointBounded(t *testing.T) {
	const toFill = 18 // seconds in which every limit is reached
	f := newFlusher(t, "fire_after: 1s, resolve_after: 10s")
	empty, d := testkit.LiveHeap(), f.detector()
	var serial int
	var offset int64
	limits := map[string]uint64{}
	run := func(seconds int) (heap, checkpoint int) {
		for range seconds {
			for i := range 2000 {
				serial++
				name := fmt.Sprintf("%08d", serial)
				count := uint64(3)
				if i < 40 {
					count = 5000
				}
				// In letters, since keys that differ by a number would be one hot key that changes its name.
				f.request(strings.Map(func(digit rune) rune { return digit - '0' + 'k' }, name), "p"+name, "who"+name, count)
				f.AddSample(series.Sample{UnixNano: f.now.UnixNano(), Partition: "m" + name, Kind: series.CPU, Value: 0.1})
				f.AddSample(series.Sample{UnixNano: f.now.UnixNano(), Partition: "m", Series: uint64(serial), Kind: series.CPU, Value: 0.1})
				if i%10 == 0 {
					f.AddChange(correlate.Change{ID: name, At: f.now.Add(-f.policy.Detect.ChangeLookback * 2), Kind: "deploy", Title: name})
				}
			}
			sent := f.next()
			sent.Topics = append(sent.Topics, flush.Topic{Name: fmt.Sprint("topic", serial)})
			d.Apply(sent, detect.Span{First: offset, Last: offset})
			offset++
			for name, times := range d.Take().Limits {
				limits[name] += times
			}
		}
		checkpoint = len(checkpointText(t, checkpointOf(t, d)))
		return testkit.LiveHeap() - empty, checkpoint
	}
	heap, checkpoint := run(toFill)
	laterHeap, laterCheckpoint := run(toFill)
	t.Logf("the heap went from %d to %d KiB, and the checkpoint's JSON from %d to %d KiB", heap>>10, laterHeap>>10, checkpoint>>10, laterCheckpoint>>10)
	if laterHeap > heap*5/4 || laterHeap > 48<<20 || laterCheckpoint > checkpoint*11/10 || laterCheckpoint > 8<<20 {
		t.Error("they have not levelled off")
	}
	for _, name := range []string{"incidents", "changes", "metric_series"} {
		if limits[name] == 0 {
			t.Errorf("the limit on %s is not reported: %v", name, limits)
		}
	}
	runtime.KeepAlive(d)
}

func TestEndlessClassesLeaveMemoryAndCheckpointBounded(t *testing.T) {
	const toFill = 120 // seconds in which every table of the baselines has been full
	f := newFlusher(t, "")
	empty, d := testkit.LiveHeap(), f.detector()
	var serial int
	var offset int64
	run := func() (heap, checkpoint int) {
		for second := range toFill {
			for range 40 {
				serial++
				name := judgetest.Slug(serial)
				r := ingest.Record{
					Key: []byte("/" + name + "/page/" + name + "/7"), Op: []byte(strings.ToUpper(name)), Tenant: []byte(name), Caller: []byte(name),
					UnixNano: f.now.UnixNano(), Count: 1, LatencyMS: 2, Failed: serial%20 == 0, Has: ingest.FieldTime | ingest.FieldLatency | ingest.FieldOp,
				}
				if serial%2 == 0 {
					r.Route = []byte("/" + name + "/{id}")
				}
				for range 3 { // enough for a baseline of its own
					f.Add(new(r))
				}
			}
			d.Apply(f.next(), detect.Span{First: offset, Last: offset})
			offset++
			if d.Take(); second%20 == 0 { // the tables are halved when they are full, so take the most
				checkpoint = max(checkpoint, len(checkpointText(t, checkpointOf(t, d))))
				heap = max(heap, testkit.LiveHeap()-empty)
			}
		}
		return heap, checkpoint
	}
	heap, checkpoint := run()
	laterHeap, laterCheckpoint := run()
	t.Logf("the heap went from %d to %d KiB, and the checkpoint's JSON from %d to %d KiB", heap>>10, laterHeap>>10, checkpoint>>10, laterCheckpoint>>10)
	if laterHeap > heap*5/4 || laterHeap > 16<<20 || laterCheckpoint > checkpoint*5/4 || laterCheckpoint > 2<<20 {
		t.Error("they have not levelled off")
	}
	if learnt := d.Status().Usual.LearntSeconds; learnt < 2*toFill-40 {
		t.Errorf("it has learnt from only %v s", learnt)
	}
}

func TestOpenWindowsAreCapped(t *testing.T) {
	f := newFlusher(t, "")
	f.request("key", "p0", "v1", 1)
	f.stalled = true
	sent, d := f.next(), f.detector()
	for range 33_000 {
		older := sent.Parts[len(sent.Parts)-1]
		older.Start -= int64(sent.Window)
		sent.Parts = append(sent.Parts, older)
	}
	d.Apply(sent, detect.Span{})
	if open, limits := d.Status().OpenWindows, d.Take().Limits; open != 32_768 || limits["open_windows"] != 33_001-32_768 {
		t.Errorf("%d windows are open, and the limits reached are %v", open, limits)
	}
}
