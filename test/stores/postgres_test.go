//go:build integration

package stores

import (
	"context"
	"fmt"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
)

const oneContendedRow = `\set aid random(1, 100000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :aid;
UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 7;
INSERT INTO pgbench_history (tid, bid, aid, delta, filler) VALUES (1, 7, :aid, 1, '` + private + `');
END;
`

func TestPgbenchPagesOnlyWithAContendedRow(t *testing.T) {
	t.Parallel()
	takeCores(t, 2)
	s := startPostgres(t)
	testkit.Run(t, s.pgbench("--initialize", "--scale", "12", "--quiet", "--unlogged-tables"))
	s.do("postgres", "GRANT SELECT (bid, ctid) ON pgbench_branches TO keyheat")
	w := watch(t, s.url("postgres"))
	requireAll(t, w.Stderr(), "primary key, in 1 of 4 tables", `GRANT SELECT ("aid", ctid) ON "public"."pgbench_accounts" TO "keyheat"`)
	testkit.Run(t, s.pgbench("--no-vacuum", "--client", "10", "--time", "12"))
	if calm := w.updates(); len(calm) > 0 {
		t.Errorf("under plain pgbench: %s", calm[0].Summary)
	}

	testkit.Start(t, s.pgbench("--no-vacuum", "--client", "16", "--time", "120", "--file", testkit.WriteFile(t, "hot.sql", oneContendedRow)))
	page := w.requireOnly("pgbench_branches:bid=7")
	if page.Harm.Signal != alert.SignalLocks || page.Harm.Now < 5 || page.Harm.Now > 15 || page.Evidence.LongestWaitMS == 0 {
		t.Errorf("got %+v, for up to %v ms", page.Harm, page.Evidence.LongestWaitMS)
	}
	requireAll(t, w.Stdout()+w.Stderr(), "!"+private, "!UPDATE")
}

func TestEachKindOfLockIsNamed(t *testing.T) {
	t.Parallel()
	s := startPostgres(t)
	const (
		stock   = "CREATE TABLE stock (id int PRIMARY KEY, note text); INSERT INTO stock VALUES (7, '" + private + "');"
		granted = stock + "GRANT SELECT (id, ctid) ON stock TO keyheat"
		update  = "UPDATE stock SET note = '" + private + "' WHERE id = 7"
		upsert  = "INSERT INTO stock VALUES (8) ON CONFLICT (id) DO UPDATE SET note = ''"
	)
	for name, c := range map[string]struct{ setup, holds, waits, key, prefix string }{
		"row":      {granted, update, update, "stock:id=7", ""},
		"no_grant": {stock, update, update, "", "stock:"},
		"upsert":   {granted, upsert, upsert, "", "stock:"},
		"whole":    {granted, "LOCK TABLE stock", "SELECT * FROM stock", "table:stock", ""},
		"advisory": {"", "SELECT pg_advisory_xact_lock(-5000000000)", "SELECT pg_advisory_xact_lock(-5000000000)", "advisory:-5000000000", ""},
		"pair":     {"", "SELECT pg_advisory_xact_lock(-3, 4)", "SELECT pg_advisory_xact_lock(-3, 4)", "advisory:-3,4", ""},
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
			const waiters = 6
			holder := s.connect(t, "db_"+name)
			defer holder.Close(context.Background())
			_, err := holder.Exec(t.Context(), "BEGIN; "+c.holds)
			testkit.Must(t, err)
			for range waiters {
				conn := s.connect(t, "db_"+name)
				go func() {
					defer conn.Close(context.Background())
					_, _ = conn.Exec(t.Context(), c.waits) // it ends with the test
				}()
			}
			w := watch(t, s.url("db_"+name))
			page := w.firstPage()
			if page.Key != c.key || page.Prefix != c.prefix || page.Harm.Now != waiters {
				t.Errorf("got key %q, prefix %q and %+v", page.Key, page.Prefix, page.Harm)
			}
			requireAll(t, w.Stdout()+w.Stderr(), fmt.Sprint(waiters, " sessions"), "!"+private)
		})
	}
	wrong := "postgres://keyheat:wrong-" + private + "@127.0.0.1:" + s.port + "/postgres"
	requireAll(t, finish(t, 1, "watch", wrong), "password authentication failed", "!"+private)
}
