package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/keyheat/keyheat/client"
)

// startKeyheat stands in for a keyheat that has found product:1 and report:9 to be hot.
func startKeyheat() *httptest.Server {
	const hotlist = `{"keys": [
		{"source": "shop", "key": "product:1", "class": "mutable", "expires_at": %[1]q,
		 "apply": ["local_cache"], "remedies": [{"action": "local_cache", "ttl_ms": 60000}]},
		{"source": "shop", "key": "report:9", "expires_at": %[1]q,
		 "apply": ["limit_key"], "remedies": [{"action": "limit_key", "rate": 0.01}]}]}`
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/hotlist", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, hotlist, time.Now().Add(time.Minute).Format(time.RFC3339))
	})
	mux.HandleFunc("POST /api/v1/records", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	})
	return httptest.NewServer(mux)
}

func Example() {
	keyheat := startKeyheat()
	defer keyheat.Close()

	c, err := client.New(client.Config{URL: keyheat.URL, Source: "shop"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	// Every read reaches the store, until the client hears that the key is hot.
	var reachedStore bool
	products := client.NewCache(c, func(context.Context, string) (string, error) {
		reachedStore = true
		return "Teapot", nil
	})
	for {
		reachedStore = false
		name, err := products.Get(context.Background(), "product:1")
		if err != nil {
			panic(err)
		}
		if !reachedStore {
			fmt.Println(name, "came from the local cache")
			break
		}
	}
	// Output: Teapot came from the local cache
}

// A priceKey holds all that a price depends on.
type priceKey struct{ product, tenant string }

func (k priceKey) StoreKey() string { return "product:" + k.product }

func ExampleStoreKeyer() {
	keyheat := startKeyheat()
	defer keyheat.Close()
	c, err := client.New(client.Config{URL: keyheat.URL, Source: "shop"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	euros := map[string]int{"acme": 20, "globex": 25}
	load := func(_ context.Context, key priceKey) (map[string]int, error) {
		return map[string]int{"EUR": euros[key.tenant]}, nil
	}
	// With Clone, each caller may change the map that it gets.
	prices := client.NewCache(c, load, client.Clone(maps.Clone[map[string]int]))
	for _, tenant := range []string{"acme", "globex"} {
		fmt.Println(prices.Get(context.Background(), priceKey{product: "1", tenant: tenant}))
	}
	// Output:
	// map[EUR:20] <nil>
	// map[EUR:25] <nil>
}

func ExampleClient_Allow() {
	keyheat := startKeyheat()
	defer keyheat.Close()
	c, err := client.New(client.Config{URL: keyheat.URL, Source: "shop"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	ctx := context.Background()
	for {
		err := c.Allow(ctx, "report:9")
		if limited, ok := errors.AsType[*client.LimitError](err); ok {
			fmt.Println(limited.Key, "may be tried again in", limited.RetryAfter)
			break
		}
		c.Report(ctx, client.Request{Key: "report:9"})
	}
	// Output: report:9 may be tried again in 1m0s
}

func ExampleClient_Report() {
	keyheat := startKeyheat()
	defer keyheat.Close()
	c, err := client.New(client.Config{URL: keyheat.URL, Source: "shop", Service: "cart", Version: "v42"})
	if err != nil {
		panic(err)
	}

	query := func(ctx context.Context) ([]byte, error) { return []byte("two teapots"), ctx.Err() }
	ctx, began := context.Background(), time.Now()
	row, err := query(ctx)
	c.Report(ctx, client.Request{
		Key:       "cart:881",
		Partition: "shard-3",
		Bytes:     len(row),
		Latency:   time.Since(began),
		Failed:    err != nil,
	})

	fmt.Println("the last post's error:", c.Close())
	// Output: the last post's error: <nil>
}

func ExampleAlwaysCache() {
	keyheat := startKeyheat()
	defer keyheat.Close()
	c, err := client.New(client.Config{URL: keyheat.URL, Source: "shop"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	load := func(context.Context, string) (string, error) {
		fmt.Println("loading")
		return "Norway", nil
	}
	countries := client.NewCache(c, load, client.AlwaysCache(time.Hour), client.MaxEntries(300))
	for range 2 {
		name, _ := countries.Get(context.Background(), "country:no")
		fmt.Println(name)
	}
	// Output:
	// loading
	// Norway
	// Norway
}
