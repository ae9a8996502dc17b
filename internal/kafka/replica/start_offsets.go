package replica

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
)

// chooseStarts gives a definite offset to each newly assigned Kafka partition that has
// no usable commit, and the next flush commits it, records or not. One whose start
// cannot be found is taken out of the assignment, to wait by itself.
func (s *summarizer) chooseStarts(ctx context.Context, assigned map[string]map[int32]kgo.Offset) error {
	commits := map[conn.TopicPartition]int64{}
	for topic, partitions := range assigned {
		for number, offset := range partitions {
			commits[conn.TopicPartition{Topic: topic, Partition: number}] = offset.EpochOffset().Offset
		}
	}
	search := s.starts.search(ctx, slices.Collect(maps.Keys(commits)))
	oldest := maps.Clone(search.starts)
	maps.DeleteFunc(search.starts, func(id conn.TopicPartition, _ int64) bool { return commits[id] >= 0 })
	search.fromStartPoints(ctx)
	if ctx.Err() != nil { // a rebalance, after which the client asks again
		return ctx.Err()
	}

	seeks, read := conn.OffsetsByTopic{}, map[conn.TopicPartition]bool{}
	for id, committed := range commits {
		start, found := search.starts[id]
		if committed >= 0 && committed < oldest[id] {
			s.lost(id, oldest[id]-committed)
			start, found = oldest[id], true
		}
		read[id] = found || committed >= 0 // a committed Kafka partition whose leader is away just carries on
		switch {
		case !read[id]:
			delete(assigned[id.Topic], id.Partition)
		case found:
			seeks.Set(id, kgo.EpochOffset{Epoch: -1, Offset: start})
		}
	}
	s.session.Client().SetOffsets(seeks)
	s.unstarted.begin(read)
	s.health.join()
	return nil
}

// A startFinder finds the offsets at which to begin Kafka partitions. It is safe for concurrent use.
type startFinder struct {
	admin        admin.Client
	client       *kgo.Client
	points       *knownStartPoints
	changeTopics []string // those that hold changes, and no access records
	inForce      func() *policy.Policy
}

// A startSearch finds where to begin some Kafka partitions. A step that fails for one drops it alone.
type startSearch struct {
	startFinder
	starts map[conn.TopicPartition]int64
	failed map[conn.TopicPartition]error
}

// search begins with each Kafka partition's oldest offset. It leaves out one that the user may not read,
// since Kafka would refuse its commit, and every other with it.
func (f startFinder) search(ctx context.Context, partitions []conn.TopicPartition) *startSearch {
	search := &startSearch{startFinder: f, failed: f.admin.Unreadable(ctx, partitions)}
	usable := map[conn.TopicPartition]int64{}
	for _, id := range partitions {
		if search.failed[id] == nil {
			usable[id] = conn.AtStart
		}
	}
	search.starts = search.list(ctx, usable)
	return search
}

// fromStartPoints moves each start past the records from before the group began.
func (s *startSearch) fromStartPoints(ctx context.Context) {
	if len(s.starts) == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, conn.QuickTimeout)
	defer cancel()
	points, err := s.points.await(limited)
	older := map[conn.TopicPartition]int64{}
	for id := range s.starts {
		if err != nil {
			s.fail(id, err)
		} else if id.Partition < points[id.Topic].Partitions {
			older[id] = conn.AtEnd
		}
	}
	// The end is asked for first. Asked for afterwards, it would skip whatever arrived between the two questions.
	ends := s.list(ctx, older)
	since := map[conn.TopicPartition]int64{}
	for id := range ends {
		since[id] = points[id.Topic].Since.Add(-s.lookback(id.Topic)).UnixMilli()
	}
	for id, first := range s.list(ctx, since) {
		s.starts[id] = ends[id]
		if first >= 0 {
			s.starts[id] = min(first, ends[id])
		}
	}
}

func (s *startSearch) list(ctx context.Context, times map[conn.TopicPartition]int64) map[conn.TopicPartition]int64 {
	ctx, cancel := context.WithTimeout(ctx, conn.QuickTimeout)
	defer cancel()
	offsets, err := conn.ListOffsets(ctx, s.client, times)
	for id := range times {
		if _, answered := offsets[id]; !answered {
			s.fail(id, fmt.Errorf("asking its leader: %w", err))
		}
	}
	return offsets
}

func (s *startSearch) fail(id conn.TopicPartition, why error) {
	s.failed[id] = why
	delete(s.starts, id)
}

// lookback is how long before the group began a topic's records still matter.
func (f startFinder) lookback(topic string) time.Duration {
	if slices.Contains(f.changeTopics, topic) {
		return f.inForce().LongestLookback()
	}
	return 0
}
