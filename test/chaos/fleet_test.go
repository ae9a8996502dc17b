//go:build integration

package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

const (
	hotRate = 4 * rig.Capacity
	// Detection should be back in 15 s, and the tests log how long it took. They
	// fail only at this, which a loaded machine does not reach by itself.
	slowestRecovery = 45 * time.Second
	pastSession     = 8 * time.Second
)

// A setup is one way to run the group.
type setup struct {
	protocol  string
	stableIDs bool
}

func (s setup) String() string {
	return s.protocol + map[bool]string{true: "+instance_id"}[s.stableIDs]
}

// A fleet is a group of replicas in the middle of an incident, which must outlast whatever is done to them.
type fleet struct {
	*rig.Rig
	setup
	t          *testing.T
	replicas   []*rig.Replica
	traffic    *rig.Traffic
	incidents  *rig.Incidents
	partitions int
}

func newFleet(t *testing.T, site *rig.Site, s setup, load rig.Load) *fleet {
	const partitions = 6
	f := &fleet{Rig: site.Rig(t, partitions), setup: s, t: t, partitions: partitions}
	f.Policy = rig.Policy{Source: "lateness: 2s", Detect: "resolve_after: 4s, update_every: 1s"}
	if s.stableIDs {
		f.Policy.Slack = f.BotToken()
	}
	f.scale(1)
	f.incidents, f.traffic = f.Incidents(), f.Traffic(load)
	f.traffic.Heat(`"key":"likes:post:7"`, hotRate)
	f.AwaitMessages(1)
	// Two more updates, so that no blow falls in the middle of that post.
	f.awaitDetection(time.Now(), f.replicas[0])
	return f
}

func (f *fleet) launch(i int) {
	if f.Policy.Kafka = "protocol: " + f.protocol; f.stableIDs {
		f.Policy.Kafka += fmt.Sprint(", instance_id: keyheat-", i)
	}
	f.replicas[i] = f.Launch()
}

func (f *fleet) scale(count int) {
	for len(f.replicas) > count {
		f.stop(len(f.replicas) - 1)
		f.replicas = f.replicas[:len(f.replicas)-1]
	}
	for len(f.replicas) < count {
		f.replicas = append(f.replicas, nil)
		f.launch(len(f.replicas) - 1)
	}
	f.awaitReady()
}

func (f *fleet) stop(i int) {
	if code := f.replicas[i].Stop(); code != 0 {
		f.t.Errorf("%s exited with %d", f.replicas[i], code)
	}
}

func (f *fleet) awaitReady() {
	for _, replica := range f.replicas {
		replica.AwaitReady()
	}
}

// awaitDetection returns how long after a moment its window was complete, judged and served by a replica.
func (f *fleet) awaitDetection(moment time.Time, witness *rig.Replica) time.Duration {
	f.t.Helper()
	witness.Await(func() error {
		time.Sleep(100 * time.Millisecond)
		return judged(moment, witness)
	})
	return time.Since(moment).Round(100 * time.Millisecond)
}

// judged returns nil once a replica serves a window that is later than the moment.
func judged(moment time.Time, witness *rig.Replica) error {
	var top struct{ At time.Time }
	body, err := witness.Get("/api/v1/top")
	if err == nil && (json.Unmarshal(body, &top) != nil || !top.At.After(moment)) {
		return fmt.Errorf("no window after %v has been judged: %.200s", moment, body)
	}
	return err
}

// victim takes turns between the detector's owner, Slack's and any replica.
func (f *fleet) victim(turn int) (index int, witness *rig.Replica) {
	time.Sleep(rand.N(time.Second))
	index = rand.N(len(f.replicas))
	if tasks := []string{"detect." + rig.Source, "notify.slack"}; turn%3 < len(tasks) {
		index = f.Owner(f.replicas, tasks[turn%3])
	}
	return index, f.replicas[(index+1)%len(f.replicas)]
}

