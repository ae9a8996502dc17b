package replica

import (
	"cmp"
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
)

// runStages runs the stages until ctx ends, or until the topics or the policy's shape are no longer the ones that they began with.
func (r *Replica) runStages(ctx context.Context, client *kgo.Client, layout admin.Layout) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		g           = r.generation
		checkpoints = checkpointStore{r.supervisor, r.cluster, r.names, layout}
		stages      = stageGroup{supervisor: r.supervisor}
		reshaped    error
	)
	stages.Go(func() {
		reshaped = g.follow(ctx, r.cluster.Config(), r.current)
		cancel()
	})
	r.startSummarize(ctx, &stages, checkpoints, client)
	stages.Go(func() {
		r.keepRunning(ctx, followingStatus, boardKeeper{r.supervisor, r.cluster, r.names.Status(), r.board}.run)
	})
	stages.Go(func() {
		orphanCloser{r.supervisor, checkpoints, r.current, r.state.decisions, r.state.history.Incidents, r.board}.run(ctx)
	})
	if admin.UsesRecordsTopic(g.built) {
		stages.Go(func() { r.records.keepTopic(ctx, client, r.names.RecordsTopic()) })
	}
	r.startDetect(ctx, &stages, checkpoints)
	r.startNotify(ctx, &stages, checkpoints)

	err := newTopicMonitor(r.supervisor, r.cluster, client, r.instance, g.built, layout).run(ctx)
	cancel()
	stages.Wait()
	return cmp.Or(err, reshaped)
}

// A stageGroup holds the goroutines of one connection's stages.
type stageGroup struct {
	sync.WaitGroup
	supervisor *supervisor
}

// require keeps an activity running. Until that is seen working, the replica is not ready, for the given reason.
func (g *stageGroup) require(ctx context.Context, activity string, until error, work func(context.Context) error) {
	g.supervisor.health.failing(activity, until)
	g.Go(func() { g.supervisor.keepRunning(ctx, activity, work) })
}

func (r *Replica) startSummarize(ctx context.Context, stages *stageGroup, checkpoints checkpointStore, client *kgo.Client) {
	g, known := r.generation, newKnownStartPoints()
	keeper := startPointKeeper{checkpointStore: checkpoints, topics: r.names.ConsumedTopics(g.built), started: g.started, known: known}
	stage := summarizeStage{
		supervisor: r.supervisor, cluster: r.cluster, names: r.names, layout: checkpoints.layout, instance: r.instance, client: client,
		reporters: g.reporters, board: r.board, decisions: r.state.decisions, startPoints: known,
	}
	stages.require(ctx, storingStartPoints, errStarting, keeper.run)
	stages.require(ctx, summarizing, errJoining, func(ctx context.Context) error { return stage.run(ctx, g.inForce) })
}

// startDetect shares the sources among the replicas. A source's collector goes with its detector.
func (r *Replica) startDetect(ctx context.Context, stages *stageGroup, checkpoints checkpointStore) {
	g, group, topic := r.generation, r.names.Join("detect"), r.names.Summaries()
	var tasks []task
	for _, source := range g.built.Sources {
		partition, reporter := checkpoints.layout.PartitionOf(topic, source.Name), g.reporters[source.Name]
		detector := detectTask{
			name: source.Name, inForce: g.inForce, checkpoints: checkpoints, publisher: r.publisher, reporter: reporter,
			history: r.state.history, loadsRead: r.state.loading.Loads,
		}
		tasks = append(tasks, task{"detect." + source.Name, partition, detector.run})
		if source.Collected() {
			collector := collectTask{supervisor: r.supervisor, name: source.Name, config: source.Collect, inForce: g.inForce, reporter: reporter, records: r.records}
			tasks = append(tasks, task{"collect." + source.Name, partition, collector.run})
		}
	}
	stages.require(ctx, group, errJoining, func(ctx context.Context) error {
		return scheduler{r.supervisor, r.cluster}.share(ctx, group, topic, tasks)
	})
}

// startNotify shares the policy's sinks among the replicas, and winds down those that have left it.
func (r *Replica) startNotify(ctx context.Context, stages *stageGroup, checkpoints checkpointStore) {
	stage := notifyStage{
		checkpoints: checkpoints, scheduler: scheduler{r.supervisor, r.cluster}, decisionsRead: r.state.loading.Decisions,
		dispatching: notify.Setup{Policy: r.current, Decisions: r.state.decisions, Metrics: r.metrics, Log: r.log, StatusURL: r.StatusURL},
	}
	inUse := sink.InUse(r.generation.built.Notify)
	for _, name := range inUse {
		dispatcher := notify.New(name, stage.dispatching)
		deliver := func(ctx context.Context) error { return stage.deliver(ctx, dispatcher, nil) }
		stages.require(ctx, stage.groupOf(name), errJoining, func(ctx context.Context) error { return stage.share(ctx, name, deliver) })
	}
	stages.Go(func() {
		formerSinks{r.supervisor, stage, inUse, r.current.FormerNotify(), &r.formerSinksChecked}.run(ctx)
	})
}
