package replica

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

const (
	checkpointEvery = 5 * time.Second
	// A status goes out after each window, but no more and no less often than this.
	statusAtMostEvery, statusAtLeastEvery = 250 * time.Millisecond, 2 * time.Second
)

// A detectTask runs one source's detector.
type detectTask struct {
	name        string // of the source
	inForce     func() *policy.Policy
	checkpoints checkpointStore
	publisher   *publisher
	reporter    *instrument.Source
	history     history.History
	loadsRead   *loading.State
}

// A detection is one ownership of a source's detector, from its checkpoint until it is given up or fails.
type detection struct {
	*checkpointer
	policy    stagePolicy
	source    *policy.Source // from that policy
	publisher *publisher
	reporter  *instrument.Source
	loadsRead *loading.State
	detector  *detect.Detector
	recorder  *history.Recorder
	harm      *history.HarmRecorder
	stories   *history.StoryRecorder
	pieces    joiner
	next      int64 // offset in the summaries topic

	judged               bool
	committed, published time.Time
	publishedThrough     int64
}

func (t detectTask) run(ctx context.Context) error {
	c, err := t.checkpoints.takeOver(ctx, "detect", t.name)
	if err != nil {
		return err
	}
	defer c.close()
	d := &detection{
		checkpointer: c, policy: stagePolicy{t.inForce(), t.inForce}, publisher: t.publisher, reporter: t.reporter, loadsRead: t.loadsRead,
		recorder: history.NewRecorder(t.name, t.history.Loads), harm: history.NewHarmRecorder(t.name), stories: history.NewStoryRecorder(t.name, t.history),
		pieces: joiner{},
	}
	d.source, err = d.policy.Source(t.name)
	if err != nil {
		return err
	}
	d.detector = detect.New(d.source, d.policy.DetectFor(d.source), detect.Options{Judged: d.noteWindow})
	if err := d.resume(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		fetches, err := conn.Poll(ctx, c.client, time.Now().Add(time.Second))
		d.retune()
		fetches.EachRecord(d.apply)
		if err != nil {
			return err
		}
		if d.detector.HasUpdates() || time.Since(d.committed) >= checkpointEvery {
			if err := d.save(); err != nil {
				return err
			}
		}
		d.publishIfDue()
		d.publishRollUps(d.recorder.Due)
		d.publishRollUps(d.harm.Due)
		d.publishRollUps(d.stories.Due)
	}
	d.publishRollUps(d.recorder.Rest)
	d.publishRollUps(d.stories.Rest)
	return nil
}

// retune hands the detector the policy in force, if that has changed.
func (d *detection) retune() {
	if d.policy.refresh() {
		d.source, _ = d.policy.Source(d.source.Name) // it has the same shape
		d.detector.Retune(d.source, d.policy.DetectFor(d.source))
	}
}

func (d *detection) noteWindow() {
	d.judged = true
	snapshot := d.detector.Status()
	d.recorder.Add(&snapshot, time.Now())
	d.stories.Add(&snapshot)
}

func (d *detection) resume(ctx context.Context) error {
	which, err := d.restore(ctx, func(checkpoint []byte) (err error) {
		d.next, err = d.detector.Restore(checkpoint)
		return err
	})
	if err != nil {
		return err
	}
	var recovery *detect.Recovery
	if which != latestCheckpoint {
		recovery, err = d.recovery(ctx)
		if err != nil {
			return err
		}
	}
	topic := d.names.Summaries()
	partition := d.layout.PartitionOf(topic, d.source.Name)
	start, end, err := conn.Extent(ctx, d.client, topic, partition)
	switch applied := d.detector.Applied(); {
	case err != nil:
		return err
	case applied >= end || d.next > end:
		d.log.Warn("the summaries topic has been made anew, so it is read from its start", "source", d.source.Name)
		d.detector.ForgetOffsets()
		d.next = start
	case applied >= 0 && d.next < start:
		d.log.Warn("retention deleted summaries of windows that were still open", "source", d.source.Name)
		d.metrics.LostOffsets.WithLabelValues(topic).Add(float64(start - d.next))
	}
	d.next, d.publishedThrough = max(d.next, start), d.detector.Applied()
	d.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(d.next)}})
	if recovery == nil {
		return nil
	}
	return d.rebuild(ctx, recovery, end)
}

// recovery returns nil if no sink can have heard of an incident that the summaries could show again.
func (d *detection) recovery(ctx context.Context) (*detect.Recovery, error) {
	const outlastsSummaries = 24 * time.Hour
	told, _, err := d.scanIncidents(ctx, incidentQuery{source: d.source.Name, endedWithin: outlastsSummaries, unreadable: func(error) {}}) // sinks count those
	if len(told) == 0 {
		return nil, err
	}
	d.log.Warn("a detector's checkpoint is lost, so its incidents are rebuilt from the summaries", "source", d.source.Name)
	return d.detector.Recover(told), nil
}

// rebuild folds all the summaries that the last owner can have seen. It commits
// nothing meanwhile, so that the next owner would begin the same recovery.
func (d *detection) rebuild(ctx context.Context, recovery *detect.Recovery, end int64) error {
	for d.next < end {
		fetches, err := conn.Poll(ctx, d.client, time.Now().Add(conn.StepTimeout))
		if fetches.NumRecords() == 0 {
			return cmp.Or(err, ctx.Err(), fmt.Errorf("nothing came from %s in %v", d.names.Summaries(), conn.StepTimeout))
		}
		fetches.EachRecord(d.apply)
		recovery.Hold()
	}
	recovery.Finish(time.Now())
	return nil
}

func (d *detection) apply(record *kgo.Record) {
	if record.Topic != d.names.Summaries() {
		return
	}
	if d.next = record.Offset + 1; record.Attrs.IsControl() || string(record.Key) != d.source.Name {
		return
	}
	message, at, whole := d.pieces.add(record)
	if !whole {
		return
	}
	f, err := flush.Decode(message)
	if err == nil {
		d.detector.Apply(f, at)
	} else if at.Last > d.detector.Applied() {
		d.unreadable("summary", err)
		d.detector.Skip(at)
	}
}

// save commits the incident updates and the checkpoint that follows them, together.
func (d *detection) save() error {
	outcome := d.detector.Take()
	d.recordSpells(outcome.Spells)
	checkpoint, err := d.detector.Checkpoint(d.pieces.oldest(d.next))
	if err != nil {
		return err
	}
	records, err := d.incidentRecords(outcome.Updates)
	if err != nil {
		return err
	}
	if err := d.commit(checkpoint, records); err != nil {
		return err
	}
	d.committed = time.Now()
	d.reporter.Detected(outcome)
	return nil
}

func (d *detection) publishIfDue() {
	since := time.Since(d.published)
	if d.detector.Applied() == d.publishedThrough || since < statusAtMostEvery || !d.judged && since < statusAtLeastEvery {
		return
	}
	d.judged, d.published, d.publishedThrough = false, time.Now(), d.detector.Applied()
	snapshot := d.detector.Status()
	if snapshot.Imprecise {
		d.reporter.Imprecise()
	}
	d.publishStatus(snapshot)
}
