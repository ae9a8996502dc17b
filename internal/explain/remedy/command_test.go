package remedy_test

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
)

func logged(format string, fields ...string) remedy.Context {
	config := ingest.Config{Format: format, Fields: map[string]string{}}
	for _, field := range fields {
		name, where, _ := strings.Cut(field, "=")
		config.Fields[name] = where
	}
	return remedy.Context{Headroom: 0.7, Log: remedy.Log{Config: config}}
}

func laidOut(layout string, fields ...string) remedy.Context {
	context := logged("nginx", fields...)
	context.Log.LogFormat = layout
	return context
}

func firstStep(in alert.Incident, context remedy.Context) alert.Remedy {
	remedy.Advise(&in, context)
	for _, r := range in.Remedies {
		if r.Now {
			return r
		}
	}
	return alert.Remedy{}
}

func requireParts(t *testing.T, name, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if words, absent := strings.CutPrefix(part, "!"); strings.Contains(text, words) == absent {
			t.Errorf("%s: want %q in:\n%s", name, part, text)
		}
	}
}

func TestAProxyIsToldWhatItsLogNames(t *testing.T) {
	nginx, haproxy, noQuery, patterns := logged("combined"), logged("haproxy"), logged("combined"), logged("combined")
	noQuery.Log.IgnoreQuery, patterns.Log.Families = true, []string{"/files/*"}
	type names = alert.Incident
	for name, c := range map[string]struct {
		names
		remedy.Context
		want string // a part of the command, or nothing if there must be none
	}{
		"a query":             {names{Key: "/find?q=a%20b&x=1"}, nginx, `'~^/find\?q=a%20b\x26x=1$'`},
		"a dropped query":     {names{Key: "/find"}, noQuery, `'~^/find(\?|$)'`},
		"a mapped path":       {names{Key: "/find"}, logged("haproxy", "key=path"), `pathq -m reg '^/find(\?|$)'`},
		"an inferred family":  {names{Family: "/u/*/cart?p=*"}, nginx, `'~^/u/[^/?]+/cart\?p=[^\x26]*$'`},
		"a policy's family":   {names{Family: "/files/*"}, patterns, `'~^/files/.*$'`},
		"a moving key":        {names{Key: "/live/7", Family: "/live/*"}, nginx, `'~^/live/[^/?]+$'`},
		"a prefix":            {names{Prefix: "/export/"}, nginx, `'~^/export/'`},
		"a method":            {names{Op: "DELETE", Family: "/e/*"}, haproxy, "method DELETE"},
		"nginx's escapes":     {names{Key: `/caf\xC3\xA9\x22`}, nginx, `/caf\xc3\xa9\x22$`},
		"HAProxy's escapes":   {names{Key: "/a#22"}, haproxy, `/a\x22$`},
		"IPv6":                {names{Caller: "2001:db8::1"}, haproxy, "src 2001:db8::1"},
		"an agent":            {names{Caller: "Bot/1.0"}, logged("combined", "caller=user_agent"), `map $http_user_agent`},
		"a forwarded address": {names{Caller: "192.0.2.8"}, laidOut("$request $http_x_forwarded_for"), `map $http_x_forwarded_for`},
		"a tenant's header":   {names{Tenant: "acme"}, laidOut("$request $http_x_org", "tenant=http_x_org"), `map $http_x_org`},
		"a tenant's alias":    {names{Tenant: "acme", Caller: "192.0.2.8"}, nginx, `map $remote_addr`},

		"another log":          {names{Key: "/a"}, logged("envoy"), ""},
		"a tenant on a family": {names{Tenant: "acme", Family: "/a/*"}, nginx, ""},
		"a response's header":  {names{Tenant: "acme"}, laidOut("$request $upstream_http_org", "tenant=upstream_http_org"), ""},
		"an unknown column":    {names{Caller: "192.0.2.8"}, logged("combined", "caller=extra1"), ""},
		"a decoded path":       {names{Key: "/a b"}, laidOut("$uri $request_time"), ""},
		"another key":          {names{Key: "/a"}, logged("combined", "key=referer"), ""},
		"a mapped operation":   {names{Op: "LIST"}, logged("combined", "op_name=extra1"), ""},
		"a route":              {names{Family: "/users/{id}"}, nginx, ""},
		"much backtracking":    {names{Family: "/a*b*c*d"}, nginx, ""},
		"masked":               {names{Key: "/a?token=REDACTED"}, nginx, ""},
		"shortened":            {names{Key: "/reset/AbCdEf~0123456789ab"}, nginx, ""},
		"a redacted caller":    {names{Caller: "~0123456789abcdef0123"}, logged("combined", "caller=user_agent"), ""},
		"cut":                  {names{Key: "/" + strings.Repeat("a", 900)}, haproxy, ""},
		"not UTF-8":            {names{Key: `/a\xff`}, nginx, ""},
		"nor in HAProxy":       {names{Key: `/a\xff`}, haproxy, ""},
	} {
		step := firstStep(alerttest.Flood(c.names), c.Context)
		if !step.Now || !strings.Contains(step.Command, c.want) || (c.want == "") != (step.Command == "") {
			t.Errorf("%s: want %q, got %+v", name, c.want, step)
		}
	}
}

