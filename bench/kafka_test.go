package bench

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

const (
	partitions = 12
	liveRate   = 200_000
)

// A rig is a broker, and a keyheat to run against it.
type rig struct {
	*testing.B
	broker   *kafkatest.Kafka
	producer *kgo.Client
	keyheat  string
	groups   int
}

func newRig(b *testing.B) *rig { return newRigOn(b, kafkatest.Broker(b)) }

func newRigOn(b *testing.B, broker *kafkatest.Kafka) *rig {
	producer := broker.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(20*time.Millisecond), kgo.MaxBufferedRecords(100_000))
	return &rig{B: b, broker: broker, producer: producer, keyheat: testkit.Binary(b)}
}

func (r *rig) send(topic string, i int, line []byte) {
	r.producer.Produce(r.Context(), &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: line}, func(_ *kgo.Record, err error) {
		if err != nil {
			r.Error(err)
		}
	})
}

// fill makes a topic of records that came at rate a second, and have just ended.
func (r *rig) fill(topic string, records, rate int, t *traffic, key func(i int) int) {
	r.broker.CreateTopics(partitions, topic)
	step := time.Second / time.Duration(rate)
	start := time.Now().Add(-step * time.Duration(records))
	for i := range records {
		r.send(topic, i, t.appendJSON(make([]byte, 0, 208), start.Add(step*time.Duration(i)), key(i)))
	}
	testkit.Must(r, r.producer.Flush(r.Context()))
}

func (r *rig) newGroup() string {
	r.groups++
	return fmt.Sprint("bench", r.groups)
}

// groupAtStart returns a new group that will read a topic from its start.
func (r *rig) groupAtStart(topic string) string {
	group := r.newGroup()
	var fromStart kadm.Offsets
	for partition := range int32(partitions) {
		fromStart.AddOffset(topic, partition, 0, -1)
	}
	testkit.Eventually(r, testkit.Patience, func() error { return kadm.NewClient(r.producer).CommitAllOffsets(r.Context(), group, fromStart) })
	return group
}

func (r *rig) replica(group, topic, listen, rest string) *exec.Cmd {
	policy := fmt.Sprintf("kafka: {brokers: [%q], group: %s}\nlisten: %s\nsources: [{name: shop, access: {topics: [%s]}, capacity: {requests: 20000, writes: 10000}}]\n%s",
		r.broker.Addr, group, listen, topic, rest)
	return exec.Command(r.keyheat, "run", "--config", testkit.WriteFile(r, "keyheat.yaml", policy))
}

// drain measures a replica from its start until it has counted a whole topic and judged it.
func (r *rig) drain(topic string, records int) usage {
	const heldWindows = 3 // the last ones of a log that has stopped wait a minute for its senders
	group, listen := r.groupAtStart(topic), testkit.FreeAddr(r)
	cost, _ := usageOf(r.B, r.replica(group, topic, listen, ""), func(replica *testkit.Process) {
		for counted, open := 0.0, math.Inf(1); counted < float64(records) || open > heldWindows; time.Sleep(time.Second) {
			if replica.Exited() {
				r.Fatal("the replica has ended")
			}
			metrics := scrape(listen)
			counted, open = valueOf(metrics, `keyheat_records_total{source="shop"}`, 0), valueOf(metrics, `keyheat_open_windows{source="shop"}`, math.Inf(1))
			if late := valueOf(metrics, `keyheat_rejected_records_total{reason="late",source="shop"}`, 0); late > 0 {
				r.Fatalf("%v records were late, and so cost less", late)
			}
		}
		replica.Stop()
	})
	return cost
}

