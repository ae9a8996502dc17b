//go:build integration

package stores

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/keyheat/keyheat/internal/testkit"
)

type postgresServer struct {
	t       testing.TB
	port    string
	process *testkit.Process
}

// postgresProgram runs as nobody under root, which PostgreSQL refuses.
func postgresProgram(t testing.TB, name string, args ...string) *exec.Cmd {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is sound
	if len(found) == 0 {
		t.Fatalf("install Debian's postgresql, for %s", name)
	}
	cmd := exec.Command(found[len(found)-1], args...)
	if os.Geteuid() == 0 {
		cmd = exec.Command("setpriv", append([]string{"--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=keep"}, cmd.Args...)...)
	}
	cmd.Dir = os.TempDir()
	return cmd
}

func startPostgres(t testing.TB) *postgresServer {
	t.Helper()
	folder, err := os.MkdirTemp("", "keyheat-postgres") //nolint:usetesting // another user must reach it
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	testkit.Must(t, os.Chmod(folder, 0o777))
	data := filepath.Join(folder, "data")
	testkit.Run(t, postgresProgram(t, "initdb", "--pgdata", data, "--username", "postgres", "--auth", "trust", "--no-sync"))
	testkit.Must(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"), 0o600))
	s := &postgresServer{t: t, port: testkit.FreePort(t)}
	s.process = testkit.Start(t, postgresProgram(t, "postgres", "-D", data, "-p", s.port, "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-N", "200"))
	t.Cleanup(func() {
		s.process.Signal(syscall.SIGQUIT) // which ends its sessions too
		s.process.Wait()
	})
	s.process.AwaitOutput("ready to accept connections")
	s.do("postgres", "CREATE ROLE keyheat LOGIN PASSWORD '"+private+"'")
	return s
}

// url is for a user that has no grant unless the test gives it one.
func (s *postgresServer) url(database string) string {
	return "postgres://keyheat:" + private + "@127.0.0.1:" + s.port + "/" + database
}

func (s *postgresServer) connect(t testing.TB, database string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), "postgres://postgres@127.0.0.1:"+s.port+"/"+database)
	testkit.Must(t, err)
	return conn
}

func (s *postgresServer) do(database, statements string) {
	s.t.Helper()
	conn := s.connect(s.t, database)
	defer conn.Close(context.Background())
	_, err := conn.Exec(s.t.Context(), statements)
	testkit.Must(s.t, err)
}

// open gives a session of an application, which lasts as long as the test.
func (s *postgresServer) open(t *testing.T, database, application string) *pgx.Conn {
	t.Helper()
	conn := s.connect(t, database+"?application_name="+application)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() }) // the socket, since another goroutine may be using the rest
	return conn
}

// hold runs some statements to their end, and returns the pid of their session, which stays.
func (s *postgresServer) hold(t *testing.T, database, statements string) int {
	t.Helper()
	conn := s.open(t, database, "holder")
	_, err := conn.Exec(t.Context(), statements)
	testkit.Must(t, err)
	return int(conn.PgConn().PID())
}

// start runs a statement in so many sessions, and returns once each of them waits. It gives the last one's pid.
func (s *postgresServer) start(t *testing.T, database string, sessions int, statement string) (pid int) {
	t.Helper()
	for range sessions {
		conn := s.open(t, database, "waiter")
		pid = int(conn.PgConn().PID())
		go func() { _, _ = conn.Exec(context.Background(), statement) }() // it ends with the test
		s.await(t, fmt.Sprint("SELECT FROM pg_stat_activity WHERE wait_event_type IN ('Lock', 'Timeout') AND pid = ", pid))
	}
	return pid
}

// await waits until a query gives a row.
func (s *postgresServer) await(t *testing.T, query string) {
	t.Helper()
	conn := s.connect(t, "postgres")
	defer conn.Close(context.Background())
	testkit.Eventually(t, testkit.Patience, func() error { return conn.QueryRow(t.Context(), query).Scan() })
}

func (s *postgresServer) pgbench(args ...string) *exec.Cmd {
	return exec.Command("pgbench", append([]string{"-h", "127.0.0.1", "-p", s.port, "-U", "postgres"}, append(args, "postgres")...)...)
}
