package stream

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/policy"
)

// An end offset older than this cannot show that a lane is caught up.
const endsFreshFor = 2500 * time.Millisecond

// endOffsets follows the last stable offsets of the access topics. A fetch that
// brings nothing is never seen, so only asking tells an idle lane from a stuck one.
type endOffsets struct {
	admin  *kadm.Client
	topics []string
	busy   atomic.Bool
	listed atomic.Pointer[listedEnds]
}

type listedEnds struct {
	asked   time.Time
	offsets map[laneID]int64
	lanes   map[string]int32 // how many each topic has
}

func newEndOffsets(client *kgo.Client, p *policy.Policy) *endOffsets {
	e := &endOffsets{admin: kadm.NewClient(client)}
	for _, source := range p.Sources {
		e.topics = append(e.topics, source.Access.Topics...)
	}
	slices.Sort(e.topics)
	e.topics = slices.Compact(e.topics)
	e.listed.Store(&listedEnds{})
	return e
}

// refresh asks in the background, unless it is still waiting for an answer.
func (e *endOffsets) refresh(ctx context.Context) {
	if e.busy.Swap(true) {
		return
	}
	go func() {
		defer e.busy.Store(false)
		ctx, cancel := context.WithTimeout(ctx, endsFreshFor/2)
		defer cancel()
		ends := &listedEnds{asked: time.Now(), offsets: map[laneID]int64{}, lanes: maps.Clone(e.listed.Load().lanes)}
		if ends.lanes == nil {
			ends.lanes = map[string]int32{}
		}
		listed, _ := e.admin.ListCommittedOffsets(ctx, e.topics...) // the lanes of a broker that fails stay unknown
		listed.Each(func(end kadm.ListedOffset) {
			if ends.lanes[end.Topic] = max(ends.lanes[end.Topic], end.Partition+1); end.Err == nil {
				ends.offsets[laneID{end.Topic, end.Partition}] = end.Offset
			}
		})
		e.listed.Store(ends)
	}()
}

func (e *endOffsets) latest() listedEnds {
	ends := *e.listed.Load()
	if time.Since(ends.asked) > endsFreshFor {
		ends.offsets = nil
	}
	return ends
}

// chooseStarts gives a definite offset to each newly assigned Kafka partition
// that has no usable commit. The next flush commits it, records or not.
func (s *summarizer) chooseStarts(ctx context.Context, assigned map[string]map[int32]kgo.Offset) error {
	admin, starts := kadm.NewClient(s.session.Client()), map[string]map[int32]kgo.EpochOffset{}
	for topic, partitions := range assigned {
		oldest, _ := admin.ListStartOffsets(ctx, topic) // a committed lane whose leader is away just carries on
		var newest kadm.ListedOffsets
		starts[topic] = map[int32]kgo.EpochOffset{}
		for number, offset := range partitions {
			committed := offset.EpochOffset().Offset
			start, known := oldest.Lookup(topic, number)
			switch {
			case committed >= 0 && (!known || start.Err != nil || start.Offset <= committed):
				continue
			case committed >= 0:
				s.lost(laneID{topic, number}, start.Offset-committed)
			case number < s.layout[topic].partitions: // a later one was added since this replica began, and is all new
				if newest == nil {
					newest = offsetsSince(ctx, admin, topic, s.newSince(topic))
				}
				start, known = newest.Lookup(topic, number)
			}
			if !known || start.Err != nil || start.Offset < 0 {
				return fmt.Errorf("topic %s: cannot find where to start Kafka partition %d", topic, number)
			}
			starts[topic][number] = kgo.EpochOffset{Epoch: -1, Offset: start.Offset}
		}
	}
	s.session.Client().SetOffsets(starts)
	s.health.join()
	return nil
}

// offsetsSince returns the first offsets from that time on. Where there is none, kadm
// asks for the end afterwards, and would skip whatever arrived between its two questions.
func offsetsSince(ctx context.Context, admin *kadm.Client, topic string, since time.Time) kadm.ListedOffsets {
	ends, _ := admin.ListEndOffsets(ctx, topic) // the caller notices what is missing
	found, _ := admin.ListOffsetsAfterMilli(ctx, since.UnixMilli(), topic)
	for number, first := range found[topic] {
		if end, known := ends.Lookup(topic, number); !known {
			delete(found[topic], number)
		} else if end.Err != nil || end.Offset < first.Offset {
			found[topic][number] = end
		}
	}
	return found
}

// noteGap counts what retention took from a lane that this member was reading, which the client skips in silence.
func (s *summarizer) noteGap(fetched kgo.FetchTopicPartition) {
	if len(fetched.Records) == 0 {
		return
	}
	id := laneID{fetched.Topic, fetched.Partition}
	if next, held := s.next[id]; held && next < fetched.LogStartOffset {
		s.lost(id, fetched.LogStartOffset-next)
	}
	s.next[id] = fetched.Records[len(fetched.Records)-1].Offset + 1
}

func (s *summarizer) lost(id laneID, offsets int64) {
	s.metrics.LostOffsets.WithLabelValues(id.topic).Add(float64(offsets))
	s.warn("reading "+id.topic, fmt.Errorf("retention deleted %d offsets of Kafka partition %d before they were read", offsets, id.number))
}

// newSince is where a group with no commit starts. A time, unlike "the end",
// stays put if the first owner dies before it has committed.
func (s *summarizer) newSince(topic string) time.Time {
	if slices.Contains(s.policy.Changes.Topics, topic) && !slices.Contains(s.ends.topics, topic) {
		return s.started.Add(-s.policy.Detect.ChangeLookback)
	}
	return s.started
}
