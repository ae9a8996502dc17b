//go:build integration

package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/logtest"
)

func TestHotKeyOnRedisClusterThroughWatch(t *testing.T) {
	const key, value = "leaderboard:global", "a-private-member"
	t.Parallel()
	cmd := exec.Command(testkit.Binary(t), "watch", "--output", "json", "--config")
	c := startCluster(t)
	cmd.Args = append(cmd.Args, c.policy())
	pipe, err := cmd.StdinPipe()
	testkit.Must(t, err)
	watch := testkit.Start(t, cmd)
	for node := range c.nodes {
		c.monitor(node, pipe)
	}

	// The page must come while the pipe is open and the key still hot.
	c.load(func(int) string { return "ZINCRBY " + key + " 1 " + value }, func(seconds int) bool {
		return seconds < 45 && !watch.Exited() && !slices.ContainsFunc(logtest.Updates(t, watch.Stdout()), isPage)
	})

	page := onlyPage(t, logtest.Updates(t, watch.Stdout()))
	slot, node := c.locate(key)
	if page.Kind != alert.HotKey || page.Key != key || page.Partition != node || page.Slot == nil || *page.Slot != slot {
		t.Errorf("want hot key %s in slot %d of %s, got %s", key, slot, node, watch.Stdout())
	}
	if code := watch.Stop(); code != 0 {
		t.Errorf("watch exited with %d on SIGTERM", code)
	}
	if strings.Contains(watch.Stdout()+watch.Stderr(), value) {
		t.Error("a value was printed")
	}
}

func TestHotHashTagOnRedisClusterThroughReplay(t *testing.T) {
	const tag = "{acme}"
	t.Parallel()
	keyheat := testkit.Binary(t)
	c := startCluster(t)
	args := []string{"--config", c.policy()}
	var monitors []*testkit.Process
	for node := range c.nodes {
		file, err := os.Create(filepath.Join(t.TempDir(), "monitor.log"))
		testkit.Must(t, err)
		monitors, args = append(monitors, c.monitor(node, file)), append(args, file.Name())
		testkit.Must(t, file.Close())
	}

	// No key is asked for twice, and they begin in three ways: only the tag unites them.
	c.load(func(i int) string {
		return fmt.Sprintf("GET %s:%s:%d", [...]string{"cart", "order", "user"}[i%3], tag, i)
	}, func(seconds int) bool { return seconds < 10 })
	for _, monitor := range monitors {
		monitor.Stop()
	}

	page := onlyPage(t, replay(t, keyheat, args...))
	if _, node := c.locate(tag); page.Kind != alert.HotPartition || page.Partition != node || page.Prefix != tag || page.Key != "" {
		t.Errorf("got %s of %q on %s with prefix %q, want %s to be hot with %s", page.Kind, page.Key, page.Partition, page.Prefix, node, tag)
	}
	wantRemedy(t, page, "rekey")
}
