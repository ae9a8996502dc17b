//go:build integration

package stores

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/collect/postgres"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

const oneContendedRow = `\set aid random(1, 100000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :aid;
UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 7;
INSERT INTO pgbench_history (tid, bid, aid, delta, filler) VALUES (1, 7, :aid, 1, '` + private + `');
END;
`

// The tests that load a server are not parallel: its many processes would make other tests' probes wait.
func TestPgbenchPagesOnlyWithAContendedRow(t *testing.T) {
	s := startPostgres(t)
	testkit.Run(t, s.pgbench("--initialize", "--scale", "12", "--quiet", "--unlogged-tables"))
	s.do("postgres", "GRANT SELECT (bid, ctid) ON pgbench_branches TO keyheat")
	w := watch(t, s.url("postgres"))
	testkit.ExpectParts(t, w.Stderr(), "primary key, in 1 of 4 tables", `GRANT SELECT ("aid", ctid) ON "public"."pgbench_accounts" TO "keyheat"`)
	testkit.Run(t, s.pgbench("--no-vacuum", "--client", "10", "--time", "12"))
	if calm := w.updates(); len(calm) > 0 {
		t.Errorf("under plain pgbench: %s", calm[0].Summary)
	}

	testkit.Start(t, s.pgbench("--no-vacuum", "--client", "16", "--time", "120", "--file", testkit.WriteFile(t, "hot.sql", oneContendedRow)))
	page := w.requireOnly("pgbench_branches:bid=7")
	if page.Harm.Signal != alert.SignalLocks || page.Harm.Now < 5 || page.Harm.Now > 15 || page.Evidence.LongestWaitMS == 0 {
		t.Errorf("got %+v, for up to %v ms", page.Harm, page.Evidence.LongestWaitMS)
	}
	testkit.ExpectParts(t, w.Stdout()+w.Stderr(), "!"+private, "!UPDATE pgbench", "GRANT pg_read_all_stats")
}

func TestAScanThatSaturatesPostgresIsNamed(t *testing.T) {
	s := startPostgres(t)
	s.do("postgres", "GRANT pg_read_all_stats TO keyheat; CREATE TABLE users AS SELECT md5(n::text) AS email FROM generate_series(1, 200000) n")
	// The floor is low, so that the probes are slow by a test that needs no baseline.
	w := watch(t, "--config", policyFile(t, "url: '"+s.url("postgres")+"'", "detect: {latency_floor: 3ms}"))
	scan := "\\set n random(1, 9999)\nSELECT count(*) FROM users /* " + private + " */ WHERE email LIKE '%" + private + "%' AND length(email) <> :n;"
	clients := fmt.Sprint(min(30*runtime.NumCPU(), 180))
	testkit.Start(t, s.pgbench("--no-vacuum", "--client", clients, "--time", "120", "--file", testkit.WriteFile(t, "scan.sql", scan)))
	page := w.await("names a statement", func(in alert.Incident) bool { return in.Severity == alert.Page && in.Command != "" })
	t.Log(wording.Text(&page))
	testkit.ExpectParts(t, wording.Text(&page), "SELECT count(*) FROM users WHERE email LIKE $1 AND length(email) <> $2", "EXPLAIN")
	testkit.ExpectParts(t, firstCommand(t, page), "application_name = 'pgbench'")
	testkit.ExpectParts(t, w.Stdout()+w.Stderr(), "!"+private)
}

const (
	stock       = "CREATE TABLE stock (id int PRIMARY KEY, note text); INSERT INTO stock VALUES (7, '" + private + "');"
	stockShown  = stock + "GRANT SELECT (id, ctid) ON stock TO keyheat;"
	updateStock = "UPDATE stock SET note = '" + private + "' WHERE id = 7"
	waiters     = 6
)

func (w *watcher) awaitBlocker() alert.Incident {
	w.t.Helper()
	page := w.await("gives a blocker's pid", func(in alert.Incident) bool {
		l := in.Evidence.Lock
		return in.Severity == alert.Page && l != nil && l.Blocker != nil && l.Blocker.PID != 0
	})
	w.t.Log(wording.Text(&page))
	return page
}

func TestEachKindOfLockIsNamed(t *testing.T) {
	t.Parallel()
	s := startPostgres(t)
	const upsert = "INSERT INTO stock VALUES (8) ON CONFLICT (id) DO UPDATE SET note = ''"
	for name, c := range map[string]struct{ setup, holds, waits, key, prefix string }{
		"row":      {stockShown, updateStock, updateStock, "stock:id=7", ""},
		"no_grant": {stock, updateStock, updateStock, "", "stock:"},
		"upsert":   {stockShown, upsert, upsert, "", "stock:"},
		"whole":    {stockShown, "LOCK TABLE stock", "SELECT * FROM stock", "table:stock", ""},
		"odd_names": {
			`CREATE SCHEMA eu; CREATE TABLE eu."Or""ders" (id int, "Shop;" text, n int, PRIMARY KEY ("Shop;", id)) PARTITION BY RANGE (id);
			CREATE TABLE eu."Le""af" PARTITION OF eu."Or""ders" DEFAULT; INSERT INTO eu."Or""ders" VALUES (3, 'a b', 0);
			GRANT USAGE ON SCHEMA eu TO keyheat; GRANT SELECT (id, "Shop;", ctid) ON eu."Le""af" TO keyheat`,
			`UPDATE eu."Or""ders" SET n = 1`, `SELECT FROM eu."Or""ders" FOR UPDATE`, `eu.Or"ders:Shop;=a b,id=3`, "",
		},
	} {
		// Each has a database of its own, so each also shows that the others' queues are not seen.
		s.do("postgres", "CREATE DATABASE "+"db_"+name)
		s.do("db_"+name, c.setup)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			holder := s.hold(t, "db_"+name, "BEGIN; "+c.holds)
			s.start(t, "db_"+name, waiters, c.waits)
			w := watch(t, s.url("db_"+name))
			page := w.firstPage()
			if page.Key != c.key || page.Prefix != c.prefix || page.Harm.Now != waiters {
				t.Errorf("got key %q, prefix %q and %+v", page.Key, page.Prefix, page.Harm)
			}
			if got := *w.awaitBlocker().Evidence.Lock.Blocker; got != (alert.Session{PID: holder, Application: "holder"}) {
				t.Errorf("with no grant, got the blocker %+v, want pid %d", got, holder)
			}
			testkit.ExpectParts(t, w.Stdout()+w.Stderr(), fmt.Sprint(waiters, " sessions"), "!"+private)
		})
	}
	wrong := "postgres://keyheat:wrong-" + private + "@127.0.0.1:" + s.port + "/postgres"
	testkit.ExpectParts(t, finish(t, 1, "watch", wrong), "password authentication failed", "!"+private)
}

