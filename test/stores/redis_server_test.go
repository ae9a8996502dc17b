//go:build integration

package stores

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/internal/testkit"
)

// The programs, as .ci/run installs them. Debian's Redis has no HOTKEYS.
const redis8, valkey, oldRedis = "redis-server-8", "valkey-server", "redis-server"

// private is in every value and every password.
const private = "private-0451"

type redisServer struct {
	*redis.Client
	process       *testkit.Process
	t             testing.TB
	program       string
	settings      []string
	port, busPort string
}

func startRedis(t testing.TB, program string, settings ...string) *redisServer {
	t.Helper()
	s := &redisServer{t: t, program: program, port: testkit.FreePort(t), busPort: testkit.FreePort(t)}
	s.settings = slices.Concat([]string{"--bind", "127.0.0.1", "--port", s.port, "--cluster-port", s.busPort, "--dir", t.TempDir(), "--save", ""}, settings)
	s.Client = redis.NewClient(&redis.Options{Addr: s.address(), PoolSize: 32, ReadTimeout: testkit.Patience})
	t.Cleanup(func() { _ = s.Close() })
	s.start()
	return s
}

func (s *redisServer) start() {
	s.process = testkit.Start(s.t, exec.Command(s.program, s.settings...))
	s.process.AwaitOutput("Ready to accept connections")
}

func (s *redisServer) address() string { return "127.0.0.1:" + s.port }

func (s *redisServer) url() string { return "redis://" + s.address() }

func (s *redisServer) do(command string) string {
	s.t.Helper()
	var words []any
	for word := range strings.FieldsSeq(command) {
		words = append(words, word)
	}
	reply, err := s.Do(s.t.Context(), words...).Result()
	if err != nil && err != redis.Nil { //nolint:errorlint // it is never wrapped
		s.t.Fatalf("%s: %v", command, err)
	}
	return fmt.Sprint(reply)
}

func (s *redisServer) await(command, want string) {
	s.t.Helper()
	testkit.Eventually(s.t, testkit.Patience, func() error {
		if reply := s.do(command); !strings.Contains(reply, want) {
			return fmt.Errorf("%s has no %q: %s", command, want, reply)
		}
		return nil
	})
}

// calls is how often the server has run a command, such as hotkeys|start.
func (s *redisServer) calls(command string) (calls int) {
	_, stats, _ := strings.Cut(s.do("info commandstats"), "cmdstat_"+command+":calls=")
	_, _ = fmt.Sscanf(stats, "%d", &calls) // it is absent until the first
	return calls
}

func (s *redisServer) awaitCalls(command string, more int) {
	s.t.Helper()
	want := s.calls(command) + more
	testkit.Eventually(s.t, testkit.Patience, func() error {
		if calls := s.calls(command); calls < want {
			return fmt.Errorf("%d calls of %s, want %d", calls, command, want)
		}
		return nil
	})
}

func (s *redisServer) fillList(key string) {
	const script = `for i = 1, 100000 do redis.call('rpush', KEYS[1], math.random(1000000)) end return 1`
	testkit.Must(s.t, s.Eval(s.t.Context(), script, []string{key}).Err())
}

// repeat has some clients call again and again, until the test ends. Failures are part of some tests.
func repeat(t testing.TB, clients int, rest time.Duration, call func(context.Context)) {
	ctx := t.Context()
	var calling sync.WaitGroup
	for range clients {
		calling.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rest) {
				call(ctx)
			}
		})
	}
	t.Cleanup(calling.Wait)
}

func sortList(t testing.TB, client redis.Cmdable, key string) {
	repeat(t, 6, time.Millisecond, func(ctx context.Context) {
		client.Sort(ctx, key, &redis.Sort{Count: 10, Get: []string{private}})
	})
}

// flood sends one command as fast as the server can answer, from so many clients that others wait for their turn.
func (s *redisServer) flood(clients, pipeline int, command string) {
	args := strings.Fields(fmt.Sprintf("-h 127.0.0.1 -p %s -c %d -P %d -r 100000 -n 2000000000 -q %s", s.port, clients, pipeline, command))
	testkit.Start(s.t, exec.Command("redis-benchmark", args...))
}

// fetch has so many clients get a large value again and again. They parse nothing, so that the server is the slower.
func (s *redisServer) fetch(clients int, key string) {
	size := int(s.StrLen(s.t.Context(), key).Val())
	for range clients {
		conn, err := net.Dial("tcp", s.address())
		testkit.Must(s.t, err)
		context.AfterFunc(s.t.Context(), func() { _ = conn.Close() })
		reply := make([]byte, len(fmt.Sprintf("$%d\r\n\r\n", size))+size)
		repeat(s.t, 1, 0, func(context.Context) {
			_, _ = fmt.Fprintf(conn, "get %s\r\n", key)
			_, _ = io.ReadFull(conn, reply)
		})
	}
}

// ownLastSlots makes a cluster of one node, which serves the tags {a} and {e} among others.
func (s *redisServer) ownLastSlots() {
	s.do("config set cluster-require-full-coverage no")
	s.do("cluster addslotsrange 15300 15500")
	s.await("cluster info", "cluster_state:ok")
}

// startCluster returns three primaries, which share the slots in order, and then a replica of the first.
func startCluster(t *testing.T, program string, settings ...string) (nodes [4]*redisServer) {
	t.Helper()
	const slotsANode = 5462
	for i := range nodes {
		nodes[i] = startRedis(t, program, append(settings, "--cluster-enabled", "yes", "--cluster-node-timeout", "3000", "--repl-diskless-sync-delay", "0")...)
		nodes[i].do(fmt.Sprint("cluster set-config-epoch ", i+1))
		if i < 3 {
			nodes[i].do(fmt.Sprint("cluster addslotsrange ", i*slotsANode, min((i+1)*slotsANode-1, 16383)))
		}
		for _, other := range nodes[:i] {
			nodes[i].do("cluster meet 127.0.0.1 " + other.port + " " + other.busPort)
		}
	}
	for _, node := range nodes {
		node.await("cluster info", "cluster_state:ok")
	}
	nodes[3].do("cluster replicate " + nodes[0].do("cluster myid"))
	nodes[3].await("info replication", "master_link_status:up")
	for _, node := range nodes {
		node.await("cluster nodes", "slave")
	}
	return nodes
}
