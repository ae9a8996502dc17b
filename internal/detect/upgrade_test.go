package detect_test

import (
	"math"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/golden"
)

// Each fixture was written by the last release with its version, after this many flushes of its timeline at seed 0.
const upgradedAt = 50

func upgradedFrom(t *testing.T, fixture string, line timeline) (d *detect.Detector, carryOn func() []alert.Incident) {
	t.Parallel()
	d = (&flusher{TB: t, policy: line.policy(t)}).detector()
	from, err := d.Restore(golden.Frozen(t, fixture, nil))
	if err != nil {
		t.Fatal(err)
	}
	return d, func() []alert.Incident {
		applyFrom(d, slices.Collect(line.flushes(t, 0)), from)
		return d.Take().Updates
	}
}

func TestBaselinesOfVersion1CarryOn(t *testing.T) {
	d, carryOn := upgradedFrom(t, "baselines.v1", timeline{
		source: "capacity: {requests: 300}", seconds: 110, flows: even(flow{key: "k", partition: "p3", rate: 20}, hot("k", 40, 0)),
		effects: []effect{{from: upgradedAt, partition: "p1", alter: slowed(10)}},
	})
	open := d.Status().Incidents[0]
	updates := carryOn()

	slow := updates[0]
	if slow.Partition != "p1" || math.Abs(secondsOf(slow.At)-upgradedAt-9) > 1 || slow.Harm.Usual < 1 || slow.Harm.Usual > 3 {
		t.Errorf("a node that turns slow at once is not judged by its old baseline:\n%s%s", outline(updates), wording.Text(&slow))
	}
	i := slices.IndexFunc(updates, func(in alert.Incident) bool { return in.Key == "k" })
	if hot := updates[i]; hot.ID != open.ID || hot.Seq != open.Seq+1 || math.Abs(hot.Evidence.Blame.UsualRate-20) > 5 {
		t.Errorf("the open incident goes on as %s", wording.Text(&hot))
	}
}

func TestCostlyKeyOfVersion2KeepsItsIncident(t *testing.T) {
	if testkit.UnderRace() {
		t.Skip("it is long, and has no goroutines to watch")
	}
	const ends = 140 // after an update that is due
	d, carryOn := upgradedFrom(t, "costly-key.v2", timeline{
		seconds: ends + 70, flows: even(flow{key: "flags", partition: "p3", rate: 200}, flow{key: "board", partition: "p3", from: 40, to: ends, rate: 5}),
		effects: []effect{waits("p3", 40, 40, ends), costs("board", 150, false)},
	})
	open := d.Status().Incidents[0]
	if open.Key != "board" || open.Severity != alert.Page || open.State != alert.Firing {
		t.Fatalf("it holds %s", wording.Text(&open))
	}
	updates := carryOn()
	if len(updates) < 2 {
		t.Fatalf("it is not updated and then resolved:\n%s", outline(updates))
	}
	for i, in := range updates {
		same := in.ID == open.ID && in.Seq == open.Seq+1+i && verdictOf(in) == verdictOf(open) && in.ReopenedAt.IsZero()
		if !same || (in.State == alert.Resolved) != (i == len(updates)-1) {
			t.Fatalf("update %d does not carry on %s:\n%s", i, open.ID, outline(updates))
		}
	}
	if ended := secondsOf(updates[len(updates)-1].EndedAt); ended != ends {
		t.Errorf("it ended at %v s", ended)
	}
}

func TestLongPollsRaiseNothingWhileVersion2IsLearntAfresh(t *testing.T) {
	d, carryOn := upgradedFrom(t, "long-polls.v2", timeline{
		seconds: 150, flows: even(flow{key: "poll:*", keys: 1e4, rate: 100}), effects: []effect{costs("poll:", 25_000, false)},
	})
	if updates := carryOn(); len(updates) > 0 {
		t.Errorf("got\n%s", outline(updates))
	}
	if usual := d.Status().Usual; !usual.Known || len(usual.Classes) != 2 {
		t.Errorf("it has learnt %+v", usual)
	}
}
