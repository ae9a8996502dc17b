package replica

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

// A summarizeStage reads the input topics, and folds them into summaries.
type summarizeStage struct {
	*supervisor
	cluster     *conn.Cluster
	names       admin.Names
	layout      admin.Layout
	instance    string
	client      *kgo.Client // asks about the main group before the session joins it
	reporters   map[string]*instrument.Source
	board       *status.Board     // says how far the detectors let a backlog be read
	decisions   *oncall.Decisions // list the policies that were accepted
	startPoints *knownStartPoints
}

// A summarizer is one membership of the main consumer group. It keeps nothing
// past a flush: its summaries and its offsets are committed together or not at all.
type summarizer struct {
	summarizeStage
	policy      stagePolicy // that the aggregators are from
	starts      startFinder
	session     *kgo.GroupTransactSession
	watchdog    watchdog
	budget      *conn.FetchBudget
	ends        *conn.EndOffsets
	next        map[conn.TopicPartition]int64 // the offset expected in each Kafka partition
	unstarted   unstartedPartitions
	aggregators []*aggregator
	feeds       map[feedResult]float64
	pauses      pauses
	holds       holds
	workers     workers
	// The aggregators and the feeds share it, so that a Kafka partition's schemas are loaded once for them all.
	unframer *registry.Unframer

	// The accepted policies that the detectors have been told of, as changes: in the open flush, and before.
	telling, told []string
}

type feedResult struct{ feed, result string }

// run works until ctx ends, or until its client must be replaced.
func (stage summarizeStage) run(ctx context.Context, inForce func() *policy.Policy) error {
	s := &summarizer{
		summarizeStage: stage, policy: stagePolicy{inForce(), inForce},
		watchdog: newWatchdog(), budget: conn.NewFetchBudget(), feeds: map[feedResult]float64{}, unframer: stage.cluster.Unframer(),
	}
	s.holds = holds{partitions: map[conn.TopicPartition]*hold{}, rewinds: conn.OffsetsByTopic{}, patience: lookupPatience}
	for _, source := range s.policy.Sources {
		s.aggregators = append(s.aggregators, newAggregator(source.Name, s.names.TopicsOf(source), s.reporters[source.Name], s.unframer))
	}
	if err := s.retune(); err != nil {
		return err
	}
	if err := leaveIfResubscribing(ctx, s.client, s.cluster.Config(), s.names.ConsumedTopics(s.policy.Policy)); err != nil {
		return err
	}
	if err := s.join(); err != nil {
		return err
	}
	var seeking sync.WaitGroup
	defer seeking.Wait()
	defer s.watchdog.close(s.session.Client())
	seeking.Go(func() { s.seekStarts(s.watchdog.ctx) })
	defer s.health.leave()

	window := s.policy.ShortestWindow()
	for ctx.Err() == nil {
		s.ends.Refresh(s.watchdog.ctx)
		s.addPolicyChanges()
		if err := s.read(ctx, summary.NextFlush(time.Now(), window)); err != nil {
			return err
		}
		if err := s.watchdog.within(conn.StepTimeout, s.flush); err != nil {
			s.metrics.Transactions.WithLabelValues("summarize", "aborted").Inc()
			return err
		}
		if s.unstarted.startable.Load() {
			return errRejoin
		}
		if !s.policy.refresh() {
			continue
		}
		if err := s.retune(); err != nil {
			return err
		}
	}
	return nil
}

// retune hands the policy to the aggregators, whose folders must be empty.
func (s *summarizer) retune() error {
	for _, a := range s.aggregators {
		if err := a.retune(s.policy.Policy); err != nil {
			return err
		}
	}
	return nil
}

// addPolicyChanges lets a recent policy explain an incident, as a deploy can.
func (s *summarizer) addPolicyChanges() {
	s.telling = nil
	for _, change := range s.decisions.Changes(time.Now().Add(-s.policy.LongestLookback())) {
		s.telling = append(s.telling, change.ID)
		if slices.Contains(s.told, change.ID) {
			continue
		}
		for _, a := range s.aggregators {
			a.folder.AddChange(change)
		}
	}
}

