package remedy

import (
	"strings"

	"github.com/keyheat/keyheat/internal/policy"
)

// postgresIsSlow reports a server whose collector's probes wait.
func (a *advice) postgresIsSlow() bool { return a.Store == policy.PostgreSQL && a.Evidence.Probed }

func (a *advice) slowPostgres() {
	if a.Evidence.Blame == nil {
		a.run("find_statements", "See who is running statements, and cancel those that can wait. keyheat sees other roles' sessions only with pg_read_all_stats.",
			"SELECT usename, application_name, wait_event_type, count(*) FROM pg_stat_activity WHERE state = 'active' GROUP BY 1, 2, 3 ORDER BY 4 DESC;")
		a.now("check_node", "If little is running, look at the host: its CPU, memory and disks, and what else runs there.")
		return
	}
	a.cancelStatements()
	a.run("limit_connections", "If they come back, shrink their sender's pool, or cap its role's connections at about twice the server's cores. "+
		"All of that role's further connections are refused, until you set its CONNECTION LIMIT back.", a.alterRole("CONNECTION LIMIT 16"))
	if a.Command != "" {
		a.then("cheaper_command", "Run EXPLAIN on the statement, and add the index that it lacks with CREATE INDEX CONCURRENTLY. The build itself adds load.")
	} else {
		a.then("cheaper_command", "Run EXPLAIN on its costliest statements, and index what they scan, or send them to a replica. An index build itself adds load.")
	}
	a.then("statement_timeout", "Bound its role's statements with a statement_timeout that suits them. It applies to new sessions, whose longer statements fail. RESET undoes it.")
	a.Remedies[len(a.Remedies)-1].Command = a.alterRole("SET statement_timeout = '5s'")
	a.wont("add_connections", "Raising max_connections or a pool's size. More sessions would share the same cores and disks.")
}

// role is not ok unless the server would know it by that name.
func (a *advice) role() (name string, ok bool) {
	name, ok = strings.CutPrefix(a.Caller, "role ")
	return name, ok && name != "" && isWhole(name) && !strayByte.MatchString(name)
}

func (a *advice) alterRole(setting string) string {
	role, ok := a.role()
	if !ok {
		return ""
	}
	return fitting("ALTER ROLE " + sqlIdentifier(role) + " " + setting + ";")
}

func (a *advice) cancelStatements() {
	const price = " Their callers get errors, and may send them again."
	if command := a.cancelCommand(); command != "" {
		a.run("cancel_statements", "Cancel the statements that its sender is running."+price, command)
		return
	}
	a.now("cancel_statements", "Find its sessions in pg_stat_activity, and cancel their statements with pg_cancel_backend(pid)."+price)
}

// cancelCommand is empty unless it can pick out the culprit by every name that it has.
func (a *advice) cancelCommand() string {
	role, knowsRole := a.role()
	if a.Client+a.Caller == "" || !isWhole(a.Client) || (a.Caller != "" && !knowsRole) {
		return ""
	}
	var filter string
	if a.Client != "" { // the server itself keeps this to ASCII, so a \x in it is as the server has it
		filter += " AND application_name = " + sqlString(a.Client)
	}
	if knowsRole {
		filter += " AND usename = " + sqlString(role)
	}
	if a.Command != "" { // a shape matches no text, so this spares the sender's quick statements
		filter += " AND query_start < now() - interval '100 ms'"
	}
	return fitting("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active'" + filter + " AND pid <> pg_backend_pid();")
}
