// Package redis collects from Redis and Valkey, by the best means that each node offers.
package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
)

// A Collector watches one server, or the cluster that it belongs to.
type Collector struct {
	seed       endpoint
	serverName string // that the policy gives
	monitor    policy.Monitoring
	answered   atomic.Bool // some node has, so the URL is right
}

// New connects to nothing.
func New(config policy.Collect) (*Collector, error) {
	seed, err := parseURL(config.URL)
	if err != nil {
		return nil, err
	}
	seed.password = cmp.Or(seed.password, os.Getenv("REDISCLI_AUTH"))
	c := &Collector{monitor: config.Monitor, seed: seed}
	if config.TLS != nil {
		c.serverName = config.TLS.ServerName
		c.seed.tls, err = config.TLS.Config()
	}
	return c, err
}

// A service's own URL may name a database, and tune its driver, which means nothing to a collector.
// Anything else, such as ssl=true, would be ignored at the user's risk.
var (
	databasePath  = regexp.MustCompile(`^/*\d*/*$`)
	driverOptions = regexp.MustCompile(`^((db|protocol|client_name|skip_verify|pool_\w+|\w+_(timeout|retries|backoff|conns|time|lifetime))=[^&@]*&?)*$`)
)

// parseURL's error does not repeat the URL, which may hold a password.
func parseURL(text string) (endpoint, error) {
	u, err := url.Parse(text)
	if err != nil || !databasePath.MatchString(u.Path) || !driverOptions.MatchString(u.RawQuery) {
		return endpoint{}, errors.New("the URL cannot be read: want redis://[USER:PASSWORD@]HOST[:PORT], with any / ? # or % in the password percent-encoded")
	}
	e := endpoint{address: net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "6379")), username: u.User.Username()}
	e.password, _ = u.User.Password()
	// As in go-redis, the option overrides the path.
	if e.database, err = strconv.Atoi(cmp.Or(u.Query().Get("db"), strings.Trim(u.Path, "/"), "0")); err != nil || e.database < 0 {
		return endpoint{}, errors.New("the URL's database cannot be read: want a number, as in redis://HOST/2")
	}
	if u.Scheme == "rediss" || u.Scheme == "valkeys" {
		e.tls = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: u.Query().Get("skip_verify") == "true"}
	}
	return e, nil
}

func (c *Collector) clientOf(m member) *client {
	e := c.seed
	if e.address = m.address; e.tls != nil {
		e.tls = e.tls.Clone()
		e.tls.ServerName = cmp.Or(c.serverName, m.hostname, c.nameInCertificate(m))
	}
	e.meter = new(meter)
	return &client{endpoint: e}
}

func (c *Collector) nodeOf(m member) *node { return &node{client: c.clientOf(m), monitor: c.monitor} }

// nameInCertificate is the URL's host for a node that is known only by its IP address, unless the URL has one too.
func (c *Collector) nameInCertificate(m member) string {
	_, notIP := netip.ParseAddr(hostOf(c.seed.address))
	if notIP != nil {
		return hostOf(c.seed.address)
	}
	return hostOf(m.address)
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// Collect polls each node by itself, so that a saturated one delays no other.
func (c *Collector) Collect(ctx context.Context, emit func(collect.Poll)) {
	f := &fleet{Collector: c, emit: collect.InTurn(emit), stops: map[member]context.CancelFunc{}, unread: map[member]string{}}
	defer f.running.Wait()
	for found := range c.followLayout(ctx, f.emit) {
		f.follow(ctx, found)
	}
}
