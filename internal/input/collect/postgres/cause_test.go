package postgres

import (
	"testing"

	"github.com/keyheat/keyheat/internal/base/sqlshape"
)

func TestAJobsClaimIsToldFromALookup(t *testing.T) {
	jobs := &table{RootName: "jobs", UniqueColumns: []string{"id", "name"}}
	for query, want := range map[string]bool{
		"SELECT id FROM jobs WHERE state = 'new' ORDER BY id LIMIT 1 FOR UPDATE":                  true,
		"DELETE FROM jobs WHERE id = (SELECT id FROM jobs ORDER BY id FETCH FIRST ROW ONLY)":      true,
		"UPDATE jobs SET state = 'taken' WHERE id = (SELECT min(id) FROM jobs WHERE state = 'a')": true,
		"SELECT id FROM jobs ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED":                          false,
		`SELECT * FROM "jobs" WHERE "jobs"."id" = $1 LIMIT $2 FOR UPDATE`:                         false,
		"SELECT * FROM jobs WHERE name IN ('a') ORDER BY id LIMIT 1 FOR UPDATE":                   false,
		"UPDATE jobs SET n = n + 1 WHERE state = 'new'":                                           false,
		"SELECT id FROM other ORDER BY id LIMIT 1 FOR UPDATE":                                     false,
	} {
		if got := claimsFirstRow(sqlshape.Of(query), jobs); got != want {
			t.Errorf("%s: got %v", query, got)
		}
	}
}
