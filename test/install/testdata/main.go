// This is a service in a module of its own. It takes keyheat's URL.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/goredis"
	"github.com/redis/go-redis/v9"
)

type Product struct {
	Name  string
	Cents int
}

func load(context.Context, string) (Product, error) { return Product{Name: "kettle", Cents: 2000}, nil }

func main() {
	c, err := client.New(client.Config{URL: os.Args[1], Source: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	goredis.Instrument(c, redis.NewClient(&redis.Options{Addr: "127.0.0.1:1"})) // it gets no command, so it never dials
	ctx := context.Background()

	products := client.NewCache(c, func(ctx context.Context, key string) (Product, error) { return load(ctx, key) })
	p, err := products.Get(ctx, "product:1")

	fmt.Println(p, err, c.Close())
}
