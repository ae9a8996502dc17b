package goredis_test

import (
	"bytes"
	"context"
	"errors"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/goredis"
)

func Example() {
	rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	defer rdb.Close()
	c, err := client.New(client.Config{URL: "http://127.0.0.1:9477", Source: "shop"})
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()
	goredis.Instrument(c, rdb)

	balance, err := rdb.Get(context.Background(), "balance:1").Result()
	if refusal, ok := errors.AsType[*client.LimitError](err); ok {
		log.Print("try again in ", refusal.RetryAfter)
		return
	}
	log.Print(balance, err)
}

// A local cache in front of Redis, in front of a database.
func ExampleShared() {
	rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	defer rdb.Close()
	c, err := client.New(client.Config{URL: "http://127.0.0.1:9477", Source: "shop"})
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()
	goredis.Instrument(c, rdb)

	fromDatabase := func(context.Context, string) ([]byte, error) { return []byte(`{"name":"kettle"}`), nil }
	shared := goredis.NewShared(c, rdb, 10*time.Minute, fromDatabase, goredis.AlwaysLease())
	local := client.NewCache(c, shared.Get, client.Clone(bytes.Clone))

	ctx := context.Background()
	product, err := local.Get(ctx, "product:1")
	log.Print(string(product), err)

	// After a write to the database:
	log.Print(shared.Invalidate(ctx, "product:1"))
}

func ExampleCounter() {
	rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	defer rdb.Close()
	c, err := client.New(client.Config{URL: "http://127.0.0.1:9477", Source: "shop"})
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close() // sends what is still batched
	goredis.Instrument(c, rdb)

	views := goredis.NewCounter(c, rdb)
	ctx := context.Background()
	if err := views.Add(ctx, "views:1", 1); err != nil {
		log.Print(err)
		return
	}
	log.Print(views.Total(ctx, "views:1"))
}
