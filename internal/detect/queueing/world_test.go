package queueing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

// Every timeline is calm until its trouble begins.
const (
	troubleBegins = 45.0
	troubleLasts  = 30.0
	resolveAfter  = 15.0
	settlesWithin = resolveAfter + 12 // the calm after which an incident must have resolved
)

// A world is one run of one case. The case adjusts it, adds flows and calls run.
type world struct {
	shape
	queuemodel.Clock
	t   *testing.T
	rng *rand.Rand

	troubleEnds, ends, pagesWithin float64

	nodes    []*queuemodel.Node // the partitions, or the origin alone
	gateway  *queuemodel.Node   // if set, connections that all partitions share
	expiries map[string]float64 // what the cache holds
	people   population
	ordinary flow
	flows    []*flow

	lastID       int
	innocentKeys []string
	guiltyKeys   map[string]bool
	tallies      []*tally
	log          *accessLog
	updates      []alert.Incident
}

func newWorld(t *testing.T, s shape, seed uint64) *world {
	w := &world{shape: s, t: t, rng: rand.New(rand.NewPCG(seed, 0)), guiltyKeys: map[string]bool{}, lastID: 100_000}
	w.troubleEnds, w.pagesWithin = troubleBegins+troubleLasts, pagesWithin
	w.ends = w.troubleEnds + settlesWithin + 2*s.timeout + 3
	w.ordinary = flow{rate: s.rate}
	w.flows = []*flow{&w.ordinary}
	if s.cache == noCache {
		w.people = w.newPopulation(max(3000/s.partitions, 100))
		for range s.partitions {
			w.nodes = append(w.nodes, w.newNode(s.workers))
		}
		return w
	}
	w.people = w.newPopulation(int(refillSeconds*s.capacity()) / s.partitions)
	w.nodes = []*queuemodel.Node{w.newNode(s.workers)}
	w.warmCache()
	return w
}

func (w *world) newNode(workers int) *queuemodel.Node {
	return &queuemodel.Node{Clock: &w.Clock, Idle: workers, Timeout: w.timeout, QueueLimit: w.queueLimit, Throttles: w.throttles, Slowdown: 1}
}

func (w *world) inTrouble() bool { return troubleBegins <= w.Now && w.Now < w.troubleEnds }

// ramp rises from 0 to 1 over the first seconds of the trouble.
func (w *world) ramp(seconds float64) float64 {
	return min(max((w.Now-troubleBegins)/seconds, 0), 1)
}

// noisy returns a log-normal value with the given mean.
func (w *world) noisy(mean float64) float64 {
	const sigma = 0.5
	return mean * math.Exp(sigma*w.rng.NormFloat64()-sigma*sigma/2)
}

func (w *world) newKey(kind string) []byte {
	w.lastID += 1 + w.rng.IntN(50)
	return []byte(w.keys.spell(kind, w.lastID))
}

func (w *world) newInnocentKey(kind string) []byte {
	key := w.newKey(kind)
	w.innocentKeys = append(w.innocentKeys, string(key))
	return key
}

// needs skips a shape on which the case cannot be staged.
func (w *world) needs(has bool, what string) {
	if !has {
		w.t.Skip("needs " + what)
	}
}

func (w *world) run() {
	for _, f := range w.flows {
		w.start(f)
	}
	w.runSeconds(w.AdvanceTo)
}

// runSeconds has produce make each second's records, and hands them to the detector.
func (w *world) runSeconds(produce func(until float64)) {
	w.log = newAccessLog(w.t, w.shape)
	w.log.stallEnds = w.troubleEnds + 5
	for second := 1.0; second <= w.ends; second++ {
		produce(second)
		w.log.flush(second)
	}
	w.updates = w.log.Finish()
}

// dispatch takes a request through the store, and calls done when its client has the answer.
func (w *world) dispatch(r *request, done func()) {
	answer := func() {
		w.After(w.noisy(w.latency-w.meanWork())+r.elsewhere, func() {
			w.finish(r)
			done()
		})
	}
	switch {
	case w.cache != noCache:
		w.lookUp(r, done)
	case w.gateway != nil:
		w.gateway.Acquire(&r.Request, answer, func() {
			w.nodes[r.partition].Serve(&r.Request, func() {
				w.gateway.Release()
				answer()
			})
		})
	default:
		w.nodes[r.partition].Serve(&r.Request, answer)
	}
}

// finish counts and logs a request that ends now.
func (w *world) finish(r *request) {
	w.count(r)
	r.Partition = w.people.partitions[r.partition]
	w.log.add(r, w.Now)
}

func (w *world) count(r *request) {
	r.LatencyMS = (w.Now - r.Sent) * 1000
	if r.guilty && !w.guiltyKeys[string(r.Key)] {
		w.guiltyKeys[string(r.Key)] = true
	}
	for _, t := range w.tallies {
		t.add(r)
	}
}

func numbered(format string, n int) (names [][]byte) {
	for i := range n {
		names = append(names, fmt.Appendf(nil, format, i))
	}
	return names
}
