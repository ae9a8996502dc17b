package rig

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/testkit"
)

const (
	tick           = 100 * time.Millisecond
	ticksPerSecond = int(time.Second / tick)
	hotRecords     = 5 // a tick
	calmPartitions = 16
)

// HotPartition is the partition of the store on which a hot key lives.
const HotPartition = "p3"

// A Load describes the calm traffic, and how it is sent.
type Load struct {
	Rate int // records a second; 200 if 0
	// Endless gives each record a key, a tenant and a version never seen before.
	Endless bool
	// Aborts sends in transactions, and follows every third with an aborted copy.
	Aborts bool
	Kcat   bool
	// Unhindered goes on sending to the other Kafka partitions while one has no leader that answers.
	Unhindered bool
}

// A Cell is one second of one partition of the store.
type Cell struct {
	Second    int64
	Partition string
}

// Counts is how much traffic there was. The cells keep a loss in one place from hiding a repeat in another.
type Counts struct {
	Records  uint64
	Requests map[Cell]uint64
}

// Traffic is a running producer of access logs.
type Traffic struct {
	load Load
	stop func()

	mutex   sync.Mutex
	hot     string // the JSON members that name the hot key, if there is one
	hotRate int
	hotFrom time.Time
	sent    Counts
}

// Traffic sends records until Stop, or the end of the test.
func (r *Rig) Traffic(load Load) *Traffic {
	r.t.Helper()
	load.Rate = cmp.Or(load.Rate, 200)
	tr := &Traffic{load: load, sent: Counts{Requests: map[Cell]uint64{}}}
	sender := r.goSender
	if load.Kcat {
		sender = r.kcatSender
	}
	send, finish := sender(load)
	stopping, done := make(chan struct{}), make(chan error, 1)
	go func() {
		// A tick that is missed is made up for, so the rates hold on a loaded machine.
		for at := time.Now(); ; {
			select {
			case <-stopping:
				done <- finish()
				return
			case <-time.After(time.Until(at)):
			}
			var due [][]byte
			for now := time.Now(); !at.After(now); at = at.Add(tick) {
				due = append(due, tr.lines(at)...)
			}
			if err := send(due); err != nil {
				done <- err
				return
			}
		}
	}()
	tr.stop = sync.OnceFunc(func() {
		close(stopping)
		select {
		case <-r.t.Context().Done():
		case <-time.After(testkit.Patience):
			r.t.Error("the traffic cannot be sent")
		case err := <-done:
			if err != nil && r.t.Context().Err() == nil {
				r.t.Errorf("sending traffic: %v", err)
			}
		}
	})
	r.t.Cleanup(tr.stop)
	return tr
}

// Heat adds a key at that many requests a second. members is JSON, such as `"key":"a"`.
// It begins on a whole second. A part of a window would page as mild harm, and the next would be news of much worse.
func (tr *Traffic) Heat(members string, rate int) {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	if tr.hot == "" {
		tr.hotFrom = time.Now().Truncate(time.Second).Add(time.Second)
	}
	tr.hot, tr.hotRate = members, rate
}

// Cool takes the hot key away.
func (tr *Traffic) Cool() { tr.Heat("", 0) }

// Stop returns what was sent, once Kafka has it all.
func (tr *Traffic) Stop() Counts {
	tr.stop()
	return tr.sent
}

func (tr *Traffic) lines(at time.Time) (lines [][]byte) {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	add := func(members, partition string, count int) {
		lines = append(lines, fmt.Appendf(nil, `{"ts":%d,%s,"partition":%q,"op":"write","count":%d}`, at.UnixMilli(), members, partition, count))
		tr.sent.Records++
		tr.sent.Requests[Cell{at.Unix(), partition}] += uint64(count)
	}
	for range tr.load.Rate / ticksPerSecond {
		n := tr.sent.Records
		partition := fmt.Sprint("p", n%calmPartitions)
		if !tr.load.Endless {
			n %= 10 * calmPartitions
		}
		add(fmt.Sprintf(`"key":"item:%d","tenant":"t%d","client":"web","version":"w%d"`, n, n, n), partition, 1)
	}
	for i := 0; i < hotRecords && tr.hot != "" && !at.Before(tr.hotFrom); i++ {
		add(tr.hot, HotPartition, tr.hotRate/ticksPerSecond/hotRecords)
	}
	return lines
}

func (r *Rig) goSender(load Load) (send func([][]byte) error, finish func() error) {
	ctx := r.t.Context()
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(r.Access), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.MetadataMaxAge(time.Second), kgo.UnknownTopicRetries(-1), kgo.RequestRetries(1000),
	}
	if load.Aborts {
		options = append(options, kgo.TransactionalID(r.Access))
	}
	client := r.Client(options...)
	if load.Unhindered {
		return unhinderedSender(ctx, client)
	}
	produce := func(lines [][]byte) error {
		records := make([]*kgo.Record, len(lines))
		for i, line := range lines {
			records[i] = kgo.SliceRecord(line)
		}
		return client.ProduceSync(ctx, records...).FirstErr()
	}
	finish = func() error { return nil }
	if !load.Aborts {
		return produce, finish
	}
	transact := func(ctx context.Context, lines [][]byte, end kgo.TransactionEndTry) error {
		return cmp.Or(client.BeginTransaction(), produce(lines), client.EndTransaction(ctx, end))
	}
	batches := 0
	return func(lines [][]byte) error {
		err := transact(ctx, lines, kgo.TryCommit)
		if batches++; err == nil && batches%3 == 0 {
			return transact(ctx, lines, kgo.TryAbort)
		}
		return err
	}, finish
}

func unhinderedSender(ctx context.Context, client *kgo.Client) (send func([][]byte) error, finish func() error) {
	var outcome kgo.FirstErrPromise
	return func(lines [][]byte) error {
		for _, line := range lines {
			client.Produce(ctx, kgo.SliceRecord(line), outcome.Promise())
		}
		return nil
	}, outcome.Err
}

func (r *Rig) kcatSender(Load) (send func([][]byte) error, finish func() error) {
	r.t.Helper()
	cmd := exec.Command("kcat", "-P", "-b", r.site.Addr, "-t", r.Access, "-X", "sticky.partitioning.linger.ms=0", "-X", "enable.idempotence=true")
	input, err := cmd.StdinPipe()
	testkit.Must(r.t, err)
	testkit.Start(r.t, cmd)
	return func(lines [][]byte) error {
		for _, line := range lines {
			if _, err := input.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		return nil
	}, input.Close
}