func (s *summarizer) join() (err error) {
	created := make(chan struct{})
	defer close(created)
	options := slices.Concat(memberOptions(s.cluster.Config(), s.cluster.Config().Group, s.names.ConsumedTopics(s.policy.Policy)...), s.fetchOptions())
	s.session, err = kgo.NewGroupTransactSession(s.cluster.Options(append(options,
		s.watchdog.option(), kgo.TransactionalID(s.names.Join("summarize", s.instance)), kgo.TransactionTimeout(transactionTimeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			s.unstarted.assign(assigned)
			if len(assigned) == 0 { // otherwise it is ready only once it knows where to start
				s.health.join()
			}
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) { s.unstarted.revoke(revoked) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			s.unstarted.revoke(lost)
			s.health.leave()
		}),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			<-created
			return offsets, s.chooseStarts(ctx, offsets)
		}),
	)...)...)
	if err != nil {
		return err
	}
	client, accessTopics := s.session.Client(), s.names.AccessTopics(s.policy.Policy)
	changeTopics := slices.DeleteFunc(slices.Clone(s.policy.Changes.Topics), func(topic string) bool { return slices.Contains(accessTopics, topic) })
	s.ends = conn.NewEndOffsets(client, accessTopics)
	s.starts = startFinder{admin.NewClient(s.cluster, client), client, s.startPoints, changeTopics, s.policy.inForce}
	return nil
}

func (s *summarizer) flush(ctx context.Context) error {
	defer clear(s.feeds)
	var records []*kgo.Record
	tallies, positions := make([]summary.Tally, len(s.aggregators)), s.positions()
	s.reviewHolds(positions)
	for i, a := range s.aggregators {
		var f *flush.Flush
		f, tallies[i] = a.folder.Flush()
		s.report(a, f, positions)
		message, err := f.Encode()
		if err != nil {
			return err
		}
		topic := s.names.Summaries()
		records = append(records, split(topic, s.layout.PartitionOf(topic, a.source.Name), a.source.Name, message)...)
	}
	s.applyPauses()
	if err := s.session.Begin(); err != nil {
		return err
	}
	produceErr := conn.Produce(ctx, s.session.Client(), records)
	committed, err := s.session.End(ctx, kgo.TransactionEndTry(produceErr == nil))
	if err = cmp.Or(produceErr, err); err != nil {
		return fmt.Errorf("committing summaries: %w", err)
	}
	if !committed { // a rebalance: the client has gone back to the committed offsets
		s.metrics.Transactions.WithLabelValues("summarize", "aborted").Inc()
		for _, a := range s.aggregators {
			for _, pace := range a.paces {
				*pace = summary.Pace{}
			}
		}
		return nil
	}
	s.told = s.telling
	s.health.flushed()
	s.health.working(summarizing)
	s.metrics.Transactions.WithLabelValues("summarize", "committed").Inc()
	for i, a := range s.aggregators {
		a.reporter.Summarized(tallies[i], a.explain)
		a.reporter.UnknownCacheWords(a.access.TakeUnknownCacheWords())
	}
	for outcome, count := range s.feeds {
		s.metrics.FeedRecords.WithLabelValues(outcome.feed, outcome.result).Add(count)
	}
	return nil
}

// positions returns the next offset of each Kafka partition that this member holds.
func (s *summarizer) positions() map[conn.TopicPartition]int64 {
	positions, client := map[conn.TopicPartition]int64{}, s.session.Client()
	for _, offsets := range []map[string]map[int32]kgo.EpochOffset{client.CommittedOffsets(), client.UncommittedOffsets()} {
		for topic, partitions := range offsets {
			for number, at := range partitions {
				positions[conn.TopicPartition{Topic: topic, Partition: number}] = at.Offset
			}
		}
	}
	return positions
}
