package postgres

import (
	"regexp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/sqlshape"
)

var (
	changesSchema = regexp.MustCompile(`(?i)(^|; )(ALTER|CREATE|DROP|TRUNCATE|REINDEX|CLUSTER|VACUUM|REFRESH)\b`)
	takesFirst    = regexp.MustCompile(`(?i)\b(LIMIT|FETCH (FIRST|NEXT))\b|\bSELECT min\(`)
	locksRows     = regexp.MustCompile(`(?i)\b(UPDATE|DELETE)\b`)
	skipsLocked   = regexp.MustCompile(`(?i)\bSKIP LOCKED\b`)
	equalsValue   = regexp.MustCompile(`(?i)([\pL\d_]+)"? ?(= ?\x00|IN ?\(…)`)
)

// A tuple's lock has this mode for FOR KEY SHARE, which is how a foreign key is checked.
const keyShareMode = "AccessShareLock"

func (q queue) cause(chain []blocker) alert.LockCause {
	switch {
	case q.lockType() == "relation" && len(chain) > 0 && q.behindSchemaChange(chain[0]):
		return alert.LockBySchemaChange
	case q.mostly(func(w *waiter) bool { return w.claimsJob }):
		return alert.LockByJobQueue
	case q.mostly(func(w *waiter) bool { return w.rowMode == keyShareMode }):
		return alert.LockByForeignKey
	}
	return ""
}

func (q queue) mostly(holds func(*waiter) bool) bool {
	var count int
	for _, w := range q {
		if holds(w) {
			count++
		}
	}
	return 2*count > len(q)
}

// behindSchemaChange takes a blocker whose statement is hidden for one if it is itself in the queue, for the whole table.
func (q queue) behindSchemaChange(b blocker) bool {
	if statement := sqlshape.Of(string(b.Query)); statement != "" {
		return changesSchema.MatchString(string(statement))
	}
	return slices.ContainsFunc(q, func(w *waiter) bool { return w.awaited.PID == b.PID && w.awaited.Mode == "AccessExclusiveLock" })
}

// claimsFirstRow reports a statement that locks whichever row of a table comes first. ORMs also add LIMIT to a lookup by a unique key.
func claimsFirstRow(s sqlshape.Shape, t *table) bool {
	text := string(s)
	if !takesFirst.MatchString(text) || !locksRows.MatchString(text) || skipsLocked.MatchString(text) || !strings.Contains(text, t.RootName) {
		return false
	}
	return !slices.ContainsFunc(equalsValue.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return slices.ContainsFunc(t.UniqueColumns, func(column string) bool { return strings.EqualFold(column, match[1]) })
	})
}
