package production

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

// A request is its record, and what the model knows that the log does not.
type request struct {
	queuemodel.Request
	route *route
	node  int
	cause *cause // the one that it is part of, if any

	outside float64 // the time that it takes with no worker
	unaided float64 // its latency if nothing holds it up
	faulty  bool    // it fails at once, through no fault of its own
	noFill  bool    // the cache does not keep its answer
	done    func()
}

// A population is who sends ordinary requests.
type population struct {
	tenants, callers [][]byte
	clients          []client
}

type client struct{ name, version []byte }

// Indexes into a population's clients. The storefront sends half of the requests.
const (
	storefront = iota
	checkout
	search
)

const (
	checkoutShare = 0.25
	dominantShare = 0.45 // of the first tenant
)

func newPopulation() population {
	return population{
		tenants: numbered("org-%d", 120), callers: numbered("203.0.113.%d", 250),
		clients: []client{
			storefront: {[]byte("storefront"), []byte("v100")},
			checkout:   {[]byte("checkout"), []byte("4.1.0")},
			search:     {[]byte("search"), []byte("9f2c1e7")},
		},
	}
}

func numbered(format string, n int) (names [][]byte) {
	for i := range n {
		names = append(names, fmt.Appendf(nil, format, i+1))
	}
	return names
}

// ordinary returns a request that anyone might send now.
func (w *world) ordinary() *request {
	i, _ := slices.BinarySearch(w.weightsSoFar, w.rng.Float64()*w.weightsSoFar[len(w.routes)-1])
	return w.requestFor(&w.routes[i])
}

func (w *world) requestFor(rt *route) *request {
	r := &request{route: rt, outside: w.noisy(w.network)}
	r.Key, r.Work, r.Bytes = w.spell(rt.key, w.popular(rt.ids)), w.noisy(rt.work), uint64(rt.bytes*w.between(0.5, 1.5))
	if rt.held > 0 {
		r.outside += rt.held * rt.ownTiming(w.rng)
	}
	r.Tenant, r.Caller = w.tenants[0], w.callers[w.popular(len(w.callers))]
	if w.rng.Float64() > dominantShare {
		r.Tenant = w.tenants[1+w.popular(len(w.tenants)-1)]
	}
	from := w.clients[[]int{storefront, storefront, checkout, search}[w.rng.IntN(4)]]
	r.Client, r.Version = from.name, from.version
	return r
}

// popular picks one of n, the first ones more often.
func (w *world) popular(n int) int {
	u := w.rng.Float64()
	return int(u * u * float64(n))
}

var slugWords = strings.Fields(`amber bridge city dawn early field garden harbour island journey kitchen lantern market night
	ocean paper quiet river stone tower under valley winter yellow autumn black copper desert engine forest glass honey`)

func (w *world) spell(pattern string, id int) []byte {
	before, rest, _ := strings.Cut(pattern, "{")
	part, after, _ := strings.Cut(rest, "}")
	key := append(make([]byte, 0, len(pattern)+24), before...)
	switch part {
	case "id":
		key = strconv.AppendInt(key, int64(1000+id), 10)
	case "minute":
		key = strconv.AppendInt(key, queuemodel.UnixNano(w.Now)/60e9, 10)
	case "slug":
		n := len(slugWords)
		key = append(key, slugWords[id%n]...)
		key = append(append(key, '-'), slugWords[(id/n+id)%n]...)
		key = append(append(key, '-'), slugWords[(id/n/n+7*id)%n]...)
	}
	return append(key, after...)
}

// noisy returns a log-normal value with the given mean.
func (w *world) noisy(mean float64) float64 {
	const sigma = 0.45
	return mean * math.Exp(sigma*w.rng.NormFloat64()-sigma*sigma/2)
}

func (w *world) between(low, high float64) float64 { return low + (high-low)*w.rng.Float64() }

// stream calls arrive at random moments of a span, rate times a second on average.
func (w *world) stream(from, until, rate float64, arrive func()) {
	var next func()
	schedule := func(after float64) {
		if at := after + w.rng.ExpFloat64()/rate; at < until {
			w.At(at, next)
		}
	}
	next = func() {
		schedule(w.Now)
		arrive()
	}
	schedule(from)
}

// every calls do at gaps that are within a third of the period.
func (w *world) every(period float64, do func()) {
	for at := w.between(0, period); at < w.ends; at += period * w.between(0.67, 1.33) {
		w.At(at, do)
	}
}

const dailySwing = 0.4

// rateAt is the ordinary traffic at a time. The run starts at a random time of day.
func (w *world) rateAt(second float64) float64 {
	return w.rate * (1 + dailySwing*math.Sin(2*math.Pi*(second/(24*hour)+w.dayPhase)))
}

func (w *world) startOrdinaryTraffic() {
	peak, waiting := w.rate*(1+dailySwing), 0
	answered := func() { waiting-- }
	w.stream(0, w.ends, peak, func() {
		if w.rng.Float64()*peak > w.rateAt(w.Now) || (w.connections > 0 && waiting >= w.connections) {
			return
		}
		r := w.ordinary()
		r.done = answered
		waiting++
		w.send(r)
	})
}

// meanWork is that of an ordinary request.
func (w *world) meanWork() float64 {
	work := 0.0
	for _, rt := range w.routes {
		work += rt.weight * rt.work
	}
	return work / w.weightsSoFar[len(w.routes)-1]
}

// shareOf is the part of the ordinary requests that some routes have.
func (w *world) shareOf(chosen func(*route) bool) float64 {
	weight := 0.0
	for i := range w.routes {
		if chosen(&w.routes[i]) {
			weight += w.routes[i].weight
		}
	}
	return weight / w.weightsSoFar[len(w.routes)-1]
}

func (w *world) routeOf(key string) *route {
	return &w.routes[slices.IndexFunc(w.routes, func(rt route) bool { return rt.key == key })]
}
