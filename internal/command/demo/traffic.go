package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/kafka/admin"
)

const (
	accessTopic, metricsTopic, changesTopic = "shop.access", "shop.partitions", "changes"
	ranksTopic                              = "ranks.access"

	tick         = 100 * time.Millisecond
	calmBefore   = 5 * time.Second // enough for the baselines in policy.yaml
	changeBefore = time.Second
	calmAfter    = 5 * time.Second
)

func topics() []admin.Topic {
	brief := map[string]string{"retention.ms": "600000", "retention.bytes": "4194304", "segment.bytes": "1048576"}
	return []admin.Topic{
		{Name: accessTopic, Partitions: 6, Settings: brief}, {Name: ranksTopic, Partitions: 2, Settings: brief},
		{Name: metricsTopic, Partitions: 1, Settings: brief}, {Name: changesTopic, Partitions: 1},
	}
}

// traffic sends the shop's logs, metrics and changes in real time.
type traffic struct {
	deliver        func(context.Context, []*kgo.Record) error
	shop           *shop
	ranks          *Ranks
	catalog        *catalog // nil where keyheat's address is not known
	failure        scenario // the one under way, if any
	say            func(string)
	started, clock time.Time // the clock may begin earlier
	err            error
}

// play runs one scenario, or all of them if only is empty, over and over until ctx ends.
func (t *traffic) play(ctx context.Context, only string) error {
	chosen := slices.DeleteFunc(scenarios(), func(s scenario) bool {
		return (only != "" && s.name != only) || (s.mitigated && t.catalog == nil)
	})
	if len(chosen) == 0 {
		return fmt.Errorf("the scenario %s posts to the demo's own keyheat, so it cannot be played with --brokers", only)
	}
	t.started = time.Now().Truncate(time.Second)
	began := t.started
	if t.catalog != nil { // keyheat has only just started too, so it can learn its first baselines from a backlog
		began = began.Add(-max(calmBefore, chosen[0].notBefore) - changeBefore)
	}
	t.clock = began
	calmFor := func(s scenario) time.Duration { return max(calmBefore, began.Add(s.notBefore).Sub(t.clock)) }
	t.say(fmt.Sprintf("The shop takes %d requests a second over %d partitions, each of which can serve %d.", calmRate, partitions, requestCapacity))
	for round := 0; ; round++ {
		for _, s := range chosen {
			t.send(ctx, calmFor(s), nil, 0)
			if ctx.Err() != nil {
				return nil
			}
			if t.err != nil {
				return t.err
			}
			change, extra, rate := s.begin(t.shop, round)
			change.ID, change.At = fmt.Sprint(s.name, "-", t.clock.Unix()), t.clock.UTC()
			t.say(s.story)
			t.produce(ctx, encode(changesTopic, []correlate.Change{change}))
			t.send(ctx, changeBefore, nil, 0)
			t.shop.missRatio, t.failure = s.missRatio, s
			t.send(ctx, s.lasts, extra, rate)
			t.shop.missRatio, t.failure = 0, scenario{}
			t.send(ctx, calmAfter, nil, 0)
		}
	}
}

func (t *traffic) send(ctx context.Context, length time.Duration, extra func() request, rate float64) {
	for end := t.clock.Add(length); t.clock.Before(end) && t.err == nil; t.clock = t.clock.Add(tick) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(t.clock.Add(tick))):
		}
		var requests []request
		for range int(calmRate * tick.Seconds()) {
			requests = append(requests, t.shop.calm())
		}
		for range int(rate * tick.Seconds()) {
			requests = append(requests, extra())
		}
		t.shop.serve(requests, t.clock, tick)
		records := encode(accessTopic, requests)
		for _, line := range t.ranks.Log(t.clock, tick, t.failure.costly) {
			records = append(records, &kgo.Record{Topic: ranksTopic, Value: line})
		}
		if t.clock.Truncate(time.Second).Equal(t.clock) {
			records = append(records, encode(metricsTopic, t.shop.gauges(t.clock))...)
		}
		t.produce(ctx, records)
		if t.catalog != nil && t.clock.After(t.started) { // a client reports in the present
			t.catalog.serve(ctx, t.failure.mitigated)
		}
	}
}

func (t *traffic) produce(ctx context.Context, records []*kgo.Record) {
	if err := t.deliver(ctx, records); err != nil && ctx.Err() == nil {
		t.err = fmt.Errorf("sending traffic: %w", err)
	}
}

func encode[T request | gauge | correlate.Change](topic string, values []T) (records []*kgo.Record) {
	for _, value := range values {
		text, _ := json.Marshal(value) // none of these types can fail
		records = append(records, &kgo.Record{Topic: topic, Value: text})
	}
	return records
}
