package production

import (
	"math"
	"math/rand/v2"
	"strings"

	"github.com/keyheat/keyheat/ingest"
)

const (
	ms     = 0.001
	minute = 60.0
	hour   = 60 * minute
)

// A service is a kind of system, with its log and its everyday mess. None declares a capacity.
type service struct {
	name       string
	logs       ingest.Field
	sampleRate float64 // 0 if every request is logged

	rate           float64 // ordinary requests a second, over a day
	routes         []route
	errors         float64 // the share that fails for reasons of its own
	nodes, workers int
	sharded        bool    // a key has one owner; otherwise any node serves it
	ttl            float64 // if set, a cache stands before the one node, which is its origin
	network        float64
	timeout        float64 // the longest wait for a worker

	mess []func(*world)
}

// A route is one operation on one family of keys.
type route struct {
	op     string
	key    string // with {id}, {slug} or {minute} for the part that varies
	ids    int
	weight float64

	work      float64 // the mean time for which it holds a worker
	held      float64 // the mean time that it takes with no worker, as a long poll or a download does
	bytes     float64
	uncached  bool
	ownTiming func(*rand.Rand) float64 // multiplies held
}

// Most polls run to their limit, and some return early.
func pollTiming(rng *rand.Rand) float64 { return min(3*rng.Float64(), 1) }

// Readers' links differ a hundredfold.
func downloadTiming(rng *rand.Rand) float64 { return math.Exp(1.1*rng.NormFloat64() - 0.6) }

const (
	httpFields  = ingest.FieldCaller | ingest.FieldBytes | ingest.FieldThrottled
	buildFields = ingest.FieldClient | ingest.FieldVersion
)

var shards = service{
	name: "shards", logs: ingest.FieldPartition | ingest.FieldBytes | buildFields,
	rate: 240, errors: 0.0005, nodes: 6, workers: 1, sharded: true, network: 0.4 * ms, timeout: 1,
	routes: []route{
		{op: "GET", key: "product:{id}", ids: 20_000, weight: 35, work: 0.8 * ms, bytes: 2000},
		{op: "HGETALL", key: "user:{id}:prefs", ids: 50_000, weight: 20, work: 1 * ms, bytes: 600},
		{op: "SET", key: "cart:{id}", ids: 50_000, weight: 14, work: 0.9 * ms, bytes: 900},
		{op: "GET", key: "config:flags", weight: 10, work: 0.5 * ms, bytes: 4000},
		{op: "INCR", key: "hits:{minute}", weight: 12, work: 0.4 * ms, bytes: 8},
		{op: "ZRANGE", key: "feed:{id}", ids: 5000, weight: 7, work: 4 * ms, bytes: 30_000},
		{op: "BLPOP", key: "jobs:{id}", ids: 4, weight: 2, work: 0.4 * ms, held: 5, ownTiming: pollTiming, bytes: 200},
	},
	mess: []func(*world){pauses, releases, burstyUsers, cron("SMEMBERS", "index:{id}", 6*ms)},
}

var database = service{
	name: "database", logs: ingest.FieldTenant | ingest.FieldCost | buildFields,
	rate: 100, errors: 0.003, nodes: 1, workers: 12, network: 1 * ms, timeout: 3,
	routes: append(tableRoutes(),
		route{op: "SELECT", key: "monthly_report:{id}", ids: 200, weight: 0.3, work: 1.2, bytes: 400_000}),
	mess: []func(*world){pauses, releases, burstyUsers, cron("UPDATE", "outbox:{id}", 40*ms)},
}

func tableRoutes() (routes []route) {
	for i, table := range []string{"orders", "accounts", "invoices", "line_items", "addresses", "shipments"} {
		key, size := table+":{id}", 1+float64(i%3)
		routes = append(routes,
			route{op: "SELECT", key: key, ids: 80_000, weight: 11, work: 7 * ms * size, bytes: 700},
			route{op: "UPDATE", key: key, ids: 80_000, weight: 2.5, work: 16 * ms * size, bytes: 200},
			route{op: "INSERT", key: key, ids: 900_000, weight: 1.7, work: 12 * ms * size, bytes: 400},
			route{op: "DELETE", key: key, ids: 80_000, weight: 1.5, work: 10 * ms * size, bytes: 40})
	}
	return routes
}

var cdn = service{
	name: "cdn", logs: httpFields | ingest.FieldCache,
	rate: 220, errors: 0.002, nodes: 1, workers: 4, ttl: 30 * minute, network: 3 * ms, timeout: 4,
	routes: []route{
		{op: "GET", key: "/", weight: 14, work: 300 * ms, bytes: 90_000},
		{op: "GET", key: "/news/{slug}", ids: 6000, weight: 30, work: 70 * ms, bytes: 60_000},
		{op: "GET", key: "/img/{id}.webp", ids: 8000, weight: 34, work: 45 * ms, bytes: 140_000},
		{op: "GET", key: "/topics/{id}", ids: 2000, weight: 14, work: 60 * ms, bytes: 40_000},
		{op: "GET", key: "/ticker/{minute}.json", weight: 3, work: 20 * ms, bytes: 900},
		{op: "GET", key: "/video/{id}.mp4", ids: 200, weight: 1, work: 50 * ms, held: 6, ownTiming: downloadTiming, bytes: 4e7},
		{op: "POST", key: "/comments/{id}", ids: 6000, weight: 4, work: 30 * ms, bytes: 300, uncached: true},
	},
	mess: []func(*world){deploys, pauses, bots, burstyUsers},
}

