package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/oncall"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/status"
	"github.com/keyheat/keyheat/internal/stored"
	"github.com/keyheat/keyheat/internal/telemetry"
)

const (
	firstRetry, slowestRetry = 250 * time.Millisecond, 3 * time.Second
	warnEvery                = 30 * time.Second
	maxQueuedStatuses        = 1000
)

// A Replica is one member of the consumer group. It runs all three stages.
type Replica struct {
	policy    *policy.Policy
	cluster   *Cluster
	board     *status.Board
	metrics   *telemetry.Metrics
	log       *slog.Logger
	reporters map[string]*telemetry.Source

	acls     []ACL
	instance string
	started  time.Time
	layout   layout      // of the topics, as they were on connecting
	marks    *knownMarks // since connecting
	client   atomic.Pointer[kgo.Client]
	health   health
	warnings sync.Map // of *rate.Sometimes, by a fixed set of activities
}

// NewReplica returns a replica that will keep board and metrics up to date.
func NewReplica(p *policy.Policy, board *status.Board, metrics *telemetry.Metrics, log *slog.Logger) (*Replica, error) {
	cluster, err := NewCluster(p.Kafka, log)
	if err != nil {
		return nil, err
	}
	r := &Replica{
		policy: p, cluster: cluster, board: board, metrics: metrics, log: log, reporters: map[string]*telemetry.Source{},
		instance: cmp.Or(p.Kafka.InstanceID, rand.Text()), started: time.Now(), acls: cluster.ACLs(p),
		health: health{problem: errStarting, stopped: map[string]error{}},
	}
	for _, source := range p.Sources {
		r.reporters[source.Name] = metrics.Source(source.Name, log)
	}
	for _, stage := range []string{"summarize", "detect", "notify"} {
		metrics.Transactions.WithLabelValues(stage, "committed")
		metrics.Transactions.WithLabelValues(stage, "aborted")
	}
	return r, nil
}

// Run works until ctx ends, and then commits what it has read and leaves its
// groups. It outlasts any failure of Kafka, which it logs and Ready reports.
// Its error is a policy that the topics cannot serve.
func (r *Replica) Run(ctx context.Context) (refusal error) {
	r.keepRunning(ctx, connecting, func(ctx context.Context) error {
		err := r.serve(ctx)
		if errors.Is(err, errShortRetention) {
			refusal = err
			return nil
		}
		return err
	})
	return refusal
}

// serve runs the stages until ctx ends, or until the topics are no longer the ones that they began with.
func (r *Replica) serve(ctx context.Context) error {
	client, err := r.connect(ctx)
	if err != nil {
		r.health.set(err)
		return err
	}
	r.health.working(connecting)
	r.marks = newKnownMarks()
	r.client.Store(client)
	defer client.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stages sync.WaitGroup
	run := func(name string, until error, stage func(context.Context) error) {
		r.health.failing(name, until)
		stages.Go(func() { r.keepRunning(ctx, name, stage) })
	}
	share := func(group, topic string, duties ...duty) {
		run(group, errJoining, func(ctx context.Context) error { return r.shareDuties(ctx, group, topic, duties) })
	}
	run(markingStarts, errStarting, r.keepMarks)
	run(summarizing, errJoining, r.summarize)
	stages.Go(func() { r.keepRunning(ctx, followingStatus, r.keepBoard) })

	var detections []duty
	for _, source := range r.policy.Sources {
		detections = append(detections, duty{"detect." + source.Name, r.layout.partitionOf(r.cluster.summaries(), source.Name),
			func(ctx context.Context) error { return r.detect(ctx, source) }})
	}
	share(r.cluster.name("detect"), r.cluster.summaries(), detections...)
	for _, name := range sink.InUse(r.policy.Notify) {
		dispatcher := notify.New(name, notify.Setup{Policy: policy.NewCurrent(r.policy), Book: oncall.NewBook(), Metrics: r.metrics, Log: r.log})
		share(r.cluster.name("notify", dispatcher.Name()), r.cluster.Incidents(),
			duty{"notify." + dispatcher.Name(), 0, func(ctx context.Context) error { return r.deliver(ctx, dispatcher) }})
	}
	err = r.watch(ctx, client)
	cancel()
	stages.Wait()
	return err
}

// keepBoard follows the statuses. There may be none to read, so it counts as working once it has not failed at once.
func (r *Replica) keepBoard(ctx context.Context) error {
	settled := time.AfterFunc(slowestRetry, func() { r.health.working(followingStatus) })
	defer settled.Stop()
	return r.followStatus(ctx)
}

// PublishChange sends a change to the policy's first changes topic.
func (r *Replica) PublishChange(ctx context.Context, change correlate.Change) error {
	client := r.client.Load()
	if client == nil {
		return errors.New("not yet connected to Kafka")
	}
	return r.cluster.PublishChange(ctx, client, r.policy.Changes.Topics[0], change)
}

func (r *Replica) connect(ctx context.Context) (*kgo.Client, error) {
	client, err := r.cluster.Connect(ctx, kgo.MaxBufferedRecords(maxQueuedStatuses), kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(stepTimeout))
	if err != nil {
		return nil, err
	}
	if err = r.cluster.EnsureTopics(ctx, client, r.cluster.OwnTopics(r.policy)); err == nil {
		r.layout, _, err = r.cluster.describe(ctx, client, r.cluster.Topics(r.policy))
	}
	for _, topic := range r.cluster.OwnTopics(r.policy) {
		if err == nil && r.layout[topic.Name].partitions == 0 {
			err = fmt.Errorf("topic %s is not yet known to every broker", topic.Name)
		}
	}
	if err != nil {
		defer client.Close()
		standings, _ := r.cluster.audit(ctx, client, r.policy, r.instance) // it may explain the failure
		return nil, cmp.Or(missingError(standings.Missing(r.acls)), err)
	}
	for _, problem := range r.cluster.misconfigured(ctx, client, r.policy) {
		if errors.Is(problem, errShortRetention) {
			client.Close()
			return nil, problem
		}
		r.log.Warn(problem.Error())
	}
	r.log.Info("connected to Kafka", "group", r.cluster.config.Group, "instance", r.instance)
	return client, nil
}

// keepRunning starts work again after each failure, until it returns nil or ctx ends.
func (r *Replica) keepRunning(ctx context.Context, name string, work func(context.Context) error) {
	for wait := firstRetry; ctx.Err() == nil; wait = min(2*wait, slowestRetry) {
		began := time.Now()
		err := work(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if errors.Is(err, errRejoin) {
			r.log.Info("joining the group again", "reason", err.Error())
		} else {
			r.health.failing(name, err)
			r.warn(name+" failed and will be tried again", err)
		}
		if time.Since(began) > stepTimeout {
			wait = firstRetry
		}
		pause(ctx, wait)
	}
}

// warn logs a failure, unless the same activity has done so lately.
func (r *Replica) warn(activity string, err error) {
	limiter, _ := r.warnings.LoadOrStore(activity, &rate.Sometimes{First: 2, Interval: warnEvery})
	limiter.(*rate.Sometimes).Do(func() { r.log.Error(activity, "error", err.Error()+advice(err)) })
}

func (r *Replica) unreadable(kind string, err error) {
	reason := "corrupt"
	if errors.Is(err, stored.ErrNewer) {
		reason = "newer_version"
	}
	r.metrics.Unreadable.WithLabelValues(kind, reason).Inc()
	r.warn("a stored "+kind+" cannot be read", err)
}