func TestAProxyIsNotGivenARateOfMissesForAllRequests(t *testing.T) {
	in := alerttest.Example("crawler")
	requireParts(t, "a new caller", firstStep(in, logged("combined")).Command, "rate=25r/s")
	in.Evidence.Blame.UsualRate = 2
	if step := firstStep(in, logged("combined")); step.Command != "" {
		t.Errorf("got %+v", step)
	}
}

func TestRedisIsToldWhatReallyHelps(t *testing.T) {
	const cli = "redis-cli -h 10.0.0.5 -p 6379 "
	for name, c := range map[string]struct {
		example string
		vary    func(*alert.Incident)
		want    []string
	}{
		"a costly command":      {"huge-hash", func(*alert.Incident) {}, []string{cli + "ACL SETUSER default -hgetall", "for every key", "+hgetall"}},
		"one with no key":       {"keyless-command", func(*alert.Incident) {}, []string{"default -keys"}},
		"one that all need":     {"huge-hash", func(in *alert.Incident) { in.Op = "GET" }, []string{"CLIENT KILL", "addr=10.0.0.7:", "reconnects", "!ACL"}},
		"an IPv6 caller":        {"cheap-key", func(in *alert.Incident) { in.Caller = "fd00::7" }, []string{"addr=[fd00::7]:"}},
		"no caller":             {"cheap-key", func(*alert.Incident) {}, []string{"Turn off the feature", "!redis-cli"}},
		"a script that is held": {"keyless-command", func(in *alert.Incident) { in.Command = "EVAL" }, []string{cli + "SCRIPT KILL"}},
		"a function":            {"keyless-command", func(in *alert.Incident) { in.Command = "FCALL" }, []string{cli + "FUNCTION KILL"}},
		"a script that ends":    {"script", func(*alert.Incident) {}, []string{"!KILL", "!ACL"}},
	} {
		in := alerttest.Example(c.example)
		c.vary(&in)
		step := firstStep(in, remedy.Context{Store: policy.Redis, Headroom: 0.7})
		requireParts(t, name, step.Text+"\n"+step.Command, c.want...)
	}
}

func awkwardName(random *rand.Rand) (name string) {
	pieces := []string{
		"a", "Z9", "_", " ", "-", ".", "/", "?", "&", "%27", "'", `"`, `\`, `\\`, `\x27`, "#27", "#", ";", "$", "$(id)", "${HOME}", "`", "|", "!", "<", ">",
		"{", "}", "(", ")", "[", "]", "^", "+", "*", "~", "--", "/*", ":", ",", "\n", "\r", "\t", "\x00", "\x1b", "\xff", "é", "’", "\u202e", "😀",
	}
	count := 1 + random.IntN(6)
	if random.IntN(20) == 0 {
		count = random.IntN(300)
	}
	for range count {
		name += pieces[random.IntN(len(pieces))]
	}
	return name
}

var (
	quoted = regexp.MustCompile(`E?'[^']*'|(U&)?"[^"]*"`)
	// Between quotes there may be words, escapes, and the few operators that a pattern is built with.
	harmless = regexp.MustCompile(`^(E?'|(U&)?")(~?\^)?([\w /:=,%.-]|\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|[0-9a-f]{4}|\+[0-9a-f]{6}|[.?])|\[\^/\?\]\+|\[\^\\x26\]\*)*\$?['"]$`)
	hash     = regexp.MustCompile(`keyheat_[0-9a-f]{6}`)
)

func outline(command string) string {
	return hash.ReplaceAllString(quoted.ReplaceAllString(command, "''"), "ID")
}