var api = service{
	name: "api", logs: httpFields | buildFields | ingest.FieldPartition | ingest.FieldTenant,
	rate: 140, errors: 0.015, nodes: 4, workers: 10, network: 2 * ms, timeout: 5,
	routes: append([]route{
		{op: "GET", key: "/v1/search/{id}", ids: 50_000, weight: 25, work: 30 * ms, bytes: 9000},
		{op: "GET", key: "/articles/{slug}", ids: 20_000, weight: 8, work: 120 * ms, bytes: 50_000},
		{op: "GET", key: "/u/{slug}/profile", ids: 20_000, weight: 6, work: 15 * ms, bytes: 3000},
		{op: "POST", key: "/v1/payouts/{id}/confirm", ids: 9000, weight: 1.5, work: 60 * ms, bytes: 300},
		{op: "GET", key: "/v1/events/poll", weight: 4, work: 2 * ms, held: 30, ownTiming: pollTiming, bytes: 100},
		{op: "GET", key: "/files/{id}.zip", ids: 3000, weight: 1, work: 20 * ms, held: 8, ownTiming: downloadTiming, bytes: 3e7},
	}, resourceRoutes()...),
	mess: []func(*world){deploys, pauses, releases, bots, burstyUsers, cron("POST", "/internal/sync/{id}", 90*ms)},
}

// resourceRoutes returns 300 routes, most of them rare, that cost from 3 ms to 400 ms.
func resourceRoutes() (routes []route) {
	resources := strings.Fields(`orders users teams projects issues boards labels comments invoices plans coupons webhooks
		alerts reports exports folders notes tasks goals forms surveys contacts deals tickets agents groups roles devices sites zones`)
	actions := strings.Fields("summary history members settings activity links usage archive copy status")
	rng := rand.New(rand.NewPCG(1, 1)) // it is the same API on every seed
	for i, rank := range rng.Perm(len(resources) * len(actions)) {
		routes = append(routes, route{
			op:  []string{"GET", "GET", "GET", "GET", "POST", "PUT", "DELETE"}[i%7],
			key: "/v1/" + resources[i/len(actions)] + "/{id}/" + actions[i%len(actions)], ids: 30_000,
			weight: 15 / float64(rank+3), work: 3 * ms * math.Pow(133, rng.Float64()*rng.Float64()), bytes: 200 + 8000*rng.Float64(),
		})
	}
	return routes
}

var pods = service{
	name: "pods", logs: ingest.FieldPartition | buildFields,
	rate: 40, errors: 0.005, nodes: 10, workers: 6, network: 2 * ms, timeout: 5,
	routes: []route{
		{op: "GET", key: "/trips/{id}", ids: 9000, weight: 40, work: 22 * ms},
		{op: "GET", key: "/stations/{slug}", ids: 400, weight: 25, work: 8 * ms},
		{op: "POST", key: "/bookings/{id}/pay", ids: 90_000, weight: 10, work: 140 * ms},
		{op: "POST", key: "/fares/quote", weight: 15, work: 45 * ms},
		{op: "GET", key: "/healthz", weight: 10, work: 1 * ms},
	},
	mess: []func(*world){deploys, pauses, releases, burstyUsers, cron("POST", "/holds/{id}/expire", 200*ms)},
}

var quietSite = service{
	name: "quiet_site", logs: httpFields,
	rate: 2, errors: 0.01, nodes: 1, workers: 3, network: 4 * ms, timeout: 10,
	routes: []route{
		{op: "GET", key: "/", weight: 20, work: 60 * ms, bytes: 30_000},
		{op: "GET", key: "/blog/{slug}", ids: 300, weight: 35, work: 90 * ms, bytes: 45_000},
		{op: "GET", key: "/static/{id}.css", ids: 12, weight: 38, work: 3 * ms, bytes: 12_000},
		{op: "POST", key: "/contact", weight: 2, work: 600 * ms, bytes: 500},
		{op: "GET", key: "/papers/{id}.pdf", ids: 40, weight: 5, work: 10 * ms, held: 3, ownTiming: downloadTiming, bytes: 6e6},
	},
	mess: []func(*world){deploys, pauses, bots, burstyUsers, cron("GET", "/tasks/run/{id}", 300*ms)},
}

var sampledAPI = func() service {
	s := api
	s.name, s.sampleRate = "sampled_api", 0.05
	return s
}()
