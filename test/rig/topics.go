package rig

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit"
)

// Follow reads the committed records of one of keyheat's own topics, from its
// start. It returns a function that gives those read so far.
func (r *Rig) Follow(topic string) func() []*kgo.Record {
	r.t.Helper()
	var (
		mutex   sync.Mutex
		records []*kgo.Record
		reader  sync.WaitGroup
	)
	r.t.Cleanup(reader.Wait)
	client := r.Client(kgo.ConsumeTopics(r.Own(topic)), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(250*time.Millisecond), kgo.MetadataMaxAge(time.Second))
	reader.Go(func() {
		for fetches := (kgo.Fetches{}); !fetches.IsClientClosed(); fetches = client.PollFetches(context.Background()) {
			mutex.Lock()
			records = append(records, fetches.Records()...)
			mutex.Unlock()
		}
	})
	return func() []*kgo.Record {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clip(records)
	}
}

// Incidents is the incidents topic, as another service would read it.
type Incidents struct {
	rig     *Rig
	records func() []*kgo.Record
}

// Incidents starts to follow the incidents topic.
func (r *Rig) Incidents() *Incidents { return &Incidents{r, r.Follow("incidents")} }

// Updates returns every update so far, leaving out what a test has planted under another key.
func (in *Incidents) Updates() (updates []alert.Incident) {
	for _, record := range in.records() {
		var update alert.Incident
		if json.Unmarshal(record.Value, &update) == nil && update.ID == string(record.Key) {
			updates = append(updates, update)
		}
	}
	return updates
}

// Await returns the first update that matches.
func (in *Incidents) Await(what string, match func(alert.Incident) bool) (found alert.Incident) {
	in.rig.t.Helper()
	in.rig.Eventually(func() error {
		var seen []string
		for _, found = range in.Updates() {
			if match(found) {
				return nil
			}
			seen = append(seen, fmt.Sprint(found.State, " ", found.Summary))
		}
		return fmt.Errorf("no update %s among %q", what, seen)
	})
	return found
}

// AwaitState returns the first update in that state.
func (in *Incidents) AwaitState(state alert.State) alert.Incident {
	in.rig.t.Helper()
	return in.Await("is "+string(state), func(update alert.Incident) bool { return update.State == state })
}

// pieces joins the summaries that are too large for one record, as a backlog's can be. It holds them by their id.
type pieces map[string][]byte

func (p pieces) add(record *kgo.Record) (message []byte, whole bool) {
	for _, h := range record.Headers {
		if h.Key == "keyheat-piece" {
			id, number, count := string(h.Value[:8]), binary.BigEndian.Uint16(h.Value[8:]), binary.BigEndian.Uint16(h.Value[10:])
			p[id] = append(p[id], record.Value...)
			return p[id], number+1 == count
		}
	}
	return record.Value, true
}

// RequireCountedOnce waits until the committed summaries hold as many records as
// were sent, and then compares the two, second by second and partition by partition.
func (r *Rig) RequireCountedOnce(sent Counts) {
	r.t.Helper()
	records, read, unfinished := r.Follow("summaries"), 0, pieces{}
	got, window := Counts{Requests: map[Cell]uint64{}}, summary.NewWindow()
	// Flushes go on without traffic. Reading well past the last record gives a repeat time to show.
	var settled, wall int64
	r.Eventually(func() error {
		for _, record := range records()[read:] {
			read++
			message, whole := unfinished.add(record)
			if !whole {
				r.t.Logf("the summary at offset %d is in pieces", record.Offset)
				continue
			}
			f, err := flush.Decode(message)
			testkit.Must(r.t, err)
			for _, part := range f.Parts {
				testkit.Must(r.t, window.Decode(part))
				got.Records += part.Records
				for _, p := range window.Partitions() {
					got.Requests[Cell{part.Start / int64(time.Second), p.Name}] += p.Load[measure.Requests]
				}
				settled = f.Wall + int64(time.Second)
			}
			wall = f.Wall
		}
		if got.Records < sent.Records || wall < settled {
			return fmt.Errorf("the summaries hold %d of %d records", got.Records, sent.Records)
		}
		return nil
	})
	if got.Records != sent.Records || !maps.Equal(got.Requests, sent.Requests) {
		maps.DeleteFunc(got.Requests, func(cell Cell, requests uint64) bool { return sent.Requests[cell] == requests })
		r.t.Fatalf("sent %d records and the summaries hold %d; these cells differ: %v", sent.Records, got.Records, got.Requests)
	}
	r.t.Logf("%d records counted once, in %d summaries", got.Records, read)
}
