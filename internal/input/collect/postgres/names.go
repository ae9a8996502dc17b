package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// In each sample. The other waits count, with no name.
	maxQueuesNamed, maxRowsLookedUp = 32, 8

	maxTablesKnown = 10_000
	// A table's name, key and grants are read again after this long.
	tablesKnownFor = 30 * time.Second
)

// describeTables is followed by a condition. A row can be found by whoever may read its ctid and its primary key.
const describeTables = `
	SELECT c.oid, n.nspname::text, c.relname::text, rn.nspname::text, root.relname::text, c.relkind = 'r', coalesce(k.columns, '{}'),
		ARRAY(SELECT a.attname::text FROM pg_index i JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey)
			WHERE i.indrelid = c.oid AND i.indisunique),
		coalesce(k.readable AND has_column_privilege(c.oid, -1::int2, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'), false)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	JOIN pg_class root ON root.oid = CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid ELSE c.oid END
	JOIN pg_namespace rn ON rn.oid = root.relnamespace, LATERAL (
		SELECT array_agg(a.attname::text ORDER BY array_position(p.conkey, a.attnum)) AS columns,
			bool_and(has_column_privilege(c.oid, a.attnum, 'SELECT')) AS readable
		FROM pg_constraint p JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (p.conkey)
		WHERE p.conrelid = c.oid AND p.contype = 'p') k
	WHERE `

type table struct {
	OID          uint32
	Schema, Name string
	// A partition is shown as the table that it is part of, which is the one that a policy names.
	RootSchema, RootName string
	HoldsRows            bool // it is no index or view
	PrimaryKey           []string
	UniqueColumns        []string // those of any unique index
	Readable             bool
}

func (t *table) shown() string {
	if t.RootSchema == "public" {
		return t.RootName
	}
	return t.RootSchema + "." + t.RootName
}

func (t *table) quoted() string { return pgx.Identifier{t.Schema, t.Name}.Sanitize() }

func (t *table) quotedKey() string {
	var columns []string
	for _, column := range t.PrimaryKey {
		columns = append(columns, pgx.Identifier{column}.Sanitize())
	}
	return strings.Join(columns, ", ")
}

func (s *session) name(ctx context.Context, queues []queue) error {
	waiters := slices.Concat(queues...)
	if err := s.learnTables(ctx, waiters); err != nil {
		return err
	}
	for _, w := range waiters {
		t := s.tables[tableOf(w, s.tables)]
		w.claimsJob = w.waitsForRow() && t != nil && claimsFirstRow(w.statement, t)
	}
	keys, err := s.findRows(ctx, waiters)
	for _, w := range waiters {
		// While a table is locked against reading, a version that sessions still queue on is the row that it was.
		if t := s.tables[w.row.table]; t != nil && !t.Readable && s.rows[w.row] != "" {
			keys[w.row] = s.rows[w.row]
		}
	}
	s.rows = keys
	nameQueues(queues, s.tables, keys)
	if len(queues) > 0 {
		s.recent.follow(queues, time.Now())
	}
	return err
}

func (s *session) learnTables(ctx context.Context, waiters []*waiter) error {
	if time.Since(s.tablesFrom) > tablesKnownFor || len(s.tables) > maxTablesKnown {
		s.tables, s.tablesFrom = map[uint32]*table{}, time.Now()
	}
	var unknown []uint32
	for _, w := range waiters {
		for _, oid := range append(slices.Clip(w.written), w.awaited.Relation, w.row.table) {
			if oid != 0 && s.tables[oid] == nil {
				s.tables[oid], unknown = &table{}, append(unknown, oid) // as it stays, if it has been dropped
			}
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	rows, _ := s.conn.Query(ctx, describeTables+"c.oid = ANY ($1::oid[])", unknown) // the rows carry the error
	tables, err := pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[table])
	for _, t := range tables {
		s.tables[t.OID] = t
	}
	return err
}

// findRows has no key for a version that an update has replaced. It reads in the snapshot that the locks were listed in.
func (s *session) findRows(ctx context.Context, waiters []*waiter) (map[rowVersion]string, error) {
	keys := map[rowVersion]string{}
	for _, w := range waiters {
		t := s.tables[w.row.table]
		if _, tried := keys[w.row]; tried || w.claimsJob || t == nil || !t.Readable || len(keys) == maxRowsLookedUp {
			continue
		}
		query := "SELECT " + t.quotedKey() + " FROM ONLY " + t.quoted() + " WHERE ctid = $1::tid"
		found := s.conn.PgConn().ExecParams(ctx, query, [][]byte{[]byte(w.row.ctid)}, nil, nil, nil).Read()
		if errors.As(found.Err, new(*pgconn.PgError)) { // it is locked or altered, and the transaction can do no more
			t.Readable = false
			return keys, nil
		}
		if found.Err != nil {
			return keys, found.Err
		}
		keys[w.row] = ""
		if len(found.Rows) == 1 {
			keys[w.row] = rowKey(t, found.Rows[0])
		}
	}
	return keys, nil
}

// rowKey is such as orders:shop=3,id=7.
func rowKey(t *table, values [][]byte) string {
	var parts []string
	for i, column := range t.PrimaryKey {
		parts = append(parts, column+"="+string(values[i]))
	}
	return t.shown() + ":" + strings.Join(parts, ",")
}

func nameQueues(queues []queue, tables map[uint32]*table, keys map[rowVersion]string) {
	for _, q := range queues {
		for _, w := range q {
			w.name = nameOf(w, tables, keys)
		}
		q.lend(q.soleName())
	}
}

// nameOf goes by what the waiter itself shows.
func nameOf(w *waiter, tables map[uint32]*table, keys map[rowVersion]string) name {
	oid := tableOf(w, tables)
	switch {
	case w.awaited.Type == "advisory":
		return name{key: advisoryKey(w.awaited)}
	case w.awaited.Type == "relation" && tables[w.awaited.Relation].Name != "":
		return name{key: "table:" + tables[w.awaited.Relation].shown()}
	case keys[w.row] != "" && !w.claimsJob: // a job queue's row is another each time
		return name{key: keys[w.row], prefix: tables[oid].shown() + ":", table: oid}
	case oid != 0 && tables[oid].Name != "":
		return name{prefix: tables[oid].shown() + ":", table: oid}
	}
	return name{}
}

// tableOf is that of the row that a waiter shows, or else the only one that it writes, or 0.
func tableOf(w *waiter, tables map[uint32]*table) uint32 {
	if w.row.table != 0 {
		return w.row.table
	}
	written := slices.DeleteFunc(slices.Clone(w.written), func(oid uint32) bool { return !tables[oid].HoldsRows })
	slices.Sort(written)
	if len(slices.Compact(written)) == 1 {
		return written[0]
	}
	return 0
}