func TestNoNameBreaksOutOfACommand(t *testing.T) {
	postgres, redis := remedy.Context{Store: policy.PostgreSQL, Headroom: 0.7}, remedy.Context{Store: policy.Redis, Headroom: 0.7}
	varied := func(id string, vary func(*alert.Incident)) alert.Incident {
		in := alerttest.Example(id)
		vary(&in)
		return in
	}
	type names = alert.Incident
	path := func(name string) names { return alerttest.Flood(names{Key: "/" + name}) }
	family := func(name string) names { return alerttest.Flood(names{Family: "/*/" + name, Op: "PUT"}) }
	caller := func(name string) names { return alerttest.Flood(names{Caller: name}) }
	for _, c := range []struct {
		incident func(name string) alert.Incident
		remedy.Context
		plain  string
		quotes bool // it takes awkward names, where others take only an address or a known word
	}{
		{path, logged("combined"), "a", true},
		{path, logged("haproxy"), "a", true},
		{family, logged("combined"), "a", true},
		{family, logged("haproxy"), "a", true},
		{caller, logged("combined", "caller=user_agent"), "a", true},
		{caller, logged("haproxy"), "::1", false},
		{func(name string) names { return caller("fe80::1%" + name) }, logged("haproxy"), "a", false},
		{func(name string) names { return alerttest.Flood(names{Op: name}) }, logged("haproxy"), "PUT", false},
		{func(name string) names { return varied("statement", func(in *names) { in.Client = name }) }, postgres, "a", true},
		{func(name string) names { return varied("statement", func(in *names) { in.Caller = "role " + name }) }, postgres, "a", true},
		{func(name string) names { return varied("huge-hash", func(in *names) { in.Key = "k" + name }) }, redis, "a", true},
		{func(name string) names {
			return varied("keyless-command", func(in *names) { in.Command, in.Caller = name, "" })
		}, redis, "KEYS", false},
		{func(name string) names { return varied("cheap-key", func(in *names) { in.Caller = "fe80::1%" + name }) }, redis, "a", false},
		{func(name string) names {
			return varied("huge-hash", func(in *names) { in.Partition = "n;" + name + ":1" })
		}, redis, "a", false},
	} {
		commandsFor := func(name string) map[string]string {
			in, commands := c.incident(name), map[string]string{}
			remedy.Advise(&in, c.Context)
			for _, r := range in.Remedies {
				if r.Command != "" {
					commands[r.Action] = r.Command
				}
			}
			return commands
		}
		random, plain, given := rand.New(rand.NewPCG(1, 2)), commandsFor(c.plain), 0
		const tries = 1000
		for range tries {
			name := "n" + awkwardName(random)
			for action, command := range commandsFor(name) {
				given++
				printable := !strings.ContainsFunc(command, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') })
				if !printable || len(command) >= 1000 || outline(command) != outline(plain[action]) {
					t.Fatalf("%q gave\n%s\nwhich is not like\n%s", name, command, plain[action])
				}
				for _, text := range quoted.FindAllString(command, -1) {
					if !harmless.MatchString(text) {
						t.Fatalf("%q was quoted as %s", name, text)
					}
				}
			}
		}
		if c.quotes && given < tries/2 {
			t.Errorf("only %d commands like %q", given, plain)
		}
	}
}

func TestAQuotedNameReadsBackAsItself(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	application := regexp.MustCompile(`application_name = E?'([^']*)'`)
	for range 2000 {
		name := awkwardName(random)
		in := alerttest.Example("statement")
		in.Client = name
		if found := application.FindStringSubmatch(firstStep(in, remedy.Context{Store: policy.PostgreSQL}).Command); found != nil {
			if read, err := strconv.Unquote(`"` + found[1] + `"`); err != nil || read != name {
				t.Fatalf("%q became %s", name, found[0])
			}
		}
		if strings.ContainsFunc(name, func(r rune) bool { return r == '#' || r > '~' }) { // Go's patterns match runes, and the log escapes with #
			continue
		}
		if text := quoted.FindString(firstStep(alerttest.Flood(alert.Incident{Key: "/" + name}), logged("haproxy")).Command); text != "" {
			pattern := regexp.MustCompile(strings.Trim(text, "'"))
			if !pattern.MatchString("/"+name) || pattern.MatchString("/"+name+"x") || pattern.MatchString("/x/"+name) {
				t.Fatalf("%q became %s", name, text)
			}
		}
	}
}
