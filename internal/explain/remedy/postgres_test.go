package remedy_test

import (
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/policy"
)

// requireAdvice wants each part in the advice, and none that begins with "!".
func requireAdvice(t *testing.T, in alert.Incident, parts ...string) {
	t.Helper()
	remedy.Advise(&in, remedy.Context{Store: policy.PostgreSQL, Headroom: 0.7})
	var text string
	for _, r := range in.Remedies {
		text += r.Text + "\n" + r.Command + "\n"
		if strings.Contains(r.Text, "SELECT") {
			t.Errorf("a command is in the text %q", r.Text)
		}
	}
	requireParts(t, in.Key, text, parts...)
}

func TestAdviceFitsTheLock(t *testing.T) {
	idle, running := &alert.Session{PID: 7, State: "idle in transaction"}, &alert.Session{PID: 8, State: "active"}
	hidden, passing := &alert.Session{PID: 9}, &alert.Session{State: "active"}
	for _, c := range []struct {
		lock *alert.Lock
		want []string
	}{
		{nil, []string{"pg_blocking_pids(pid)", "!_backend("}},
		{&alert.Lock{Blocker: idle}, []string{"pg_terminate_backend(7)", "7 = ANY (pg_blocking_pids(pid))", "idle_in_transaction_session_timeout"}},
		{&alert.Lock{Blocker: running}, []string{"pg_cancel_backend(8)"}},
		{&alert.Lock{Blocker: hidden}, []string{"pg_terminate_backend(9)"}},
		{&alert.Lock{Blocker: passing}, []string{"one or two callers", "!_backend("}},
		{&alert.Lock{Blocker: running, Root: idle}, []string{"pg_terminate_backend(7)", "!(8)"}},
		{&alert.Lock{Cause: alert.LockBySchemaChange, Blocker: hidden, Root: idle}, []string{"pg_cancel_backend(9)", "lock_timeout", "!(7)"}},
		{&alert.Lock{Cause: alert.LockBySchemaChange, Blocker: idle}, []string{"pg_terminate_backend(7)", "lock_timeout"}},
		{&alert.Lock{Cause: alert.LockByJobQueue, Blocker: idle}, []string{"SKIP LOCKED", "!_backend("}},
		{&alert.Lock{Cause: alert.LockByForeignKey, Blocker: passing}, []string{"FOR NO KEY UPDATE", "!_backend("}},
		{&alert.Lock{Cause: alert.LockByForeignKey, Blocker: idle}, []string{"FOR NO KEY UPDATE", "pg_terminate_backend(7)"}},
	} {
		requireAdvice(t, alert.Incident{
			Kind: alert.HotKey, Severity: alert.Page, Key: "stock:id=7", Harm: &alert.Harm{Signal: alert.SignalLocks, Now: 9},
			Evidence: alert.Evidence{Lock: c.lock, LongestWaitMS: 5000},
		}, c.want...)
	}
}

func TestANameIsQuotedForSQL(t *testing.T) {
	slow := func(application, caller string) alert.Incident {
		return alert.Incident{
			Kind: alert.Overload, Severity: alert.Page, Client: application, Caller: caller, Harm: &alert.Harm{Signal: alert.SignalLatency},
			Evidence: alert.Evidence{Probed: true, Blame: &alert.Blame{Metered: true}},
		}
	}
	requireAdvice(t, slow("JDBC Driver-4.2", "role web"), "application_name = 'JDBC Driver-4.2' AND usename = 'web'", `ALTER ROLE "web" SET statement_timeout`)
	requireAdvice(t, slow("", ""), "Find its sessions", "!WHERE")
	requireAdvice(t, slow("o' OR --", `role a"😀`), `application_name = E'o\u0027\u0020OR\u0020\u002d\u002d'`, `ALTER ROLE U&"a\0022\+01f600" CONNECTION`)
	for _, unknown := range []string{"~0123456789abcdef0123", `role a\xff`} {
		requireAdvice(t, slow("shop", unknown), "Find its sessions", "!WHERE", "!ALTER")
	}
}