func scrape(listen string) string {
	response, err := http.Get("http://" + listen + "/metrics")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func valueOf(metrics, series string, otherwise float64) float64 {
	if _, rest, found := strings.Cut(metrics, "\n"+series+" "); found {
		_, _ = fmt.Sscan(rest, &otherwise)
	}
	return otherwise
}

func BenchmarkRun(b *testing.B) {
	const records = 10_000_000
	r, t := newRig(b), newTraffic(64)
	r.fill("zipf", records, liveRate, t, func(int) int { return t.nextKey() })
	var ours, bare usages
	for range rounds {
		consumer := exec.Command(os.Args[0], r.newGroup(), "zipf", fmt.Sprint(records))
		consumer.Env = append(os.Environ(), discardFrom+"="+r.broker.Addr)
		cost, _ := usageOf(b, consumer, nil)
		bare, ours = append(bare, cost), append(ours, r.drain("zipf", records))
	}
	ns := func(u usages) float64 { return u.median().cpuSeconds * 1e9 / records }
	row("`run`, CPU a record, all stages", "a bare, pooled franz-go consumer", "%.2f times (%.0f ns, %.0f ns); %.0f MiB", ns(ours)/ns(bare), ns(ours), ns(bare), ours.median().peakMiB)
}

// BenchmarkPrevious sets run beside the release that KEYHEAT_PREVIOUS_BINARY names. They run
// at the same time, since the machine's speed drifts by more than they differ.
func BenchmarkPrevious(b *testing.B) {
	const records = 10_000_000
	previous := os.Getenv("KEYHEAT_PREVIOUS_BINARY")
	if previous == "" {
		b.Skip("KEYHEAT_PREVIOUS_BINARY is not set")
	}
	r, t := newRig(b), newTraffic(64)
	r.fill("zipf", records, liveRate, t, func(int) int { return t.nextKey() })
	old := *r
	old.keyheat, old.groups = previous, rounds
	var ours, theirs usages
	for range rounds {
		var both sync.WaitGroup
		both.Go(func() { theirs = append(theirs, old.drain("zipf", records)) })
		both.Go(func() { ours = append(ours, r.drain("zipf", records)) })
		if both.Wait(); b.Failed() {
			return
		}
	}
	ns := func(u usages) float64 { return u.median().cpuSeconds * 1e9 / records }
	row("`run`, CPU a record, all stages", "the previous release", "%.2f times (%.0f ns, %.0f ns); %.0f MiB (%.0f MiB)",
		ns(ours)/ns(theirs), ns(ours), ns(theirs), ours.median().peakMiB, theirs.median().peakMiB)
}

func BenchmarkManyKeys(b *testing.B) {
	const records, rate = 10_000_000, 1_000_000
	r, t := newRig(b), newTraffic(1000)
	r.fill("all", records, rate, t, func(i int) int { return i })
	r.fill("tenth", records/10, rate, t, func(i int) int { return i })
	var all, tenth usages
	for range 3 {
		all, tenth = append(all, r.drain("all", records)), append(tenth, r.drain("tenth", records/10))
	}
	large, small := all.median(), tenth.median()
	row("one replica, 1,000 partitions, 10M distinct keys", "itself at a tenth", "%.0f MiB (%.0f MiB); %.2f of the cost a record (%.0f ns, %.0f ns)",
		large.peakMiB, small.peakMiB, large.cpuSeconds/small.cpuSeconds/10, large.cpuSeconds*1e9/records, small.cpuSeconds*1e10/records)
}

// BenchmarkAlert turns one key after another to twice its partition's capacity, each at another moment of a window.
func BenchmarkAlert(b *testing.B) {
	const tick, hotRate = 10 * time.Millisecond, 40_000
	// A key that took over within 15 s would continue the last one's incident.
	const hotFor, spacing = 7 * time.Second, 25200 * time.Millisecond
	r, t, slack, listen := newRig(b), newTraffic(64), slacktest.Start(b), testkit.FreeAddr(b)
	r.broker.CreateTopics(partitions, "live")
	replica := testkit.Start(b, r.replica(r.newGroup(), "live", listen, fmt.Sprintf("notify: {slack: {webhook_url: %q}}", slack.WebhookURL("hot"))))
	replica.AwaitOutput("notify.slack")

	start := time.Now().Add(2 * time.Second).Truncate(time.Second)
	onset := func(round int) time.Time { return start.Add(5*time.Second + time.Duration(round)*spacing) }
	hotKey := func(round int) int { return 5_000_001 + round }
	for now, sent := start, 0; now.Before(onset(rounds - 1).Add(2 * hotFor)); now = now.Add(tick) {
		time.Sleep(time.Until(now.Add(tick)))
		round := int(now.Sub(onset(0)) / spacing)
		hot := !now.Before(onset(0)) && now.Sub(onset(round)) < hotFor
		for i := range int(liveRate * tick.Seconds()) {
			key := t.nextKey() + 100 // without the busiest, no key is near capacity
			if key < 110 {
				key += t.written % 50_000
			}
			if hot && i%(liveRate/hotRate) == 0 {
				key = hotKey(round)
			}
			sent++
			r.send("live", sent, t.appendJSON(make([]byte, 0, 208), now, key))
		}
	}
	testkit.Must(b, r.producer.Flush(b.Context()))
	var delays []float64
	for round := range rounds {
		name := fmt.Sprint("product:", 10_000_000+hotKey(round))
		i := slices.IndexFunc(slack.Messages(), func(m slacktest.Message) bool { return strings.Contains(m.Title(), name) })
		if i < 0 {
			b.Fatalf("%s never reached Slack", name)
		}
		delays = append(delays, slack.Messages()[i].At.Sub(onset(round)).Seconds())
	}
	row("onset of a hot key to the Slack post, at 200,000 records/s", "", "%.1f s (%.1f to %.1f s over %d onsets)", median(delays), slices.Min(delays), slices.Max(delays), rounds)
}
