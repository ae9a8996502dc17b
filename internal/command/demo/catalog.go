package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/keyheat/keyheat/client"
)

// The catalog's store, which policy.yaml describes to keyheat.
const (
	catalogCalmRate, catalogViralRate = 400, 2000
	catalogItems                      = 5000
	viralItem                         = "item:7001"
)

// A catalog is a service that has no log: it reports through the client library, and applies what the policy allows.
type catalog struct {
	client *client.Client
	// get is a cache's. A field of the cache's own type would have each importer compile its generic code again.
	get func(ctx context.Context, key string) (string, error)
	rng *rand.Rand
}

func newCatalog(keyheatURL, token string) (*catalog, error) {
	c, err := client.New(client.Config{URL: keyheatURL, Source: "catalog", Token: token, Service: "catalog"})
	if err != nil {
		return nil, err
	}
	items := client.NewCache(c, func(ctx context.Context, key string) (string, error) {
		c.Report(ctx, client.Request{Key: key, Partition: partitionOf(key), Bytes: 900, Latency: 2 * time.Millisecond})
		return "an item", nil
	})
	return &catalog{client: c, get: items.Get, rng: rand.New(rand.NewPCG(3, 4))}, nil
}

// serve makes one tick's reads.
func (c *catalog) serve(ctx context.Context, viral bool) {
	for range int(catalogCalmRate * tick.Seconds()) {
		c.read(ctx, fmt.Sprint("item:", c.rng.IntN(catalogItems)))
	}
	for i := 0; viral && i < int(catalogViralRate*tick.Seconds()); i++ {
		c.read(ctx, viralItem)
	}
}

func (c *catalog) read(ctx context.Context, key string) {
	_, _ = c.get(ctx, key) // it fails only as the demo ends
}
