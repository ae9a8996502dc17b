//go:build integration

package servers

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

const slotsANode = 5462

// A cluster is three Redis primaries, which share the slots in order.
type cluster struct {
	t     *testing.T
	nodes [3]struct{ port, busPort string }
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{t: t}
	for i := range c.nodes {
		node := &c.nodes[i]
		node.port, node.busPort = testkit.FreePort(t), testkit.FreePort(t)
		testkit.Start(t, exec.Command("redis-server", "--bind", "127.0.0.1", "--port", node.port, "--dir", t.TempDir(), "--save", "",
			"--cluster-enabled", "yes", "--cluster-port", node.busPort)).AwaitOutput("Ready to accept connections")
		c.ask(i, "cluster", "set-config-epoch", strconv.Itoa(i+1))
		c.ask(i, "cluster", "addslotsrange", strconv.Itoa(i*slotsANode), strconv.Itoa(min((i+1)*slotsANode-1, 16383)))
		for _, other := range c.nodes[:i] {
			c.ask(i, "cluster", "meet", "127.0.0.1", other.port, other.busPort)
		}
	}
	for i := range c.nodes {
		c.await(i, "cluster_state:ok", "cluster", "info")
	}
	return c
}

func (c *cluster) cli(node int, args ...string) *exec.Cmd {
	return exec.Command("redis-cli", append([]string{"-h", "127.0.0.1", "-p", c.nodes[node].port}, args...)...)
}

func (c *cluster) ask(node int, command ...string) string {
	c.t.Helper()
	answer, err := c.cli(node, append([]string{"-e"}, command...)...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%v: %v: %s", command, err, answer)
	}
	return string(answer)
}

func (c *cluster) await(node int, want string, command ...string) {
	c.t.Helper()
	testkit.Eventually(c.t, testkit.Patience, func() error {
		if answer := c.ask(node, command...); !strings.Contains(answer, want) {
			return fmt.Errorf("%v has no %q:\n%s", command, want, answer)
		}
		return nil
	})
}

// locate asks Redis for a key's slot, and returns it with its node's address.
func (c *cluster) locate(key string) (slot int, node string) {
	c.t.Helper()
	slot, err := strconv.Atoi(strings.TrimSpace(c.ask(0, "cluster", "keyslot", key)))
	testkit.Must(c.t, err)
	return slot, "127.0.0.1:" + c.nodes[slot/slotsANode].port
}

// monitor sends a node's MONITOR output to w.
func (c *cluster) monitor(node int, w io.Writer) *testkit.Process {
	c.t.Helper()
	cmd := c.cli(node, "monitor")
	cmd.Stdout = w
	process := testkit.Start(c.t, cmd)
	c.await(node, "flags=O", "client", "list")
	return process
}

// client returns the input of a redis-cli that follows redirections.
func (c *cluster) client() io.Writer {
	c.t.Helper()
	cmd := c.cli(0, "-c")
	commands, err := cmd.StdinPipe()
	testkit.Must(c.t, err)
	testkit.Start(c.t, cmd)
	return commands
}

// load sends 60 reads a second to keys all over the cluster, and 1,000 hot
// commands a second, for as long as more says so.
func (c *cluster) load(hot func(i int) string, more func(seconds int) bool) {
	c.t.Helper()
	calm, busy := c.client(), c.client()
	send := func(to io.Writer, tick, count int, command func(i int) string) {
		var batch strings.Builder
		for i := range count {
			fmt.Fprintln(&batch, command(tick*count+i))
		}
		_, err := io.WriteString(to, batch.String())
		testkit.Must(c.t, err)
	}
	pace(func(n int) bool {
		send(calm, n, 60/ticksASecond, func(i int) string { return fmt.Sprint("GET session:", i) })
		send(busy, n, 1000/ticksASecond, hot)
		return more(n / ticksASecond)
	})
}

// policy declares 300 requests a second for each node.
func (c *cluster) policy() string {
	c.t.Helper()
	return testkit.WriteFile(c.t, "keyheat.yaml", fmt.Sprintf(`
listen: %s
sources:
  - name: cache
    store: redis-cluster
    nodes_file: %q
    capacity: {requests: 300}
`, testkit.FreeAddr(c.t), testkit.WriteFile(c.t, "nodes.txt", c.ask(0, "cluster", "nodes"))))
}