func TestAPagesCommandFreesTheQueue(t *testing.T) {
	t.Parallel()
	s := startPostgres(t)
	s.do("postgres", "GRANT pg_read_all_stats TO keyheat")
	const claim = "SELECT id FROM stock ORDER BY id LIMIT 1 FOR UPDATE"
	for name, c := range map[string]struct{ holds, between, waits, named, says string }{
		"idle":   {updateStock, "", updateStock, "stock:id=7", "idle in transaction, open for"},
		"alter":  {"TABLE stock", "ALTER TABLE stock ADD size int", "TABLE stock", "table:stock", "lock_timeout"},
		"parent": {"SELECT FROM stock FOR UPDATE", "", "INSERT INTO orders VALUES (7)", "stock:id=7", "FOR NO KEY UPDATE"},
		"jobs":   {claim, "", claim, "stock:", "SKIP LOCKED"},
	} {
		database := "db_" + name
		s.do("postgres", "CREATE DATABASE "+database)
		s.do(database, stockShown+"CREATE TABLE orders (item int REFERENCES stock)")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			blocker, root := s.hold(t, database, "BEGIN; "+c.holds), 0
			if c.between != "" {
				blocker, root = s.start(t, database, 1, c.between), blocker
			}
			s.start(t, database, waiters, c.waits)
			w := watch(t, s.url(database))
			page := w.awaitBlocker()
			if l := page.Evidence.Lock; page.Key+page.Prefix != c.named || l.Blocker.PID != blocker || (root != 0 && l.Root.PID != root) {
				t.Errorf("want %s behind pid %d, and that behind %d", c.named, blocker, root)
			}
			testkit.ExpectParts(t, wording.Text(&page), c.says)
			testkit.ExpectParts(t, w.Stdout()+w.Stderr(), "!"+private)
			if name == "jobs" { // whose next worker would only take the blocker's place
				return
			}
			conn := s.open(t, database, "on-call")
			command := firstCommand(t, page)
			for _, wantSignals := range []int64{1, 0} { // the second time, it blocks nobody
				done, err := conn.Exec(t.Context(), command)
				if err != nil || done.RowsAffected() != wantSignals {
					t.Fatalf("%q gave %v and %v, want %d rows", command, done, err, wantSignals)
				}
				s.await(t, "SELECT WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = '"+database+"')")
			}
		})
	}
}

// pollsOf returns a function that waits for a poll, other than of probes, that is as wanted.
func pollsOf(t *testing.T, s *postgresServer) func(wanted func(collect.Poll) bool) collect.Poll {
	collector, err := postgres.New(policy.Collect{URL: s.url("postgres")})
	testkit.Must(t, err)
	polls := make(chan collect.Poll, 1000)
	go collector.Collect(t.Context(), func(p collect.Poll) {
		if len(p.Probes) == 0 {
			polls <- p
		}
	})
	return func(wanted func(collect.Poll) bool) (p collect.Poll) {
		t.Helper()
		for range 50 {
			if p = <-polls; p.Err == nil && wanted(p) {
				return p
			}
		}
		t.Fatalf("no poll is as wanted; the last is %+v", p)
		return p
	}
}

func TestWaitsByDesignAreLeftOut(t *testing.T) {
	t.Parallel()
	for name, grant := range map[string]string{"granted": "GRANT pg_read_all_stats TO keyheat", "no_grant": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startPostgres(t)
			s.do("postgres", grant)
			queue := func(statement string) {
				s.hold(t, "postgres", statement)
				s.start(t, "postgres", waiters, statement)
			}
			queue("BEGIN; SELECT pg_advisory_xact_lock(1)") // an election from before
			await := pollsOf(t, s)
			await(func(collect.Poll) bool { return true })
			queue("SELECT pg_advisory_lock(2)") // a migration tool
			s.start(t, "postgres", waiters, "SELECT pg_sleep(600)")
			queue("BEGIN; SELECT pg_advisory_xact_lock(-5000000000)")
			queue("BEGIN; SELECT pg_advisory_xact_lock(-3, 4)")
			p := await(func(p collect.Poll) bool { return p.Gauges[series.LockWait] > 5000 })
			var keys []string
			for _, use := range p.Uses {
				if use.Key != "" || use.Client == "waiter" || use.Client == "keyheat" {
					keys = append(keys, use.Key+use.Command)
				}
			}
			want := []string{"advisory:-3,4", "advisory:-5000000000"}
			if !slices.Equal(keys, want) || p.Gauges[series.LockWaiters] != 2*waiters || p.Gauges[series.HeldUp] != 0 {
				t.Errorf("got %q and %v", keys, p.Gauges)
			}
		})
	}
}
