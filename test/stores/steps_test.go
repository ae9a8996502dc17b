//go:build integration

package stores

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
)

// firstCommand is that of the step which a page leads with.
func firstCommand(t *testing.T, in alert.Incident) string {
	t.Helper()
	first := slices.IndexFunc(in.Remedies, func(r alert.Remedy) bool { return r.Now })
	if first < 0 || in.Remedies[first].Command == "" {
		t.Fatalf("the first step has no command: %+v", in.Remedies)
	}
	return in.Remedies[first].Command
}

func inShell(t *testing.T, command string) string {
	t.Helper()
	return testkit.Run(t, exec.Command("sh", "-c", command))
}

// connectFrom gives one connection, from an address of the loopback network, that is not made again.
func (s *redisServer) connectFrom(host string) *redis.Conn {
	client := redis.NewClient(&redis.Options{
		Addr: s.address(), MaxRetries: -1, ReadTimeout: testkit.Patience,
		Dialer: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(host)}}).DialContext,
	})
	s.t.Cleanup(func() { _ = client.Close() })
	conn := client.Conn()
	testkit.Must(s.t, conn.Ping(s.t.Context()).Err())
	return conn
}

func TestRedisCommandsStopTheCulpritAndNoOther(t *testing.T) {
	t.Parallel()
	for _, program := range []string{oldRedis, redis8, valkey} {
		t.Run(program, func(t *testing.T) {
			// It listens only on loopback, of which Redis 7.0's protected mode admits no address but 127.0.0.1.
			s, ctx := startRedis(t, program, "--busy-reply-threshold", "10", "--protected-mode", "no"), t.Context()
			commandFor := func(example string, vary func(*alert.Incident)) string {
				in := alerttest.Example(example)
				in.Partition = s.address()
				vary(&in)
				return firstCommand(t, alerttest.Worded(in))
			}
			culprits, other := []*redis.Conn{s.connectFrom("127.0.0.2"), s.connectFrom("127.0.0.2")}, s.connectFrom("127.0.0.22")

			refuse := commandFor("huge-hash", func(in *alert.Incident) { in.Key = "'; FLUSHALL $(id)" })
			inShell(t, refuse)
			testkit.ExpectParts(t, fmt.Sprint(culprits[0].HGetAll(ctx, "cart").Err()), "NOPERM")
			testkit.Must(t, other.HSet(ctx, "cart", "a", "1").Err())
			inShell(t, strings.Replace(refuse, " -hgetall", " +hgetall", 1))
			testkit.Must(t, culprits[0].HGetAll(ctx, "cart").Err())

			// A client chooses its own name, which is on the lines that the command reads.
			testkit.Must(t, other.ClientSetName(ctx, "addr=127.0.0.2:1").Err())
			inShell(t, commandFor("cheap-key", func(in *alert.Incident) { in.Caller = "127.0.0.2" }))
			for _, culprit := range culprits {
				if culprit.Ping(ctx).Err() == nil {
					t.Error("a connection of the culprit's is still open")
				}
			}
			testkit.Must(t, other.Ping(ctx).Err())

			ended := make(chan error, 1)
			go func() { ended <- s.Eval(ctx, "while true do end", nil).Err() }()
			testkit.Eventually(t, testkit.Patience, func() error {
				if err := other.Ping(ctx).Err(); !redis.HasErrorPrefix(err, "BUSY") {
					return fmt.Errorf("it is not busy: %w", err)
				}
				return nil
			})
			inShell(t, commandFor("keyless-command", func(in *alert.Incident) { in.Command = "EVAL" }))
			testkit.ExpectParts(t, fmt.Sprint(<-ended), "killed")
			testkit.Must(t, other.Ping(ctx).Err())
		})
	}
}

func TestPostgresCommandsStopTheCulpritAndNoOther(t *testing.T) {
	t.Parallel()
	s := startPostgres(t)
	onCall := s.open(t, "postgres", "on-call")
	sleep := func(role, application string) (pid uint32, ended chan error) {
		config, err := pgx.ParseConfig(s.url("postgres"))
		testkit.Must(t, err)
		config.User, config.RuntimeParams["application_name"] = role, application
		conn, err := pgx.ConnectConfig(t.Context(), config)
		testkit.Must(t, err)
		t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
		pid, ended = conn.PgConn().PID(), make(chan error, 1)
		go func() {
			_, err := conn.Exec(context.Background(), "SELECT pg_sleep(600)")
			ended <- err
		}()
		s.await(t, fmt.Sprint("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query_start < now() - interval '100 ms' AND pid = ", pid))
		return pid, ended
	}
	for i, c := range []struct{ role, application string }{
		{"reports", "JDBC Driver-4.2"},
		{`o"; DROP ROLE keyheat; --`, "x' OR true --"},
		{"é’😀\n\\", "a\\' $(id) `id` :v \\! $$"},
	} {
		s.do("postgres", "CREATE ROLE "+pgx.Identifier{c.role}.Sanitize()+" LOGIN PASSWORD '"+private+"'")
		_, ended := sleep(c.role, c.application)
		sameRole, _ := sleep(c.role, "other")
		sameApplication, _ := sleep("keyheat", c.application)
		in := alerttest.Example("statement")
		in.Client, in.Caller = c.application, "role "+c.role
		var script string
		for _, r := range alerttest.Worded(in).Remedies {
			script += r.Command + "\n"
		}
		psql := exec.Command("psql", "-X", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p", s.port, "-U", "postgres", "-f", "-")
		psql.Stdin = strings.NewReader("SET standard_conforming_strings = " + []string{"on", "off"}[i%2] + ";\n" + script)
		testkit.ExpectParts(t, testkit.Run(t, psql), "(1 row)")
		testkit.ExpectParts(t, fmt.Sprint(<-ended), "canceling statement")
		var spared, changed int
		testkit.Must(t, onCall.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND pid IN ($1, $2)),
			(SELECT count(*) FROM pg_roles WHERE rolconnlimit > 0 AND rolconfig = '{statement_timeout=5s}' AND rolname IN ($3, 'keyheat'))`,
			sameRole, sameApplication, c.role).Scan(&spared, &changed))
		if spared != 2 || changed != 1 {
			t.Errorf("%d of 2 other sessions were spared, and %d roles changed, by\n%s", spared, changed, script)
		}
	}
}

func TestPostgresCommandsFindWhatAPageCannotName(t *testing.T) {
	t.Parallel()
	s := startPostgres(t)
	s.hold(t, "postgres", "SELECT pg_advisory_lock(1)")
	s.start(t, "postgres", 1, "SELECT pg_advisory_lock(1)")
	blocked, slow := alerttest.Example("blocked-table"), alerttest.Example("statement")
	blocked.Evidence.Lock, slow.Evidence.Blame = nil, nil
	for want, in := range map[string]alert.Incident{"holder": blocked, "waiter": slow} {
		psql := exec.Command("psql", "-X", "-h", "127.0.0.1", "-p", s.port, "-U", "postgres", "-c", firstCommand(t, alerttest.Worded(in)))
		testkit.ExpectParts(t, testkit.Run(t, psql), want)
	}
}
