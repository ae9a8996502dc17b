// Package client reports a Go service's traffic to keyheat, and applies the
// remedies that keyheat's policy allows to a key, only while that key is hot.
//
//	c, err := client.New(client.Config{URL: "http://keyheat:9477", Source: "shop"})
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//
//	products := client.NewCache(c, func(ctx context.Context, key string) (Product, error) { return load(ctx, key) })
//	p, err := products.Get(ctx, "product:1")
//
// Until the key is hot and its rule has an apply, Get only calls the loader.
//
// # Reporting
//
// The client sums requests in bounded memory and posts about one small batch a
// second. A batch names the hot keys and up to 400 of the heaviest, and sums the
// rest by partition, so totals are exact and no key is overstated. The packages
// goredis, dynamodb and nethttp have hooks that report every request; for any
// other store, call [Client.Report].
//
// # Remedies
//
// The client reads the hotlist twice a second. [Cache] applies the remedies for
// reads, and package goredis the lease and those for counters. Caches, hooks and
// [Client.Allow] apply the limit. Only the limit is ever applied to a key whose
// class is transactional or unknown, whatever the hotlist says.
//
// # When keyheat is down
//
// Requests neither fail nor wait. A batch that cannot be posted is dropped. Each
// remedy lapses when its entry expires, and at most 2 minutes after the last answer.
package client
