// Package postgres collects from PostgreSQL, by probing it and by sampling the sessions that work or wait for a lock.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
)

// pg_locks has told when a wait began since this version.
const oldestVersion = 14

// A Collector watches the database that its URL names.
type Collector struct {
	config *pgx.ConnConfig
	node   string
}

// New connects to nothing.
func New(config policy.Collect) (*Collector, error) {
	parsed, err := pgx.ParseConfig(config.URL)
	if err != nil { // which repeats the URL
		return nil, errors.New("the URL cannot be read, or a file that it names: want postgres://[USER:PASSWORD@]HOST[:PORT]/DATABASE, " +
			"with any / ? # @ or % in the password percent-encoded")
	}
	parsed.ConnectTimeout = collect.Timeout
	parsed.DefaultQueryExecMode = pgx.QueryExecModeExec // it prepares nothing, so a pooler can stand between
	parsed.RuntimeParams["application_name"] = cmp.Or(parsed.RuntimeParams["application_name"], "keyheat")
	return &Collector{parsed, net.JoinHostPort(parsed.Host, strconv.Itoa(int(parsed.Port)))}, nil
}

func (c *Collector) explain(err error) error {
	return fmt.Errorf("cannot read PostgreSQL at %s: %w", phrase.Line(c.node), collect.Scrub(err, c.config.Password))
}

func (c *Collector) connect(ctx context.Context, kept *memory) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, collect.Timeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, c.config)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, user: c.config.User, memory: kept, tables: map[uint32]*table{}}
	var major int
	_, _ = fmt.Sscan(strings.ReplaceAll(s.serverVersion(), ".", " "), &major) // one that cannot be read is tried
	if 0 < major && major < oldestVersion {
		s.close()
		return nil, fmt.Errorf("it is version %d, and keyheat needs %d or later", major, oldestVersion)
	}
	return s, nil
}

// Collect keeps one connection for samples, and one for probes.
func (c *Collector) Collect(ctx context.Context, emit func(collect.Poll)) {
	var (
		s       *session
		kept    memory
		probing sync.WaitGroup
	)
	emit = collect.InTurn(emit)
	probing.Go(func() { c.prober(&kept.own).Run(ctx, emit) })
	defer probing.Wait()
	defer func() { s.close() }()
	collect.Loop(ctx, c.node, func(ctx context.Context) (p collect.Poll, err error) {
		if s == nil {
			s, err = c.connect(ctx, &kept)
		}
		if err == nil {
			p, err = s.poll(ctx)
		}
		if err != nil {
			s.close()
			s = nil
			return p, c.explain(err)
		}
		return p, nil
	}, emit)
}

// memory is what outlasts a connection.
type memory struct {
	standbys standbys
	own      atomic.Int64 // keyheat's transactions that have yet to be taken off the database's count
}

// A session is one connection, and what has been learnt through it.
type session struct {
	*memory
	conn       *pgx.Conn
	user       string
	tables     map[uint32]*table
	tablesFrom time.Time
	rows       map[rowVersion]string // in the last sample
	recent     recentNames
	blockers   map[hold]time.Time // those last found, and when each first was

	polled       time.Time
	nextSample   time.Time
	transactions int64 // the database's count, at the last poll
}

func (s *session) serverVersion() string {
	number, _, _ := strings.Cut(s.conn.PgConn().ParameterStatus("server_version"), " ")
	return number
}

func (s *session) close() {
	if s != nil {
		hangUp(s.conn.PgConn())
	}
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket closes in any case
}

// visit runs some queries in a transaction that the server bounds by itself. Its settings end with it.
func (s *session) visit(ctx context.Context, queries func(context.Context) error) error {
	const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL statement_timeout = '5s'; SET LOCAL lock_timeout = '100ms'; SET LOCAL idle_in_transaction_session_timeout = '5s';
		SET LOCAL search_path = pg_catalog; SET LOCAL jit = off`
	ctx, cancel := context.WithTimeout(ctx, collect.Timeout)
	defer cancel()
	s.own.Add(1)
	if err := s.conn.PgConn().Exec(ctx, begin).Close(); err != nil {
		return err
	}
	if err := queries(ctx); err != nil {
		return err
	}
	return s.conn.PgConn().Exec(ctx, "COMMIT").Close()
}
