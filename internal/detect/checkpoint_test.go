package detect_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit/golden"
)

var (
	checkpointV2 = stored.Format{Name: "checkpoint", Letter: 'C', Version: 2}
	checkpointV3 = stored.Format{Name: "checkpoint", Letter: 'C', Version: 3}
)

// midIncident is how many of eventfulFlushes leave one incident resolved and one open.
const midIncident = 30

func checkpointMidIncident(t testing.TB) (*flusher, []*flush.Flush, []byte) {
	f, flushes := eventfulFlushes(t)
	d := f.detector()
	applyFrom(d, flushes[:midIncident], 0)
	return f, flushes, checkpointOf(t, d)
}

func checkpointText(t testing.TB, checkpoint []byte) json.RawMessage {
	var text json.RawMessage
	if err := stored.Unpack(checkpointV3, checkpoint, &text); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestCheckpointOfEachVersionCarriesOn(t *testing.T) {
	for _, fixture := range []string{"checkpoint.v1", "checkpoint.v2", "checkpoint.v3"} {
		t.Run(fixture, func(t *testing.T) { expectToCarryOn(t, fixture) })
	}
}

func expectToCarryOn(t *testing.T, fixture string) {
	f, flushes, current := checkpointMidIncident(t)
	frozen, d := golden.Frozen(t, fixture, current), f.detector()
	from, err := d.Restore(frozen)
	if err != nil {
		t.Fatal(err)
	}
	before := d.Status().Incidents
	if len(before) != 2 || before[0].Key != `second\xff` || before[0].State != alert.Firing || before[1].State != alert.Resolved {
		t.Fatalf("it holds %+v", before)
	}

	applyFrom(d, flushes[:midIncident], from)
	var was, is map[string]any
	if err := errors.Join(json.Unmarshal(checkpointText(t, frozen), &was), json.Unmarshal(checkpointText(t, checkpointOf(t, d)), &is)); err != nil {
		t.Fatal(err)
	}
	migrate(was)
	if path := firstLoss(was, is); path != "" {
		t.Errorf("this release loses the stored value at %s", path)
	}

	applyFrom(d, flushes, midIncident)
	updates := d.Take().Updates
	if len(updates) != 1 {
		t.Fatalf("got %+v, want only the resolution", updates)
	}
	if end := updates[0]; end.ID != before[0].ID || end.Seq != before[0].Seq+1 || end.State != alert.Resolved ||
		end.EndedAt.Sub(end.StartedAt) != 20*time.Second || len(end.Changes) != 1 || end.Changes[0].Link != correlate.Evidence {
		t.Errorf("it ends with %+v", end)
	}
}

// migrate moves what is kept of the baselines up to version 2 to its new place, and drops what is learnt afresh.
func migrate(checkpoint map[string]any) {
	old, found := checkpoint["baselines"].(map[string]any)
	if !found {
		return
	}
	for _, replaced := range []string{"requests", "long_run_requests", "source", "origin_requests", "origin", "missed", "filled", "mix"} {
		delete(old, replaced)
	}
	partitions, _ := old["partitions"].(map[string]any)
	for _, p := range partitions {
		p, _ := p.(map[string]any)
		delete(p, "requests")
		delete(p, "health")
	}
	ledger, _ := checkpoint["ledger"].(map[string]any)
	delete(ledger, "streaks") // how long each sign has lasted, which is counted again
	delete(checkpoint, "baselines")
	checkpoint["usual"] = map[string]any{"prompt": old}
}

// firstLoss names a value in one JSON document that another, which may have more, lacks.
func firstLoss(was, is any) string {
	switch was := was.(type) {
	case map[string]any:
		is, _ := is.(map[string]any)
		for name, value := range was {
			if path := firstLoss(value, is[name]); path != "" {
				return "." + name + path
			}
		}
	case []any:
		is, _ := is.([]any)
		if len(is) != len(was) {
			return "[]"
		}
		for i := range was {
			if path := firstLoss(was[i], is[i]); path != "" {
				return fmt.Sprintf("[%d]%s", i, path)
			}
		}
	default:
		if was != is && was != nil {
			return fmt.Sprintf(" (%v)", was)
		}
	}
	return ""
}

func TestUnreadableCheckpointLeavesTheDetectorNew(t *testing.T) {
	f, _, good := checkpointMidIncident(t)
	packed := func(format stored.Format, text string) []byte {
		record, err := stored.Pack(format, new(json.RawMessage(text)))
		if err != nil {
			t.Fatal(err)
		}
		return record
	}
	sent, _ := f.next().Encode()
	for name, c := range map[string]struct {
		record []byte
		want   error
	}{
		"empty":                {nil, stored.ErrCorrupt},
		"cut short":            {good[:len(good)/2], stored.ErrCorrupt},
		"a summary":            {sent, stored.ErrCorrupt},
		"of a wrong type":      {packed(checkpointV3, `{"applied":7,"clock":[]}`), stored.ErrCorrupt},
		"a null incident":      {packed(checkpointV3, `{"applied":7,"ledger":{"open":[null]}}`), stored.ErrCorrupt},
		"a null topic":         {packed(checkpointV3, `{"clock":{"topics":{"logs":null}}}`), stored.ErrCorrupt},
		"a null closed one":    {packed(checkpointV3, `{"ledger":{"closed":[null]}}`), stored.ErrCorrupt},
		"baselines that grow":  {packed(checkpointV3, `{"usual":{"prompt":{"decay":2}}}`), stored.ErrCorrupt},
		"null baselines":       {packed(checkpointV3, `{"usual":{"classes":null}}`), stored.ErrCorrupt},
		"a null class":         {packed(checkpointV3, `{"usual":{"classes":{"1":null}}}`), stored.ErrCorrupt},
		"old ones that grow":   {packed(checkpointV2, `{"baselines":{"decay":2}}`), stored.ErrCorrupt},
		"null old ones":        {packed(checkpointV2, `{"baselines":{"keys":null}}`), stored.ErrCorrupt},
		"an old null incident": {packed(checkpointV2, `{"applied":7,"ledger":{"open":[null]}}`), stored.ErrCorrupt},
		"a newer release's":    {packed(stored.Format{Letter: 'C', Version: 4}, `{}`), stored.ErrNewer},
	} {
		d := f.detector()
		if _, err := d.Restore(c.record); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if !bytes.Equal(checkpointOf(t, d), checkpointOf(t, f.detector())) {
			t.Errorf("%s: the detector has changed", name)
		}
	}
}

// expectSameAfterRestore checks that a change of owner before a flush alters nothing, and returns the outcome until then.
func expectSameAfterRestore(t *testing.T, f *flusher, flushes []*flush.Flush, at int) (before detect.Outcome) {
	t.Helper()
	steady, heir := f.detector(), f.detector()
	applyFrom(steady, flushes[:at], 0)
	before = steady.Take()
	from, err := heir.Restore(checkpointOf(t, steady))
	if err != nil {
		t.Fatal(err)
	}
	applyFrom(steady, flushes, int64(at))
	applyFrom(heir, flushes, from)
	got, want := outcomeText(t, heir), outcomeText(t, steady)
	if got != want || heir.Status().OpenWindows != steady.Status().OpenWindows || !bytes.Equal(checkpointOf(t, heir), checkpointOf(t, steady)) {
		t.Errorf("restored at flush %d, with %d windows open:\n%s\nuninterrupted, with %d:\n%s", at, heir.Status().OpenWindows, got, steady.Status().OpenWindows, want)
	}
	return before
}

func TestRestoreAtAnyFlushChangesNothing(t *testing.T) {
	f, flushes := eventfulFlushes(t)
	for at := range flushes {
		expectSameAfterRestore(t, f, flushes, at)
	}
}

func TestRestoreMergesWaitingWindowsAsTheFirstOwnerDid(t *testing.T) {
	f := newFlusher(t, "")
	var flushes []*flush.Flush
	for second := range 20 {
		var parts []flush.Part
		for replica := 0; replica < 6 && second < 5; replica++ {
			for i := range 600 {
				f.request(fmt.Sprint("a-key-of-some-length:", replica, i), fmt.Sprint("p", i), "v1", uint64(3+(i+replica)%7))
			}
			f.request("hot", "p0", "v1", 500)
			sent, _ := f.Flush()
			parts = append(parts, sent.Parts...)
		}
		f.stalled = second < 18
		flushes = append(flushes, f.next())
		flushes[second].Parts = parts
	}
	flushes[17].Parts = flushes[4].Parts[:2] // what the stalled Kafka partition brings
	if before := expectSameAfterRestore(t, f, flushes, 17); len(before.Updates) == 0 || !before.Updates[0].Partial {
		t.Errorf("no window had waited: %+v", before)
	}
}

func TestStraysThatFillTheWindowsAreRejectedOnce(t *testing.T) {
	const strays = 33_000
	f := newFlusher(t, "")
	f.request("real", "p0", "v1", 1)
	f.stalled = true
	flushes := []*flush.Flush{f.next(), f.next(), f.next()}
	for i := range strays {
		stray := flushes[0].Parts[0]
		stray.Start += int64(time.Hour + time.Duration(i)*time.Second)
		flushes[1].Parts = append(flushes[1].Parts, stray)
	}
	if before := expectSameAfterRestore(t, f, flushes, 2); before.Rejected[eventtime.Future] != strays || len(before.Limits) > 0 {
		t.Errorf("got %+v", before)
	}
}

func TestCorruptPartIsCountedOnceAndResolvesNothing(t *testing.T) {
	f, flushes := eventfulFlushes(t)
	for _, sent := range flushes[40:] {
		sent.Parts[0].Data = sent.Parts[0].Data[:20]
	}
	d := f.detector()
	applyFrom(d, flushes, 0)
	d.Finish()
	if outcome := d.Take(); outcome.Corrupt != 10 || outcome.Updates[len(outcome.Updates)-1].State != alert.Firing {
		t.Errorf("got %+v", outcome)
	}
}

// The fuzzers work behind the checksum, which would stop nearly all that they make.

func FuzzRestore(f *testing.F) {
	maker, flushes, checkpoint := checkpointMidIncident(f)
	f.Add([]byte(checkpointText(f, checkpoint)))
	f.Add([]byte(checkpointText(f, golden.Frozen(f, "checkpoint.v2", nil))))
	f.Add([]byte(`{"applied":3,"ledger":{"open":[{"latest":{"kind":"hot_partition"}}]},"supply":{"notice":{}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, format := range []stored.Format{checkpointV2, checkpointV3} {
			record, err := stored.Pack(format, new(json.RawMessage(text)))
			if err != nil {
				return
			}
			d := maker.detector()
			if _, err := d.Restore(record); err != nil && !errors.Is(err, stored.ErrCorrupt) {
				t.Fatal(err)
			}
			applyFrom(d, flushes, midIncident)
			expectStorable(t, maker, d)
		}
	})
}

func FuzzApply(f *testing.F) {
	maker, flushes, checkpoint := checkpointMidIncident(f)
	for _, sent := range []*flush.Flush{flushes[18], flushes[midIncident], flushes[45]} {
		record, err := sent.Encode()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(record[:len(record)-4])
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		sent, err := flush.Decode(stored.Finish(bytes.Clone(record)))
		if err != nil {
			return
		}
		d := maker.detector()
		from, err := d.Restore(checkpoint)
		if err != nil {
			t.Fatal(err)
		}
		applyFrom(d, slices.Concat(flushes[:midIncident], []*flush.Flush{sent, sent}, flushes[midIncident:midIncident+4]), from)
		expectStorable(t, maker, d)
	})
}

// expectStorable fails if the detector's owner could not commit, or its heir could not start.
func expectStorable(t *testing.T, f *flusher, d *detect.Detector) {
	d.Finish()
	outcomeText(t, d)
	if _, err := f.detector().Restore(checkpointOf(t, d)); err != nil {
		t.Fatal(err)
	}
}