// kill replaces every other victim at once, and the rest only when the survivors have recovered.
func (f *fleet) kill(turn int) time.Duration {
	i, witness := f.victim(turn)
	atOnce := turn%2 == 1
	f.replicas[i].Kill()
	died := time.Now()
	if atOnce {
		f.launch(i)
	}
	took := f.awaitDetection(died, witness)
	f.t.Logf("kill %d, replaced at once: %v; back in %v", turn+1, atOnce, took)
	if !atOnce {
		f.launch(i)
	}
	f.awaitReady()
	return took
}

func (f *fleet) freeze(turn int) time.Duration {
	i, witness := f.victim(turn)
	f.replicas[i].Signal(syscall.SIGSTOP)
	frozen := time.Now()
	took := f.awaitDetection(frozen, witness)
	time.Sleep(pastSession - took)
	f.replicas[i].Signal(syscall.SIGCONT)
	f.awaitDetection(time.Now(), f.replicas[i])
	f.awaitReady()
	return took
}

func (f *fleet) addPartitions() {
	f.partitions += 2
	added, err := f.Admin.UpdatePartitions(f.Context(), f.partitions, f.Access)
	testkit.Must(f.t, err)
	testkit.Must(f.t, added.Error())
	f.Eventually(func() error {
		offsets, err := f.Admin.FetchOffsets(f.Context(), f.Group)
		for partition := range int32(f.partitions) {
			if offset, _ := offsets.Lookup(f.Access, partition); offset.At <= 0 {
				return fmt.Errorf("nothing of Kafka partition %d has been committed (%w)", partition, err)
			}
		}
		return nil
	})
}

func (f *fleet) rollPolicy(owner string) {
	f.Policy.Source = fmt.Sprintf(`lateness: 2s, keys: [{match: "likes:*", data: counter, owner: %s}]`, owner)
	for i := range f.replicas {
		f.stop(i)
		f.launch(i)
		f.replicas[i].AwaitReady()
	}
	f.incidents.Await("follows the new policy", func(in alert.Incident) bool { return in.Rule != nil && in.Rule.Owner == owner })
}

func (f *fleet) report(blow string, recoveries []time.Duration) {
	slices.Sort(recoveries)
	f.t.Logf("%s: detection was back after %d %s in %v", f.setup, len(recoveries), blow, recoveries)
	if slowest := slices.Max(recoveries); slowest > slowestRecovery {
		f.t.Errorf("detection was away for %v", slowest)
	}
}

// finish ends the incident, and checks all that was said of it and all that was counted.
// steady says that the traffic was never held up, so that no record can have been late.
func (f *fleet) finish(steady bool) {
	f.awaitDetection(time.Now(), f.replicas[0])
	cooled := time.Now()
	f.traffic.Cool()
	f.incidents.AwaitState(alert.Resolved)
	updates := f.incidents.Updates()
	for i, in := range updates {
		switch whole := !in.Partial && in.At.Before(cooled.Add(-time.Second)); {
		case in.ID != updates[0].ID || in.Seq != i+1:
			f.t.Fatalf("update %d of %s is number %d of %s: %s", i+1, updates[0].ID, in.Seq, in.ID, in.Summary)
		case in.State == alert.Resolved && in.At.Before(cooled):
			f.t.Errorf("it was resolved at %v, and the key was hot until %v", in.At, cooled)
		case in.State == alert.Firing && (in.Rate.Low > hotRate || steady && whole && in.Rate.Low < hotRate):
			f.t.Errorf("the rate at %v is given as %v, and was %d", in.At, in.Rate.Low, hotRate)
		}
	}
	f.AwaitMessages(2)
	f.RequireCountedOnce(f.traffic.Stop())
	if messages := f.Messages(); len(messages) != 2 || len(f.Slack.Messages()) > 3 || f.stableIDs && messages[1].Thread != messages[0].Timestamp {
		f.t.Errorf("want the page, its advice and its end in Slack, not %+v", f.Slack.Messages())
	}
	f.t.Logf("%s: one incident, in %d updates", f.setup, len(updates))
}
