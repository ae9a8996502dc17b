//go:build integration

package goredis

import (
	"context"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

var (
	modelSeed   = flag.Uint64("model.seed", 1, "chooses the model test's operations, remedies and faults, though not how they interleave")
	modelRounds = flag.Int("model.rounds", 60, "the least number of rounds of the model test")
)

const (
	modelProcesses = 3
	modelWorkers   = 6
	stepsARound    = 24 // for each worker
	cutOneIn       = 25 // requests
)

// In each round, workers run random operations through several processes, while remedies switch, a process may close
// or die, and connections are cut. Each answer is checked as it comes, and all of Redis between rounds.
func TestEveryAnswerIsTheModels(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"node", "cluster"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(deploy(t, kind))
			began := time.Now()
			// A slow machine takes more rounds to have tried everything.
			for round := 0; !t.Failed() && (round < *modelRounds || len(w.untried()) > 0); round++ {
				if round >= *modelRounds && time.Since(began) > testkit.Patience {
					t.Fatalf("after %d rounds, these never happened: %v", round, w.untried())
				}
				w.playRound()
				w.settle()
			}
			w.finish()
			t.Logf("-model.seed=%d: %v", *modelSeed, w.happened())
		})
	}
}

// A subject is one part of the library, with its model.
type subject interface {
	// entry picks its remedies.
	entry(*rand.Rand) keyheattest.Entry
	// step runs one operation, and checks its answer.
	step(*rand.Rand, *process)
	// settle checks Redis while nothing runs or fails.
	settle(*rand.Rand, *process)
}

type world struct {
	*deployment
	random    *rand.Rand
	processes []*process
	counters  []*counterModel
	subjects  []subject
	isCalm    atomic.Bool // no connection is cut

	mu      sync.Mutex
	hotlist []keyheattest.Entry // by subject
	offered []keyheattest.Entry // at any time in this round
	events  map[string]uint64
}

func newWorld(d *deployment) *world {
	w := &world{deployment: d, random: rand.New(rand.NewPCG(*modelSeed, 0)), events: map[string]uint64{}}
	w.counters = []*counterModel{{world: w, key: "likes:1"}, {world: w, key: "likes:{2}"}}
	w.subjects = []subject{w.counters[0], w.counters[1], newPriceModel(w), newBankModel(w)}
	w.hotlist = make([]keyheattest.Entry, len(w.subjects))
	for range modelProcesses {
		w.processes = append(w.processes, w.start())
	}
	return w
}

func (w *world) fork() *rand.Rand { return rand.New(rand.NewPCG(w.random.Uint64(), 0)) }

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (w *world) playRound() {
	w.offered = slices.Clone(w.hotlist)
	w.isCalm.Store(false)
	var playing sync.WaitGroup
	for worker := range modelWorkers {
		random, p := w.fork(), w.processes[worker%modelProcesses]
		playing.Go(func() {
			for range stepsARound {
				if worker == 0 && random.IntN(stepsARound) == 0 {
					w.disturb(random)
				}
				pick(random, w.subjects...).step(random, p)
			}
		})
	}
	playing.Wait()
}

func (w *world) disturb(random *rand.Rand) {
	switch p := pick(random, w.processes...); random.IntN(8) {
	case 0:
		p.hasStopped.Store(true)
		p.isDead.Store(true)
		w.count("deaths")
	case 1:
		if !p.hasStopped.Swap(true) {
			_ = w.sendBatches(p, p.client.Close) // what it could not send stays in doubt
			w.count("closes")
		}
	default:
		w.switchRemedies(random)
	}
}

func (w *world) switchRemedies(random *rand.Rand) {
	w.mu.Lock()
	for i, s := range w.subjects {
		if random.IntN(2) == 0 {
			w.hotlist[i] = s.entry(random)
			w.offered = append(w.offered, w.hotlist[i])
		}
	}
	hotlist := slices.DeleteFunc(slices.Clone(w.hotlist), func(e keyheattest.Entry) bool { return len(e.Apply) == 0 })
	w.mu.Unlock()
	w.keyheat.SetHotlist(hotlist...)
}

// wasOffered reports whether a remedy has been on for a key at any time in this round.
func (w *world) wasOffered(key string, action core.Action) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.offered, func(e keyheattest.Entry) bool {
		return e.Key == key && slices.ContainsFunc(e.Apply, func(r remedy) bool { return r.Action == action })
	})
}

// sendBatches runs a Flush or a Close, after which all that the process had acknowledged must be in Redis.
func (w *world) sendBatches(p *process, send func() error) error {
	var held []addSet
	for _, m := range w.counters {
		held = append(held, m.heldBy(p))
	}
	if err := send(); err != nil {
		return err
	}
	for i, m := range w.counters {
		m.arrived(held[i])
	}
	return nil
}

