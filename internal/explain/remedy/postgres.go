package remedy

import (
	"regexp"
	"strings"

	"github.com/keyheat/keyheat/internal/policy"
)

// Only such a name goes into a command. It needs no escape in SQL, and means nothing to a shell or to Markdown between quotes.
var plainName = regexp.MustCompile(`^\w+([ .-]\w+)*$`)

// postgresIsSlow reports a server whose collector's probes wait.
func (a *advice) postgresIsSlow() bool { return a.Store == policy.PostgreSQL && a.Evidence.Probed }

func (a *advice) slowPostgres() {
	if a.Evidence.Blame == nil {
		a.now("find_statements", "See what is running: SELECT usename, application_name, wait_event_type, count(*) FROM pg_stat_activity "+
			"WHERE state = 'active' GROUP BY 1, 2, 3 ORDER BY 4 DESC; keyheat sees other roles' sessions only with pg_read_all_stats.")
		a.now("check_node", "If little is running, look at the host: its CPU, memory and disks, and what else runs there.")
		return
	}
	role, _ := strings.CutPrefix(a.Caller, "role ")
	a.cancelStatements(role)
	alterRole := "ALTER ROLE …"
	if plainName.MatchString(role) {
		alterRole = `ALTER ROLE "` + role + `"`
	}
	a.now("limit_connections", "If they come back, shrink their sender's pool, or cap its role with "+alterRole+
		" CONNECTION LIMIT n, where n is about the server's cores. All of that role's further connections are refused.")
	if a.Command != "" {
		a.then("cheaper_command", "Run EXPLAIN on the statement, and add the index that it lacks with CREATE INDEX CONCURRENTLY. The build itself adds load.")
	} else {
		a.then("cheaper_command", "Run EXPLAIN on its costliest statements, and index what they scan, or send them to a replica. An index build itself adds load.")
	}
	a.then("statement_timeout", "Bound each statement with "+alterRole+" SET statement_timeout = '5s', or what suits. It applies to new sessions, whose longer statements fail.")
	a.wont("add_connections", "Raising max_connections or a pool's size. More sessions would share the same cores and disks.")
}

// cancelStatements gives a command only if that picks out the culprit by every name that it has.
func (a *advice) cancelStatements(role string) {
	const price = " Their callers get errors."
	var filter string
	exact := a.Client != "" || role != ""
	for _, by := range [][2]string{{"application_name", a.Client}, {"usename", role}} {
		if column, name := by[0], by[1]; name != "" {
			filter, exact = filter+" AND "+column+" = '"+name+"'", exact && plainName.MatchString(name)
		}
	}
	if a.Command != "" { // a shape matches no text, so this spares the sender's quick statements
		filter += " AND query_start < now() - interval '100 ms'"
	}
	text := "Find its sessions in pg_stat_activity, and cancel their statements with pg_cancel_backend(pid)."
	if exact {
		text = "Cancel what its sender is running: SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active'" + filter + " AND pid <> pg_backend_pid();"
	}
	a.now("cancel_statements", text+price)
}
