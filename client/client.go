package client

import (
	"context"
	"net/http"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
)

// Config says where keyheat is, and who is calling. URL and Source are required.
type Config struct {
	// URL is that of any keyheat replica, or of a balancer before them: "http://keyheat:9477".
	URL string
	// Source is the name, in keyheat's policy, of the store that this client reports on.
	Source string
	// Token is one of the policy's http.client_tokens or http.tokens.
	Token string
	// Service and Version name this program in incidents, in up to 255 bytes each.
	Service string
	Version string
	// HTTPClient makes the requests to keyheat, if it is set. Each ends within 3 s,
	// and no redirect is followed.
	HTTPClient *http.Client
	// OnError hears what goes wrong in the background, such as a failed post. It is
	// called on one goroutine of the client's, and errors are dropped while 16 wait
	// for it. No error's text holds a key or the token.
	OnError func(error)
}

// A Client reports a service's requests to one store, and follows that store's
// hotlist. It is safe for concurrent use. No request ever waits for keyheat.
type Client core.Client

// New returns a running client. It fails only if cfg is invalid: keyheat need not be up.
func New(cfg Config) (*Client, error) {
	c, err := core.New(core.Config(cfg))
	return (*Client)(c), err
}

// Close sends batched writes, makes a last post, and switches off every remedy
// that the hotlist switched on. It allows 5 s for the writes, and 3 s each for a
// post under way and the last. Hooks and caches go on working, and report nothing.
func (c *Client) Close() error { return c.core().Close() }

// A Request is one request that reached the store. Leave out what is not known.
type Request struct {
	// Key may hold any bytes. One that is empty or over 16 KiB is counted, but never named.
	Key string
	// Partition is the shard or node that served it, in up to 255 bytes.
	Partition string
	// Op names the operation, such as HGETALL or createOrder, so that it can be judged and
	// blamed apart. Take it from a small set of names, each of up to 48 bytes.
	Op    string
	Write bool
	// Hit and Miss are for a store that is itself a cache.
	Hit  bool
	Miss bool
	// Throttled is a refusal by the store for being over a limit. Failed is any other error.
	Throttled bool
	Failed    bool
	// Bytes is the size of the value read or written.
	Bytes   int
	Latency time.Duration
	// Units is the DynamoDB capacity consumed.
	Units float64
}

// Report counts a request to a store that has no hook. Call it once the request
// has ended, with the request's context, so that a [Cache] whose loader made the
// request does not count it too. A write drops the key from this client's caches.
func (c *Client) Report(ctx context.Context, r Request) {
	c.core().Report(ctx, r.Key, r.Partition, r.Op, r.outcome(), core.Cost{Bytes: r.Bytes, Latency: r.Latency, Units: r.Units})
}

func (r *Request) outcome() core.Outcome {
	return core.Flag(r.Write, core.IsWrite) |
		core.Flag(r.Hit && !r.Miss, core.IsHit) |
		core.Flag(r.Miss, core.IsMiss) |
		core.Flag(r.Throttled, core.IsThrottled) |
		core.Flag(r.Failed && !r.Throttled, core.IsFailed)
}

// AllowRequest returns a *[LimitError] if limit_key applies to requests with r's Key,
// Write and Op, and this process has used up its share of the rate. Call it before a
// request to a store that has no hook. It never waits. A refusal is counted, so do not report it.
func (c *Client) AllowRequest(ctx context.Context, r Request) error {
	return c.core().AllowUse(ctx, core.Use{Key: r.Key, Op: r.Op, Write: r.Write})
}

// Allow is [Client.AllowRequest] for a request that may read or write. Any limit on key applies to it.
func (c *Client) Allow(ctx context.Context, key string) error { return c.core().AllowAny(ctx, key) }

// A LimitError is the refusal of a request for a key that is over its limit.
// The request did not reach the store. Find it with errors.As and a *LimitError.
// Its fields are:
//
//	Key        string        // left out of the error's text, since it may be a secret
//	RetryAfter time.Duration // until this process would next allow one; at most a minute
type LimitError = core.LimitError

func (c *Client) core() *core.Client { return (*core.Client)(c) }