func (w *world) settle() {
	w.bringToRest()
	for i, p := range w.processes {
		if p.hasStopped.Load() {
			w.processes[i] = w.start()
		}
	}
	for _, s := range w.subjects {
		s.settle(w.random, pick(w.random, w.processes...))
	}
}

// bringToRest leaves no write on its way.
func (w *world) bringToRest() {
	w.isCalm.Store(true)
	for _, p := range w.processes {
		if p.hasStopped.Load() {
			p.bury()
		} else {
			testkit.Must(w.t, w.sendBatches(p, func() error { return p.counter.Flush(w.t.Context()) }))
		}
	}
	// By its second answer, a server has run what the dead had already written to their sockets.
	for _, s := range slices.Concat(w.servers, w.servers) {
		testkit.Must(w.t, s.Ping(w.t.Context()).Err())
	}
}

// finish kills every process with its counters split, and has a new one fold them.
func (w *world) finish() {
	if w.t.Failed() {
		return
	}
	w.hotlist = []keyheattest.Entry{hot(w.counters[0].key, "counter", split(4)), hot(w.counters[1].key, "counter", split(4)), {}, {}}
	w.keyheat.SetHotlist(w.hotlist[:2]...)
	w.playRound()
	for _, p := range w.processes {
		p.hasStopped.Store(true)
		p.isDead.Store(true)
	}
	w.bringToRest()
	w.keyheat.SetHotlist()
	heir := w.start()
	await(w.t, "listed splits", func() int64 { return w.admin.HLen(w.t.Context(), splitsKey).Val() }, 0)
	var totals []int64
	for _, m := range w.counters {
		totals = append(totals, m.calmTotal(heir))
	}
	for i, m := range w.counters {
		w.awaitFolded(m.key, totals[i])
	}
}

func (w *world) count(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events[event]++
}

func (w *world) happened() map[string]uint64 {
	records := w.keyheat.Records()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, action := range []core.Action{core.SplitKey, core.BatchWrites, core.LocalCache, core.LimitKey} {
		w.events[action.String()] = records.Absorbed(action)
	}
	return w.events
}

func (w *world) untried() []string {
	needed := []string{"deaths", "closes", "adds in doubt", "resets", "transfers under a limit", "batch_writes", "local_cache", "limit_key"}
	if w.kind == "cluster" {
		needed = append(needed, "split_key")
	}
	happened := w.happened()
	return slices.DeleteFunc(needed, func(event string) bool { return happened[event] > 0 })
}

// errDead is one that go-redis does not retry.
var errDead = errors.New("the process is dead")

// succeeded fails the test on any error but that of a cut connection or a dead process.
func (w *world) succeeded(what string, err error) bool {
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, errDead) {
		w.t.Errorf("-model.seed=%d: %s: %v", *modelSeed, what, err)
	}
	return err == nil
}

type process struct {
	client  *client.Client
	redis   redis.UniversalClient
	steady  redis.UniversalClient // never cut, since a cut breaks a pipeline with no remedy too
	counter *Counter
	prices  *client.Cache[priceKey, string]

	hasStopped, isDead atomic.Bool

	mu     sync.Mutex
	random *rand.Rand // for its connections
}

func (w *world) start() *process {
	p := &process{client: w.keyheat.NewClient(), steady: w.connect(nil), random: w.fork()}
	p.redis = w.connect(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &frailConn{Conn: conn, world: w, process: p}, nil
	})
	Instrument(p.client, p.redis)
	Instrument(p.client, p.steady)
	p.counter = newCounter(p.client, p.redis, quickLooks)
	p.prices = client.NewCache(p.client, func(ctx context.Context, key priceKey) (string, error) {
		return p.redis.HGet(ctx, key.StoreKey(), key.tenant).Result()
	})
	return p
}

// bury closes Redis first, so that nothing more is sent.
func (p *process) bury() {
	_ = errors.Join(p.redis.Close(), p.steady.Close(), p.client.Close()) // a dead process's batches are dropped
}

// A frailConn loses a request, or waits for its reply and loses that. So nothing is run after its caller has given up.
type frailConn struct {
	net.Conn
	world      *world
	process    *process
	losesReply atomic.Bool
	isBroken   atomic.Bool
}

func (c *frailConn) Write(request []byte) (int, error) {
	c.process.mu.Lock()
	isCut, isSent := c.process.random.IntN(cutOneIn) == 0, c.process.random.IntN(3) > 0
	c.process.mu.Unlock()
	isCut = isCut && !c.world.isCalm.Load()
	if c.process.isDead.Load() {
		return 0, errDead
	}
	if c.isBroken.Load() || (isCut && !isSent) {
		c.isBroken.Store(true)
		return 0, io.ErrUnexpectedEOF
	}
	c.losesReply.Store(isCut)
	return c.Conn.Write(request)
}

func (c *frailConn) Read(reply []byte) (int, error) {
	if c.isBroken.Load() {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := c.Conn.Read(reply)
	if c.losesReply.Load() {
		c.isBroken.Store(true)
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}
