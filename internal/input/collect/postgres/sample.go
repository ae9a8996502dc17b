package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const readOverview = `
	SELECT now(), xact_commit + xact_rollback, pg_has_role('pg_read_all_stats', 'USAGE'), current_setting('track_activities')::bool
	FROM pg_stat_database WHERE datname = current_database()`

type overview struct {
	Now          time.Time // by the server's clock
	Transactions int64     // the database's, ever

	MayReadStats, TracksActivities bool
}

// A sample is what the sessions were doing at one moment.
type sample struct {
	overview
	tasks     []task
	waiting   map[int32]*waiter // for any lock, by pid
	queues    []queue           // the longest first
	explained []blockedQueue
}

func (s *sample) queuesToName() []queue { return s.queues[:min(len(s.queues), maxQueuesNamed)] }

func (s *session) sample(ctx context.Context) (*sample, error) {
	var (
		taken    sample
		locks    []lock
		backends []backend
		batch    pgx.Batch // since a saturated server makes each round trip wait
	)
	batch.Queue(listLocks).Query(into(&locks)) // first, so that the snapshot has the versions of rows that are queued on
	batch.Queue(readOverview).Query(func(rows pgx.Rows) (err error) {
		taken.overview, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[overview])
		return err
	})
	batch.Queue(listActivity).Query(into(&backends))
	if err := s.conn.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	waiters := waitersOf(locks, taken.Now)
	taken.waiting = map[int32]*waiter{}
	for _, w := range waiters {
		taken.waiting[w.awaited.PID] = w
	}
	taken.tasks = tasksOf(backends, taken.waiting)
	taken.queues = s.standbys.leaveOut(queuesOf(waiters), locks, taken.Now)
	return &taken, nil
}

func into[Row lock | backend](all *[]Row) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
		return err
	}
}
