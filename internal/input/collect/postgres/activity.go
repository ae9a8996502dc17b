package postgres

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/internal/base/sqlshape"
	"github.com/keyheat/keyheat/internal/input/collect"
)

// statementText is bytes, since another database's statement may be in another encoding.
const statementText = `coalesce(substring(textsend(query) FOR 4096), '')`

// listActivity gives the whole server's sessions that run a statement, but for keyheat's. A parallel worker shows its leader's
// statement, application and role. Of a session that the role may not see, only its snapshot tells that it may be running.
const listActivity = `
	SELECT pid, state IS NULL, application_name, coalesce(usename::text, ''), coalesce(wait_event_type, ''), ` + statementText + `
	FROM pg_stat_activity
	WHERE (state = 'active' AND backend_type <> 'walsender' OR state IS NULL AND backend_xmin IS NOT NULL AND usename IS NOT NULL)
	AND pid <> pg_backend_pid() AND query IS DISTINCT FROM '` + probeQuery + `' LIMIT 5000`

// A backend is a process of the server that runs a statement.
type backend struct {
	PID               int32
	Hidden            bool
	Application, Role string
	WaitClass         string
	Query             []byte
}

// works is false for one that sleeps, or waits for its client, a lock, a replica or another process.
func (b *backend) works() bool {
	return slices.Contains([]string{"", "IO", "LWLock", "BufferPin"}, b.WaitClass)
}

// A task is what a backend works at, and for whom. It is zero for one that is hidden.
type task struct{ statement, application, role, waitClass string }

func (t task) use() collect.Use {
	use := collect.Use{Command: t.statement, Client: t.application, Op: cmp.Or(t.waitClass, "CPU")}
	if t.role != "" {
		use.Caller = "role " + t.role
	}
	return use
}

// tasksOf also gives each waiter its statement.
func tasksOf(backends []backend, waiting map[int32]*waiter) (tasks []task) {
	shapes := map[string]sqlshape.Shape{}
	for _, b := range backends {
		w := waiting[b.PID]
		if w == nil && !b.works() {
			continue
		}
		statement, known := shapes[string(b.Query)]
		if !known {
			statement = sqlshape.Of(string(b.Query))
			shapes[string(b.Query)] = statement
		}
		switch {
		case w != nil:
			w.statement = statement
		case b.Hidden:
			tasks = append(tasks, task{})
		default:
			tasks = append(tasks, task{statement.String(), b.Application, b.Role, b.WaitClass})
		}
	}
	return tasks
}
