package demo

import (
	"fmt"
	"time"

	"github.com/keyheat/keyheat/correlate"
)

const homePage = "page:home"

// A scenario is one failure, and the change that sets it off.
type scenario struct {
	name, story string
	lasts       time.Duration
	// begin makes the change, and returns the extra requests that follow and their number a second.
	begin func(s *shop, round int) (change correlate.Change, extra func() request, rate float64)
	// missRatio is that of product reads while it lasts.
	missRatio float64
	// costly makes one key of the rankings store costly while it lasts.
	costly bool
	// mitigated makes one key of the catalog hot while it lasts. It needs keyheat's address.
	mitigated bool
	// notBefore is how long the demo must have run, for the baselines that it needs.
	notBefore time.Duration
}

func scenarios() []scenario {
	return []scenario{{
		name: "viral-product", lasts: 8 * time.Second,
		story: "A campaign sends everyone to one product. The cluster as a whole stays under half of its capacity.",
		begin: func(s *shop, round int) (correlate.Change, func() request, float64) {
			key := fmt.Sprint("product:", 90210+round)
			change := correlate.Change{Kind: "campaign", Title: "Flash sale e-mail", Keys: []string{key}}
			return change, func() request { return s.read(key) }, 2 * requestCapacity
		},
	}, {
		name: "mitigated", lasts: 16 * time.Second, mitigated: true,
		story: "Another campaign, but this service uses the client library, and the policy allows it a local cache. Nobody has to do anything.",
		begin: func(*shop, int) (correlate.Change, func() request, float64) {
			return correlate.Change{Kind: "campaign", Title: "Sneaker drop", Sources: []string{"catalog"}, Keys: []string{viralItem}}, nil, 0
		},
	}, {
		name: "likes-counter", lasts: 8 * time.Second,
		story: "A new release of the web client writes to one likes counter in a loop.",
		begin: func(s *shop, round int) (correlate.Change, func() request, float64) {
			s.oldVersion, s.newVersion = s.newVersion, fmt.Sprint("v", 42+round)
			return correlate.Change{Kind: "deploy", Title: "web " + s.newVersion, Client: "web", Version: s.newVersion}, func() request {
				r := s.write("likes:post:123")
				r.Version = s.newVersion
				return r
			}, 4 * writeCapacity
		},
	}, {
		name: "stampede", lasts: 4 * time.Second,
		story: "Someone purges the home page, and every request goes to the origin while it is rebuilt.",
		begin: func(s *shop, _ int) (correlate.Change, func() request, float64) {
			return correlate.Change{Kind: "invalidation", Title: "Purge the home page", Keys: []string{homePage}}, func() request {
				r := s.read(homePage)
				r.Cache = "miss"
				return r
			}, 300
		},
	}, {
		name: "giant-tenant", lasts: 8 * time.Second,
		story: "One tenant imports its orders. They are all different keys, and all on its own partition.",
		begin: func(s *shop, _ int) (correlate.Change, func() request, float64) {
			return correlate.Change{Kind: "import", Title: "Order import for megamart", Tenant: "megamart"}, func() request {
				r := s.read(fmt.Sprint("order:", s.rng.IntN(1e7)))
				r.Tenant, r.Partition, r.Cache = "megamart", "p2", ""
				return r
			}, 1.5 * requestCapacity
		},
	}, {
		name: "mass-expiry", lasts: 5 * time.Second, missRatio: 0.7,
		story: "Products that were cached together all expire together. Only an unrelated deploy came before.",
		begin: func(_ *shop, round int) (correlate.Change, func() request, float64) {
			version := fmt.Sprint("v", 7+round)
			return correlate.Change{Kind: "deploy", Title: "search " + version, Client: "search", Version: version}, nil, 0
		},
	}, {
		name: "costly-key", lasts: 15 * time.Second, costly: true, notBefore: 18 * time.Second,
		story: "A flag makes 8 requests a second read the whole leaderboard. A key with 25 times as many waits behind them, and no capacity is declared.",
		begin: func(*shop, int) (correlate.Change, func() request, float64) {
			return correlate.Change{Kind: "flag", Title: "Show the full leaderboard", Sources: []string{"ranks"}, Keys: []string{CostlyKey}}, nil, 0
		},
	}}
}

// Scenarios lists the names of the failures, in the order played.
func Scenarios() (names []string) {
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	return names
}
