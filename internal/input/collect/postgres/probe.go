package postgres

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	// A kernel lets SELECT 1 go ahead of the queries that saturate a host. So a probe does about 1.5 ms of work, and then sleeps:
	// to run again it must wait its turn. It gives its own length in seconds, which is true even if keyheat waits for the same cores.
	probeQuery = `SELECT EXTRACT(epoch FROM pg_catalog.clock_timestamp() - pg_catalog.statement_timestamp()) AS keyheat_probe ` +
		`FROM (SELECT pg_catalog.count(pg_catalog.pg_sleep(0.001)) ` +
		`FROM (SELECT pg_catalog.count(*) FROM (SELECT pg_catalog.generate_series(1, 25000)) numbers) worked) slept`
	probeEvery = 100 * time.Millisecond
)

// A probeLine is the connection that probes are sent on.
type probeLine struct {
	conn           *pgconn.PgConn
	sent           *atomic.Int64
	last, quickest time.Duration // by the server's clock
}

var _ collect.SelfTimedLine = (*probeLine)(nil)

// prober adds each probe to sent, since the database counts it as a transaction.
func (c *Collector) prober(sent *atomic.Int64) *collect.Prober {
	return &collect.Prober{Node: c.node, Every: probeEvery, Open: func(ctx context.Context, dial collect.Dialer) (collect.Line, error) {
		config := c.config.Config.Copy()
		config.DialFunc = pgconn.DialFunc(dial)
		conn, err := pgconn.ConnectConfig(ctx, config)
		return &probeLine{conn: conn, sent: sent}, err
	}}
}

func (l *probeLine) Ask() error {
	l.sent.Add(1)
	results, err := l.conn.Exec(context.Background(), probeQuery).ReadAll()
	if err != nil {
		return err
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 1 {
		return errors.New("a probe's answer is not one value")
	}
	if l.last, err = time.ParseDuration(string(results[0].Rows[0][0]) + "s"); err == nil && l.last > 0 { // a clock can be set back
		l.quickest = min(cmp.Or(l.quickest, l.last), l.last)
	}
	return err
}

// Delay is how much longer the last probe took than the quickest.
func (l *probeLine) Delay() time.Duration { return max(l.last-l.quickest, 0) }

func (l *probeLine) Close() { hangUp(l.conn) }
