package queueing

import (
	"math"
	"math/rand/v2"

	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

// A request is its record, and what the model knows that the log does not.
type request struct {
	queuemodel.Request
	partition int
	guilty    bool // it is part of the cause
	absent    bool // the origin has no value to cache

	elsewhere float64 // a delay that holds no worker
}

// A flow is a Poisson stream of ordinary requests, each of which alter may change.
type flow struct {
	rate  float64
	level func() float64 // the part of rate that is sent now; all, if nil
	alter func(*request)
}

// mostRate bounds the cost of a run.
const mostRate = 60_000

func (w *world) send(f flow) {
	w.needs(f.rate <= mostRate, "a store that fewer requests can fill")
	w.flows = append(w.flows, &f)
}

// sendInTrouble adds a flow that lasts as long as the trouble.
func (w *world) sendInTrouble(rate float64, alter func(*request)) {
	w.send(flow{rate: rate, level: w.troubleLevel, alter: alter})
}

func (w *world) troubleLevel() float64 {
	if w.inTrouble() {
		return 1
	}
	return 0
}

func (w *world) start(f *flow) {
	outstanding := 0
	answered := func() { outstanding-- }
	var arrive func()
	arrive = func() {
		chance := 1.0
		if f.level != nil {
			chance = f.level()
		}
		if chance == 0 { // a flow wakes on a whole second
			w.At(math.Floor(w.Now)+1, arrive)
			return
		}
		w.After(w.rng.ExpFloat64()/f.rate, arrive)
		if w.clients > 0 { // a client that is waiting sends nothing
			chance *= 1 - float64(outstanding)/float64(w.clients)
		}
		if w.rng.Float64() >= chance {
			return
		}
		r := new(request)
		w.drawOrdinary(r)
		if f.alter != nil {
			f.alter(r)
		}
		outstanding++
		w.dispatch(r, answered)
	}
	w.After(w.rng.ExpFloat64()/f.rate, arrive)
}

// A population is who sends ordinary requests, and for what.
type population struct {
	partitions, tenants, callers [][]byte
	keysOf                       [][][]byte // by partition, the most popular first
	keyRank, tenantRank          *rand.Zipf
}

var (
	ordinaryKinds = []string{"item", "profile", "item", "basket", "stock"}
	services      = []struct{ name, version []byte }{
		{[]byte("cart"), []byte("v41")}, {[]byte("search"), []byte("2.3.0")}, {[]byte("billing"), []byte("9f2c1e7")},
	}
)

func (w *world) newPopulation(keysEach int) population {
	p := population{
		partitions: numbered("node-%d", w.partitions), tenants: numbered("org-%d", 40), callers: numbered("198.51.100.%d", 200),
		keysOf: make([][][]byte, w.partitions),
	}
	p.keyRank = rand.NewZipf(w.rng, 1.1, max(float64(keysEach)/50, 3), uint64(keysEach-1))
	p.tenantRank = rand.NewZipf(w.rng, 1.3, 1, uint64(len(p.tenants)-1)) // the largest sends a third
	for i := range keysEach * w.partitions {
		kind := ordinaryKinds[w.rng.IntN(len(ordinaryKinds))]
		p.keysOf[i%w.partitions] = append(p.keysOf[i%w.partitions], w.newInnocentKey(kind))
	}
	return p
}

func (w *world) drawOrdinary(r *request) {
	p, service := &w.people, services[w.rng.IntN(len(services))]
	*r = request{Request: queuemodel.Request{Sent: w.Now, Work: w.noisy(w.meanWork())}}
	w.moveTo(r, w.rng.IntN(w.partitions))
	r.Tenant, r.Caller = p.tenants[p.tenantRank.Uint64()], p.callers[w.rng.IntN(len(p.callers))]
	r.Client, r.Version = service.name, service.version
	r.Bytes = 200 + w.rng.Uint64N(1600)
	r.Write = w.cache == noCache && w.rng.IntN(10) == 0
}

// moveTo gives a request an ordinary key of that partition.
func (w *world) moveTo(r *request, partition int) {
	r.partition, r.Key = partition, w.people.keysOf[partition][w.people.keyRank.Uint64()]
}

// enlarge makes a request take about that much work, for a value that is larger to match.
func (w *world) enlarge(r *request, work float64) {
	r.Work = work * (0.8 + 0.4*w.rng.Float64())
	r.Bytes *= uint64(max(work/w.meanWork(), 1))
}

// heavyWork is the cost of a request that is plainly costly for this store.
func (w *world) heavyWork() float64 { return max(20*w.meanWork(), 0.06) }

// rateToFill is how many requests a second of that much work ask for more than a partition has.
func (w *world) rateToFill(work float64) float64 { return 1.4 * float64(w.workers) / work }

// innocentKey and guiltyKey ask for one key, which the first partition owns.
func innocentKey(key []byte) func(*request) {
	return func(r *request) { r.Key, r.partition = key, 0 }
}

func guiltyKey(key []byte) func(*request) {
	return func(r *request) { r.Key, r.partition, r.guilty = key, 0, true }
}

// sendCostly has a few heavy requests for one key fill its partition during the trouble.
func (w *world) sendCostly(key []byte, partition int) {
	w.sendInTrouble(w.rateToFill(w.heavyWork()), func(r *request) {
		r.Key, r.partition, r.guilty = key, partition, true
		w.enlarge(r, w.heavyWork())
	})
}
