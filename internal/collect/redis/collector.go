// Package redis collects from Redis and Valkey, by the best means that each node offers.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/keyheat/keyheat/internal/collect"
	"github.com/keyheat/keyheat/internal/policy"
)

// The driver would write to standard error by itself. Its failures come back as errors too.
var silenceDriver = sync.OnceFunc(logging.Disable)

// A Collector watches one server, or the cluster that it belongs to.
type Collector struct {
	seed       goredis.Options
	serverName string // that the policy gives
	monitor    bool
	answered   atomic.Bool // some node has, so the URL is right
}

// New connects to nothing.
func New(config policy.Collect) (*Collector, error) {
	silenceDriver()
	scheme, rest, _ := strings.Cut(config.URL, "://")
	options, err := goredis.ParseURL(strings.Replace(strings.ToLower(scheme), "valkey", "redis", 1) + "://" + rest)
	if err != nil { // which repeats the URL
		return nil, errors.New("the URL cannot be read: want redis://[USER:PASSWORD@]HOST[:PORT], with any / ? # or % in the password percent-encoded")
	}
	c := &Collector{monitor: config.Monitor, seed: goredis.Options{
		Addr: options.Addr, Username: options.Username, Password: cmp.Or(options.Password, os.Getenv("REDISCLI_AUTH")), TLSConfig: options.TLSConfig,
	}}
	if config.TLS != nil {
		c.serverName = config.TLS.ServerName
		c.seed.TLSConfig, err = config.TLS.Config()
	}
	return c, err
}

func (c *Collector) dial(m member) *goredis.Client {
	options := c.seed
	options.Addr, options.Protocol, options.PoolSize, options.DisableIdentity = m.address, 2, 1, true
	options.MaxRetries, options.DialerRetries = -1, 1
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout, options.ContextTimeoutEnabled = collect.Timeout, collect.Timeout, collect.Timeout, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if options.TLSConfig != nil {
		options.TLSConfig = options.TLSConfig.Clone()
		options.TLSConfig.ServerName = cmp.Or(c.serverName, m.hostname, c.nameInCertificate(m))
	}
	return goredis.NewClient(&options)
}

// nameInCertificate is the URL's host for a node that is known only by its IP address, unless the URL has one too.
func (c *Collector) nameInCertificate(m member) string {
	_, notIP := netip.ParseAddr(hostOf(c.seed.Addr))
	if notIP != nil {
		return hostOf(c.seed.Addr)
	}
	return hostOf(m.address)
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// explain names the node, and what to do about the failures that a user can put right.
func (c *Collector) explain(address string, err error) error {
	var hint string
	switch text := err.Error(); {
	case strings.Contains(text, "NOAUTH"), strings.Contains(text, "WRONGPASS"):
		hint = " (check the URL's user and password)"
	case strings.Contains(text, "NOPERM"):
		hint = " (the user needs +info)"
	case strings.Contains(text, "x509:"):
		hint = " (check collect.tls)"
	case c.answered.Load() || c.seed.TLSConfig != nil:
	case strings.HasSuffix(text, "EOF"), strings.Contains(text, "connection reset"):
		hint = " (if it needs TLS, use rediss://)"
	}
	return fmt.Errorf("cannot read Redis at %s: %w%s", address, collect.Scrub(err, c.seed.Password), hint)
}

// Collect polls each node by itself, so that a saturated one delays no other.
func (c *Collector) Collect(ctx context.Context, emit func(collect.Poll)) {
	var (
		turn    sync.Mutex
		polling sync.WaitGroup
	)
	defer polling.Wait()
	emitInTurn := func(p collect.Poll) {
		turn.Lock()
		defer turn.Unlock()
		emit(p)
	}
	stops := map[member]context.CancelFunc{}
	for members := range c.followMembers(ctx, emitInTurn) {
		for m, stop := range stops {
			if !members[m] {
				stop()
				delete(stops, m)
			}
		}
		for m := range members {
			if stops[m] != nil {
				continue
			}
			ctx, stop := context.WithCancel(ctx)
			stops[m] = stop
			polling.Go(func() { c.watch(ctx, m, emitInTurn) })
		}
	}
}

func (c *Collector) watch(ctx context.Context, m member, emit func(collect.Poll)) {
	n := &node{client: c.dial(m), monitor: c.monitor}
	context.AfterFunc(ctx, func() { _ = n.client.Close() }) // which ends a command that is waiting
	collect.Loop(ctx, m.address, func(ctx context.Context) (collect.Poll, error) {
		p, err := n.poll(ctx)
		if err != nil {
			err = c.explain(m.address, err)
		}
		return p, err
	}, emit)
}
