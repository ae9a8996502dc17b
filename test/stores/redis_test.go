//go:build integration

package stores

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit"
)

func TestTheListThatIsSortedIsNamedAndNoPopularKey(t *testing.T) {
	t.Parallel()
	for _, program := range []string{redis8, valkey, oldRedis} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			s := startRedis(t, program)
			s.fillList("scores")
			for _, key := range []string{"home", "menu", "flags"} {
				s.do("set " + key + " " + private)
				repeat(t, 1, 3*time.Millisecond, func(ctx context.Context) { s.Get(ctx, key) })
			}
			w := watch(t, s.url())
			time.Sleep(40 * time.Second) // for the baselines
			takeCores(t, 1)
			if calm := w.updates(); len(calm) > 0 {
				t.Errorf("before the trouble: %s", calm[0].Summary)
			}
			began := time.Now()
			sortList(t, s, "scores")
			page := w.requireOnly("scores")
			t.Logf("paged after %v", time.Since(began))
			if page.Partition != s.address() || !page.Evidence.Probed || page.Evidence.Blame.By != alert.ByCost || page.Op != "SORT" || page.Caller != "127.0.0.1" {
				t.Errorf("got %+v of %s", page.Evidence, page.Partition)
			}
			w.await("describes the list", func(in alert.Incident) bool {
				return in.Evidence.Value != nil && in.Evidence.Value.Type == "list" && in.Evidence.Value.Items == 100_000
			})
			testkit.ExpectParts(t, w.Stdout()+w.Stderr(), "Sees the keys and callers of slow commands", "!"+private)
			if s.calls("config|set")+s.calls("slowlog|reset") > 0 {
				t.Errorf("keyheat was no guest: %s", s.do("info commandstats"))
			}
		})
	}
}

func TestWhatTheSlowLogLacksIsNamed(t *testing.T) {
	t.Parallel()
	const key, never = "{a}viral", "--monitor=false"
	const large = "setrange " + key + " 5000000 " + private
	cheap := func(s *redisServer) { s.flood(500, 600, "get "+key) }
	noSlowLog := []string{"--slowlog-log-slower-than", "-1"}
	slotStats := []string{"--cluster-enabled", "yes", "--cluster-slot-stats-enabled", "yes"}
	for name, c := range map[string]struct {
		program         string
		settings, flags []string
		prepare         string
		load            func(*redisServer)
	}{
		"a cheap key by HOTKEYS":         {program: redis8, flags: []string{never}, load: cheap},
		"a cheap key by slot statistics": {program: valkey, flags: []string{never}, settings: slotStats, load: cheap},
		"a cheap key by MONITOR":         {program: valkey, load: cheap},
		"a large value":                  {program: oldRedis, settings: noSlowLog, prepare: large, load: func(s *redisServer) { s.fetch(80, key) }},
		"a command of a few ms":          {program: oldRedis, settings: noSlowLog, prepare: large, load: func(s *redisServer) { s.flood(40, 4, "bitcount "+key) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startRedis(t, c.program, c.settings...)
			if slices.Equal(c.settings, slotStats) {
				s.ownLastSlots()
			}
			s.do(cmp.Or(c.prepare, "set "+key+" "+private))
			s.do("set {e}menu " + private)
			takeCores(t, 2)
			repeat(t, 1, 3*time.Millisecond, func(ctx context.Context) { s.Get(ctx, "{e}menu") })
			w := watch(t, append(c.flags, s.url())...)
			s.awaitCalls("ping", 5)
			c.load(s)
			page, sampled := w.requireOnly(key), c.flags == nil
			if blame := page.Evidence.Blame; blame == nil || (sampled && blame.Rate == 0) || (s.calls("monitor") > 0) != sampled {
				t.Errorf("got %+v, after %d bursts", blame, s.calls("monitor"))
			}
			testkit.ExpectParts(t, w.Stdout()+w.Stderr(), "!"+private)
		})
	}
}

func TestManyKeysAddUpToTheirHashTagAndKeepItsRedaction(t *testing.T) {
	t.Parallel()
	s := startRedis(t, valkey, "--cluster-enabled", "yes")
	s.do("cluster addslotsrange 0 16383")
	s.await("cluster info", "cluster_state:ok")
	const redacting = `{redact_secret: a-secret-that-is-only-for-this-test, sources: [{name: store, collect: {url: %q}, keys: [{match: "cart:*:item", redact: true}]}]}`
	takeCores(t, 2)
	w := watch(t, "--config", testkit.WriteFile(t, "keyheat.yaml", fmt.Sprintf(redacting, s.url())))
	s.awaitCalls("ping", 5)
	s.flood(500, 600, "get cart:{"+private+"}:__rand_int__:item")
	page := w.firstPage()
	testkit.ExpectParts(t, page.Summary, "{~")
	testkit.ExpectParts(t, w.Stdout()+w.Stderr(), "!"+private, `!"key":"cart`)
}

