//go:build integration

package goredis

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

type server struct {
	*redis.Client
	port, busPort string
}

// startServer runs redis-server, or the program that KEYHEAT_TEST_REDIS names.
func startServer(t testing.TB, settings ...string) *server {
	t.Helper()
	s := &server{port: testkit.FreePort(t), busPort: testkit.FreePort(t)}
	settings = append(settings, "--bind", "127.0.0.1", "--port", s.port, "--cluster-port", s.busPort, "--dir", t.TempDir(), "--save", "")
	program := cmp.Or(os.Getenv("KEYHEAT_TEST_REDIS"), "redis-server")
	testkit.Start(t, exec.Command(program, settings...)).AwaitOutput("Ready to accept connections")
	s.Client = redis.NewClient(&redis.Options{Addr: s.address(), ReadTimeout: testkit.Patience})
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (s *server) address() string { return "127.0.0.1:" + s.port }

// calls is how often the server has run a command, in scripts too.
func (s *server) calls(t testing.TB, command string) (calls uint64) {
	info, err := s.Info(t.Context(), "commandstats").Result()
	testkit.Must(t, err)
	_, stats, _ := strings.Cut(info, "cmdstat_"+command+":calls=")
	_, _ = fmt.Sscanf(stats, "%d", &calls) // it is absent until the first
	return calls
}

// A deployment is servers, and a way to reach them through proxies that can misbehave.
type deployment struct {
	t       *testing.T
	kind    string
	servers []*server
	proxies map[string]string // by the server's address
	keyheat *keyheattest.Server
	admin   redis.UniversalClient // neither instrumented nor behind a proxy

	dropEvery atomic.Int64 // if set, each such script or INCRBY is run, but its connection is killed before its reply
	isDown    atomic.Bool  // none of those reaches a server
	scripts   atomic.Int64
	dropped   atomic.Int64
}

func deploy(t *testing.T, kind string) *deployment {
	t.Helper()
	d := &deployment{t: t, kind: kind, proxies: map[string]string{}}
	switch kind {
	case "node":
		d.servers = []*server{startServer(t)}
	case "ring":
		d.servers = []*server{startServer(t), startServer(t), startServer(t)}
	case "cluster":
		d.servers = startCluster(t)
	}
	for _, s := range d.servers {
		d.proxies[s.address()] = d.startProxy(s.address())
	}
	d.admin = d.connect(nil)
	d.keyheat = keyheattest.New(t)
	return d
}

func onEachKind(t *testing.T, test func(*testing.T, *deployment)) {
	t.Parallel()
	for _, kind := range []string{"node", "cluster", "ring"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, deploy(t, kind))
		})
	}
}

func startCluster(t *testing.T) (nodes []*server) {
	const slotsANode = 5462
	ctx := t.Context()
	for i := range 3 {
		node := startServer(t, "--cluster-enabled", "yes", "--cluster-node-timeout", "600000")
		testkit.Must(t, node.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		testkit.Must(t, node.Do(ctx, "cluster", "addslotsrange", i*slotsANode, min((i+1)*slotsANode-1, 16383)).Err())
		for _, other := range nodes {
			testkit.Must(t, node.Do(ctx, "cluster", "meet", "127.0.0.1", other.port, other.busPort).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		await(t, "the cluster is up", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") }, true)
	}
	return nodes
}

// retries is enough that a proxy never drops every reply to a command by chance.
const retries = 30

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

func (d *deployment) connect(dial dialer) (rdb redis.UniversalClient) {
	const rest, wait = time.Millisecond, testkit.Patience
	first := d.servers[0].address()
	switch d.kind {
	case "node":
		rdb = redis.NewClient(&redis.Options{Addr: first, Dialer: dial,
			MaxRetries: retries, MinRetryBackoff: rest, MaxRetryBackoff: rest, ReadTimeout: wait})
	case "cluster":
		rdb = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{first}, Dialer: dial,
			MaxRedirects: retries, MinRetryBackoff: rest, MaxRetryBackoff: rest, ReadTimeout: wait})
	case "ring":
		shards := map[string]string{"a": first, "b": d.servers[1].address(), "c": d.servers[2].address()}
		rdb = redis.NewRing(&redis.RingOptions{Addrs: shards, Dialer: dial, HeartbeatFrequency: time.Hour,
			MaxRetries: retries, MinRetryBackoff: rest, MaxRetryBackoff: rest, ReadTimeout: wait})
	}
	d.t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func (d *deployment) dialProxy(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, d.proxies[address])
}

// service returns the clients of one more process.
func (d *deployment) service(edits ...func(*client.Config)) (*client.Client, redis.UniversalClient) {
	rdb := d.connect(d.dialProxy)
	c := d.keyheat.NewClient(edits...)
	Instrument(c, rdb)
	return c, rdb
}

func (d *deployment) calls(command string) (calls uint64) {
	for _, s := range d.servers {
		calls += s.calls(d.t, command)
	}
	return calls
}

func (d *deployment) keys(pattern string) (keys []string) {
	for _, s := range d.servers {
		found, err := s.Keys(d.t.Context(), pattern).Result()
		testkit.Must(d.t, err)
		keys = append(keys, found...)
	}
	return keys
}

// namesOnly checks that no other key has been named to keyheat.
func (d *deployment) namesOnly(key string) {
	d.t.Helper()
	for _, r := range d.keyheat.Records() {
		if !r.Rest && r.Key != key {
			d.t.Errorf("%q was named to keyheat", r.Key)
		}
	}
}

func (d *deployment) startProxy(target string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(d.t, err)
	d.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go d.relay(caller, target)
		}
	}()
	return listener.Addr().String()
}

func (d *deployment) relay(caller net.Conn, target string) {
	defer caller.Close()
	store, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var isDoomed atomic.Bool
	go func() {
		defer store.Close()
		copyWhile(store, caller, func(request []byte) bool {
			if !bytes.Contains(request, []byte("\r\neval")) && !bytes.Contains(request, []byte("\r\nincrby\r\n")) {
				return true
			}
			if every := d.dropEvery.Load(); every > 0 && d.scripts.Add(1)%every == 0 {
				isDoomed.Store(true)
				d.dropped.Add(1)
			}
			return !d.isDown.Load()
		})
	}()
	copyWhile(caller, store, func([]byte) bool { return !isDoomed.Load() })
}

func copyWhile(to, from net.Conn, passes func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// hearing returns a setting for a client, and what its OnError hears first.
func hearing() (func(*client.Config), <-chan error) {
	problems := make(chan error, 1)
	return func(cfg *client.Config) {
		cfg.OnError = func(err error) {
			select {
			case problems <- err:
			default:
			}
		}
	}, problems
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testkit.Patience):
		t.Fatal("nothing came")
	}
	return value
}
