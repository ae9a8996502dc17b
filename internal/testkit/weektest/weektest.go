// Package weektest takes a made-up week of a shop's traffic through the real detector and into a history.
// It has an answer planted for each question of a review, and decoys beside them.
package weektest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/command/pipeline"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

const (
	day, week = 24 * time.Hour, 7 * day
	// Source is the shop's name.
	Source = "shop"
	// HiddenKey is redacted, and a rule spells it out.
	HiddenKey = "user:alice"
)

const policyText = `
redact_secret: a-secret-for-a-made-up-week
sources:
  - name: shop
    window: %v
    horizon: 15m
    capacity: {requests: 3000, writes: 500}
    keys:
      - {match: "votes:*", data: counter, owner: polls}
      - {match: "votes:final", data: transactional}
      - {match: "config:flags", data: mutable, owner: platform, expires: 2020-06-30}
      - {match: "legacy:*", data: immutable}
      - {match: "item:999", data: mutable}
      - {match: "user:alice", owner: support}
      - {match: "user:*", redact: true}
      - {match: "feed:*", data: mutable, owner: feeds, reason: Built from every post, runbook: "https://wiki.example.com/feeds"}
`

// A stream is some requests a second, spread over some keys.
type stream struct {
	key, tenant     string
	keys, partition int // a partition of -1 spreads them
	write           bool
	rate            float64
}

// streamsAt describes the traffic at a time, some part of the way through the week.
func streamsAt(at time.Time, part float64) []stream {
	ofDay := at.Sub(at.Truncate(day))
	busy := (1 + 0.4*math.Sin(2*math.Pi*(ofDay.Hours()-9)/24)) * (1 + 0.1*part)
	during := func(is bool, rate float64) float64 {
		if is {
			return rate
		}
		return 0
	}
	return []stream{
		{"item:%d", "acme", 40, -1, false, 1600 * busy},
		{"stock:%d", "globex", 12, -1, true, 240 * busy},
		{"feed:global", "acme", 1, 1, false, (100 + 500*part) * busy},          // grows
		{"cart:%d", "newco", 60, -1, false, during(part > 0.4, 400*part*busy)}, // arrives, with no key of note
		{"votes:77", "globex", 1, 3, true, during(ofDay >= 2*time.Hour && ofDay < 2*time.Hour+10*time.Minute, 900)},

		{"config:flags", "acme", 1, 0, false, 300 * busy},                         // steady
		{"promo:old", "acme", 1, 2, false, 300 * (1 - part)},                      // shrinks
		{"sale:1", "acme", 1, 0, false, during(part > 0.95 && part < 0.96, 3500)}, // one surge, on the last day
		{"report:hourly", "globex", 1, 2, false, during(at.Minute() < 5, 200)},    // a scheduled job
		{"item:999", "acme", 1, 1, false, 1},                                      // has a rule, and is never heavy
		{HiddenKey, "acme", 1, 1, false, 80},
	}
}

// A Week is what keyheat knows at the end of it.
type Week struct {
	Policy *policy.Policy
	Latest status.Snapshot
	// Blips are the times at which 3% of the requests on p2 failed: too few to page.
	Blips []time.Time
}

// Run fills a history with the week before a time.
func Run(t testing.TB, past history.History, end time.Time, window time.Duration, seed uint64) Week {
	t.Helper()
	p := policytest.Parse(t, fmt.Sprintf(policyText, window))
	end = end.UTC().Truncate(window)
	w, random := Week{Policy: p}, rand.New(rand.NewPCG(seed, 7))
	for _, days := range []time.Duration{5, 3, 2} {
		w.Blips = append(w.Blips, end.Truncate(day).Add(14*time.Hour-days*day))
	}
	loads, harm := history.NewRecorder(Source, past.Loads), history.NewHarmRecorder(Source)
	now := end.Add(-week)
	store := func(records []history.Record, err error) {
		testkit.Must(t, err)
		for _, record := range records {
			testkit.Must(t, past.Put(record, now))
		}
	}
	var line *pipeline.Pipeline
	line = pipeline.New(p, p.Sources[0], detect.Options{Replay: true, Judged: func() {
		w.Latest = line.Detector.Status()
		loads.Add(&w.Latest, end) // so that it skips the fine steps that would have expired
	}})
	for now.Before(end) {
		for _, s := range streamsAt(now, 1-end.Sub(now).Seconds()/week.Seconds()) {
			w.fold(line, s, now, window, random)
		}
		now = now.Add(window)
		if line.HandOver(flush.Progress{Time: now.UnixNano() - 1}, now.UnixNano()); now.Equal(end) {
			line.Detector.Finish()
		}
		outcome := line.Detector.Take()
		for _, in := range outcome.Updates {
			past.Incidents.Add(in, now)
		}
		harm.Add(outcome.Spells)
		store(harm.Due(now))
		store(loads.Due(end))
	}
	store(loads.Rest(end))
	return w
}

// fold logs a stream's window as a few weighted records for each key.
func (w *Week) fold(line *pipeline.Pipeline, s stream, start time.Time, window time.Duration, random *rand.Rand) {
	const partitions, leastRecords = 4, 8
	records := max(s.keys, min(leastRecords, int(s.rate)))
	for i := 0; i < records && s.rate > 0; i++ {
		key, partition, weight := s.key, s.partition, 1.0
		if s.keys > 1 {
			key, partition, weight = fmt.Sprintf(s.key, i%s.keys), i%partitions, 1.5-float64(i)/float64(records)
		}
		r := ingest.Record{
			Key: []byte(key), Tenant: []byte(s.tenant), Partition: fmt.Append(nil, "p", partition), Write: s.write,
			UnixNano: start.UnixNano() + random.Int64N(int64(window)), LatencyMS: 2 + random.Float64(),
			Count: uint64(max(s.rate*window.Seconds()*weight*(0.85+0.3*random.Float64())/float64(records), 1)),
			Has:   ingest.FieldTime | ingest.FieldOp | ingest.FieldPartition | ingest.FieldTenant | ingest.FieldLatency | ingest.FieldFailed,
		}
		line.Folder.Add(&r)
		for _, blip := range w.Blips {
			if blip.Equal(start) && partition == 2 {
				r.Failed, r.Count = true, max(r.Count*3/100, 1)
				line.Folder.Add(&r)
			}
		}
	}
}