func TestAStallThatBeganBeforeKeyheatPages(t *testing.T) {
	t.Parallel()
	s := startRedis(t, redis8)
	s.fillList("scores")
	takeCores(t, 1)
	repeat(t, 4, time.Millisecond, func(ctx context.Context) { s.Sort(ctx, "scores", &redis.Sort{Count: 10}) })
	s.awaitCalls("sort", 20)
	watch(t, s.url()).requireOnly("scores")
}

func TestAKeyIsNamedAndSizedInItsOwnDatabase(t *testing.T) {
	t.Parallel()
	s := startRedis(t, redis8)
	s.fillList("scores")
	s.do("move scores 3")
	s.do("set scores " + private)
	client := redis.NewClient(&redis.Options{Addr: s.address(), DB: 3, ReadTimeout: testkit.Patience})
	t.Cleanup(func() { _ = client.Close() })
	takeCores(t, 1)
	w := watch(t, s.url(), "--monitor=false")
	s.awaitCalls("ping", 5)
	sortList(t, client, "scores")
	w.requireOnly("scores (db 3)")
	w.await("describes the list", func(in alert.Incident) bool { return in.Evidence.Value != nil && in.Evidence.Value.Type == "list" })
}

func TestAClusterNamesTheNodeThroughAFailoverAndAResharding(t *testing.T) {
	t.Parallel()
	const key, slot = "{b}scores", 3300
	nodes := startCluster(t, redis8)
	primary, other, replica := nodes[0], nodes[1], nodes[3]
	primary.fillList(key)
	primary.do("set {b}copied 1")
	replica.await("dbsize", "2")
	primary.do("del {b}copied")
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{other.address()}, ReadTimeout: testkit.Patience, ClusterStateReloadInterval: time.Second})
	t.Cleanup(func() { _ = client.Close() })
	takeCores(t, 1)
	w := watch(t, primary.url()) // the node that will fail
	testkit.ExpectParts(t, w.Stderr(), "in a cluster of 4 nodes")
	primary.awaitCalls("ping", 5)
	repeat(t, 4, time.Millisecond, func(ctx context.Context) { client.Sort(ctx, key, &redis.Sort{Count: 10}) })
	page := w.requireOnly(key)
	if page.Partition != primary.address() || page.Slot == nil || *page.Slot != slot {
		t.Errorf("got slot %v of %s, want %d of %s", page.Slot, page.Partition, slot, primary.address())
	}
	columns := strings.Fields(finish(t, 0, "top", other.url(), "--for", "3s"))
	testkit.ExpectParts(t, strings.Join(columns, " "), fmt.Sprintf("%s %s %d", key, primary.address(), slot))
	awaitOn := func(node *redisServer) {
		w.await("on "+node.address(), func(in alert.Incident) bool {
			return in.ID == page.ID && in.Key == key && in.Partition == node.address()
		})
	}

	primary.process.Kill()
	awaitOn(replica)

	other.do(fmt.Sprint("cluster setslot ", slot, " importing ", replica.do("cluster myid")))
	replica.do(fmt.Sprint("cluster setslot ", slot, " migrating ", other.do("cluster myid")))
	replica.do("migrate 127.0.0.1 " + other.port + " " + key + " 0 30000")
	for _, node := range []*redisServer{other, replica} {
		node.do(fmt.Sprint("cluster setslot ", slot, " node ", other.do("cluster myid")))
	}
	awaitOn(other)
	for _, update := range w.updates() {
		if update.Severity == alert.Page && (update.ID != page.ID || update.State == alert.Resolved) {
			t.Errorf("the one incident should have gone on: %s", update.Summary)
		}
	}
}

func TestAServerThatGoesAwayIsANoticeAndNoResolution(t *testing.T) {
	t.Parallel()
	s := startRedis(t, valkey)
	s.fillList("scores")
	w := watch(t, "--config", policyFile(t, "url: "+s.url(), quickly))
	s.awaitCalls("ping", 5)
	var page alert.Incident
	t.Run("saturated", func(t *testing.T) {
		takeCores(t, 1)
		sortList(t, s, "scores")
		page = w.requireOnly("scores")
		s.process.Kill()
	})
	notice := w.await("says no_data", func(in alert.Incident) bool { return in.Kind == alert.NoData })
	testkit.ExpectParts(t, wording.Text(&notice)+w.Stderr(), "NOTICE", "not been able to read "+s.address(), "the store cannot be read")
	time.Sleep(6 * time.Second) // twice resolve_after
	testkit.ExpectParts(t, w.Stdout(), `!"state":"resolved"`)

	s.start()
	for _, id := range []string{notice.ID, page.ID} {
		w.await("resolves", func(in alert.Incident) bool { return in.ID == id && in.State == alert.Resolved })
	}
}

func TestAScriptThatHoldsTheServerPages(t *testing.T) {
	t.Parallel()
	s := startRedis(t, redis8, "--busy-reply-threshold", "1000")
	w := watch(t, s.url())
	s.awaitCalls("slowlog|get", 2)
	takeCores(t, 1)
	go s.Eval(t.Context(), "while true do end", nil)
	page := w.firstPage()
	testkit.ExpectParts(t, wording.Text(&page), "from command EVAL", "SCRIPT KILL")
	testkit.ExpectParts(t, inShell(t, firstCommand(t, page)), "OK")
	s.process.Kill()
}
