// Package core is the client library's engine: it sums requests and posts them,
// follows the hotlist, and limits keys. Package client and its hooks share it.
package core

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	postEvery    = time.Second
	pollEvery    = 500 * time.Millisecond
	matchEvery   = time.Second
	closeTimeout = 5 * time.Second // for all that OnClose registered
)

// Config is documented as client.Config.
type Config struct {
	URL        string
	Source     string
	Token      string
	Service    string
	Version    string
	HTTPClient *http.Client
	OnError    func(error)
}

// A Client speaks to keyheat for one source. It is safe for concurrent use.
type Client struct {
	api      *api
	problems *problems
	tally    *tally
	meters   meterQueue
	history  history
	reporter reporter
	follower follower
	caches   cacheSet

	stop   context.CancelFunc
	loops  sync.WaitGroup
	closed atomic.Bool
	close  func() error

	closersMu sync.Mutex
	closers   []func(context.Context) error
}

// New checks cfg and starts the client's goroutines. It does not wait for keyheat.
// Its posts come at a random moment of each second, so that a fleet that starts together does not post together.
func New(cfg Config) (*Client, error) { return Start(cfg, postEvery-rand.N(postEvery)) }

// Start is New with the time until the first post.
func Start(cfg Config, firstPost time.Duration) (*Client, error) {
	api, err := newAPI(cfg)
	if err != nil {
		return nil, err
	}
	if len(cfg.Service) > maxLabelBytes || len(cfg.Version) > maxLabelBytes {
		return nil, fmt.Errorf("keyheat: Config.Service and Config.Version take at most %d bytes", maxLabelBytes)
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{
		api:      api,
		problems: startProblems(cfg.OnError),
		tally:    newTally(),
		reporter: reporter{turn: newTurn(), service: cfg.Service, version: cfg.Version, spanStart: time.Now()},
		follower: follower{turn: newTurn()},
		stop:     stop,
	}
	c.follower.hotKeys.Store(newHotKeys(nil))
	c.close = sync.OnceValue(c.shutDown)

	// Close lets a post under way finish, or its records would be lost.
	post := func(ctx context.Context) error { return c.Flush(context.WithoutCancel(ctx)) }
	c.loops.Go(func() { c.repeat(ctx, firstPost, postEvery, post) })
	c.loops.Go(func() { c.repeat(ctx, 0, pollEvery, c.Poll) })
	c.loops.Go(func() { c.repeat(ctx, matchEvery, matchEvery, c.match) })
	return c, nil
}

// repeat runs step after first, and then once a period until ctx ends.
func (c *Client) repeat(ctx context.Context, first, period time.Duration, step func(context.Context) error) {
	complain := c.problems.throttled()
	timer := time.NewTimer(first)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		timer.Reset(period)
		err := step(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			complain(err)
		}
	}
}

// OnClose has Close call f before the last post, while remedies still apply.
// All such functions run at once, and should return when their context ends.
func (c *Client) OnClose(f func(context.Context) error) {
	c.closersMu.Lock()
	defer c.closersMu.Unlock()
	c.closers = append(c.closers, f)
}

// Close runs what OnClose registered, switches every remedy off and makes a last
// post. Later calls return the first one's result.
func (c *Client) Close() error { return c.close() }

func (c *Client) shutDown() error {
	closersErr := c.runClosers()
	c.stop()
	c.loops.Wait()
	c.closed.Store(true)
	c.reviewHotlist()
	postErr := c.Flush(context.Background())
	c.problems.stop()
	return errors.Join(closersErr, postErr)
}

func (c *Client) runClosers() error {
	c.closersMu.Lock()
	closers := c.closers
	c.closersMu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	errs := make([]error, len(closers))
	var running sync.WaitGroup
	for i, f := range closers {
		running.Go(func() { errs[i] = f(ctx) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// A turn is a lock that is held across a request to keyheat. Unlike a mutex,
// waiting for it lets a test's virtual time pass.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take()    { t <- struct{}{} }
func (t turn) release() { <-t }
