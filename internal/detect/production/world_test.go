package production

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

// A world is one run of one service. A case adds its causes, and calls run.
type world struct {
	service
	population
	queuemodel.Clock
	t   *testing.T
	rng *rand.Rand

	ends, dayPhase float64
	weightsSoFar   []float64 // of the routes
	connections    int       // if set, ordinary clients have no more requests than this in flight
	servers        []*queuemodel.Node
	nodeNames      [][]byte
	expiries       map[string]float64 // what the cache holds
	effects        []func(*request)   // each may change a request on its way to its node

	causes  []*cause
	truth   truth
	log     *queuemodel.Log
	updates []alert.Incident
}

func newWorld(t *testing.T, s service, name string, seed uint64) *world {
	allRuns.begin()
	w := &world{
		service: s, population: newPopulation(), t: t, nodeNames: numbered("node-%d", s.nodes),
		rng: rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(name))))),
	}
	w.dayPhase = w.rng.Float64()
	weight := 0.0
	for _, rt := range s.routes {
		weight += rt.weight
		w.weightsSoFar = append(w.weightsSoFar, weight)
	}
	for range s.nodes {
		w.servers = append(w.servers, &queuemodel.Node{Clock: &w.Clock, Idle: s.workers, Timeout: s.timeout, Slowdown: 1})
	}
	if s.ttl > 0 {
		w.warmCache()
	}
	return w
}

func (w *world) warmCache() {
	w.expiries = map[string]float64{}
	for _, rt := range w.routes {
		for id := range max(rt.ids, 1) {
			w.expiries[string(w.spell(rt.key, id))] = w.between(0, w.ttl)
		}
	}
}

func (w *world) run(seconds float64) {
	w.ends, w.truth = seconds, newTruth(w.nodes, int(seconds))
	sampling := ""
	if w.sampleRate > 0 {
		sampling = fmt.Sprint(", sample_rate: ", w.sampleRate)
	}
	w.log = queuemodel.NewLog(w.t, fmt.Appendf(nil, "sources: [{name: %s%s}]\n", w.name, sampling), *keepDir)

	ofCauses := w.effects
	w.effects = nil
	for _, start := range w.mess {
		start(w)
	}
	w.effects = append(w.effects, ofCauses...) // a cause has the last word
	w.startOrdinaryTraffic()
	for second := 1.0; second <= seconds; second++ {
		w.AdvanceTo(second)
		w.log.Apply(w.log.Flush(second))
	}
	w.updates = w.log.Finish()
}

func (w *world) ownerOf(key []byte) int { return int(crc32.ChecksumIEEE(key)>>8) % w.nodes }

// send takes a request through the cache, if there is one, and its node.
func (w *world) send(r *request) {
	r.Sent, r.unaided, r.node = w.Now, r.Work+r.outside, w.rng.IntN(w.nodes)
	if w.sharded {
		r.node = w.ownerOf(r.Key)
	}
	for _, apply := range w.effects {
		apply(r)
	}
	w.lookUp(r)
	finish := func() { w.finish(r) }
	switch {
	case r.Throttled:
		w.After(w.noisy(w.network), finish)
	case r.Cache == ingest.CacheHit:
		w.After(r.outside, finish)
	case r.faulty:
		r.Failed = true
		w.After(w.noisy(w.network), finish)
	default:
		w.servers[r.node].Serve(&r.Request, func() {
			if r.Failed {
				finish()
				return
			}
			if r.Cache == ingest.CacheMiss && !r.noFill {
				w.expiries[string(r.Key)] = w.Now + w.ttl*w.between(0.8, 1.2)
			}
			w.After(r.outside, finish)
		})
	}
}

// lookUp does not coalesce misses.
func (w *world) lookUp(r *request) {
	switch {
	case w.ttl == 0 || r.Throttled:
	case r.route.uncached:
		r.Bypassed = true
	case w.Now < w.expiries[string(r.Key)]:
		r.Cache = ingest.CacheHit
	default:
		r.Cache = ingest.CacheMiss
	}
}

func (w *world) finish(r *request) {
	r.LatencyMS = (w.Now - r.Sent) / ms
	w.witness(r)
	if w.sampleRate == 0 || w.rng.Float64() < w.sampleRate {
		w.write(r)
	}
	if r.done != nil {
		r.done()
	}
}

var writes = []string{"POST", "PUT", "DELETE", "UPDATE", "INSERT", "SET", "INCR", "BLPOP"}

// write logs a request, with only the fields that this service's log has.
func (w *world) write(r *request) {
	record := r.Record
	record.Count, record.UnixNano, record.Partition = 1, queuemodel.UnixNano(w.Now), w.nodeNames[r.node]
	record.Op, record.Write = []byte(r.route.op), slices.Contains(writes, r.route.op)
	record.Has = w.logs | ingest.FieldTime | ingest.FieldOp | ingest.FieldLatency | ingest.FieldFailed
	if r.Throttled {
		record.Has &^= ingest.FieldCache
	} else if w.rng.Float64() < w.errors {
		record.Failed = true
	}
	if record.Failed || record.Throttled {
		record.Bytes = 0
	}
	w.log.Add(&record)
}
