package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	// The tables that are updated most come first.
	usersTables = `c.relkind = 'r' AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
		ORDER BY pg_stat_get_tuples_updated(c.oid) DESC, c.relname LIMIT 10000`
	maxTablesListed = 5
)

// Survey gives the grants that are missing.
func (c *Collector) Survey(ctx context.Context) (collect.Survey, error) {
	s, err := c.connect(ctx, &memory{})
	if err != nil {
		return collect.Survey{}, c.explain(err)
	}
	defer s.close()
	var (
		tables         []*table
		database, user string
		server         overview
	)
	err = s.visit(ctx, func(ctx context.Context) error {
		err := s.conn.QueryRow(ctx, "SELECT current_database()::text, current_user::text").Scan(&database, &user)
		if err != nil {
			return err
		}
		rows, _ := s.conn.Query(ctx, readOverview) // the rows carry the error
		if server, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[overview]); err != nil {
			return err
		}
		rows, _ = s.conn.Query(ctx, describeTables+usersTables)
		tables, err = pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[table])
		return err
	})
	if err != nil {
		return collect.Survey{}, c.explain(err)
	}
	survey := surveyOf(tables, server, user)
	survey.Server = fmt.Sprintf("PostgreSQL %s at %s, database %s", phrase.Line(s.serverVersion()), phrase.Line(c.node), phrase.Name(database))
	return survey, nil
}

func surveyOf(tables []*table, server overview, user string) collect.Survey {
	var keyless, ungranted []*table
	for _, t := range tables {
		switch {
		case len(t.PrimaryKey) == 0:
			keyless = append(keyless, t)
		case !t.Readable:
			ungranted = append(ungranted, t)
		}
	}
	s := collect.Survey{Sees: []string{
		"how long a small query waits (probes)",
		"how many sessions wait for a row, a table or an advisory lock, for how long, and behind which session (pg_locks)",
		fmt.Sprintf("the row's primary key, in %d of %s", len(tables)-len(keyless)-len(ungranted), phrase.Count(len(tables), "table")),
	}}
	if server.MayReadStats && server.TracksActivities {
		s.Sees = append(s.Sees, "the statements, applications and roles that keep the server busy (pg_stat_activity)")
	}
	for _, t := range ungranted[:min(len(ungranted), maxTablesListed)] {
		grant := fmt.Sprintf("GRANT SELECT (%s, ctid) ON %s TO %s", t.quotedKey(), t.quoted(), pgx.Identifier{user}.Sanitize())
		if t.Schema != "public" {
			grant += fmt.Sprintf("; GRANT USAGE ON SCHEMA %s TO %s", pgx.Identifier{t.Schema}.Sanitize(), pgx.Identifier{user}.Sanitize())
		}
		s.Misses = append(s.Misses, "which row of "+phrase.Name(t.Name)+", without: "+phrase.Line(grant))
	}
	if more := len(ungranted) - maxTablesListed; more > 0 {
		s.Misses = append(s.Misses, "which row of "+phrase.Count(more, "more table")+", without the like")
	}
	if len(keyless) > 0 {
		s.Misses = append(s.Misses, "which row of a table with no primary key: "+listed(keyless))
	}
	s.Misses = append(s.Misses, server.blindSpots(user)...)
	return s
}

func (o *overview) blindSpots(user string) (spots []string) {
	if !o.TracksActivities {
		spots = append(spots, "what any session runs, while track_activities is off")
	} else if !o.MayReadStats {
		spots = append(spots, "what other roles' sessions run, or a blocker's state and age, without: "+
			phrase.Line("GRANT pg_read_all_stats TO "+pgx.Identifier{user}.Sanitize()))
	}
	return append(spots, "connections that are refused at max_connections, or that wait in a pooler",
		"the host's CPU and disks, or a row that is only read")
}

func listed(tables []*table) string {
	var names []string
	for _, t := range tables {
		names = append(names, t.shown())
	}
	return phrase.Names(names, maxTablesListed)
}
