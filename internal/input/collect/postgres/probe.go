package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	probeQuery = `SELECT 1`
	probeEvery = 80 * time.Millisecond
)

// A probeLine is the connection that probes are sent on.
type probeLine struct {
	conn *pgconn.PgConn
	sent *atomic.Int64
}

// prober adds each probe to sent, since the database counts it as a transaction.
func (c *Collector) prober(sent *atomic.Int64) *collect.Prober {
	return &collect.Prober{Node: c.node, Every: probeEvery, Open: func(ctx context.Context, dial collect.Dialer) (collect.Line, error) {
		config := c.config.Config.Copy()
		config.DialFunc = pgconn.DialFunc(dial)
		conn, err := pgconn.ConnectConfig(ctx, config)
		return probeLine{conn, sent}, err
	}}
}

func (l probeLine) Ask() error {
	l.sent.Add(1)
	return l.conn.Exec(context.Background(), probeQuery).Close()
}

func (l probeLine) Close() { hangUp(l.conn) }
