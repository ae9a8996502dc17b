package remedy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

const reloadProxy = "Reload it, and to undo this take the lines out."

// A Log says how a source's requests got their names. Its Format is the one that was given or recognised.
type Log struct {
	ingest.Config
	IgnoreQuery bool
	Families    []string // the policy's patterns
}

// A proxy is a server whose settings can refuse requests. Each method is empty for what they cannot tell.
type proxy interface {
	name() string
	// target, method and sender give the condition that picks out some requests.
	target(pattern string) string
	method(name string) string
	sender(c alert.Culprit) string
	// unescape undoes what its log does to a name.
	unescape(logged string) (name string, ok bool)

	// block and limit give the lines that answer 429 to requests that meet all of the conditions.
	block(id string, conditions []string) string
	limit(id string, conditions []string, perSecond float64) string
}

// proxy is nil unless the log is one's. The combined format may also be Apache's, so advice names nginx.
func (l *Log) proxy() proxy {
	switch l.Format {
	case "nginx", "combined":
		return nginx{l}
	case "haproxy":
		return haproxy{l}
	}
	return nil
}

// mapped gives where the policy says that the log keeps a field, and the unit that it is read in.
func (l *Log) mapped(field string) (path, unit string) {
	path, unit, _ = strings.Cut(strings.TrimPrefix(l.Fields[field], "$"), ":")
	return path, unit
}

// atProxy gives the step that refuses the culprit's requests at the server that logged them, if its settings can pick them out.
func (a *advice) atProxy(l limit) (s step, ok bool) {
	p := a.Log.proxy()
	if p == nil {
		return step{}, false
	}
	subject, conditions := a.pickOut(p)
	if conditions == nil {
		return step{}, false
	}
	id := fmt.Sprintf("keyheat_%06x", xxh3.HashString(strings.Join(conditions, "\n"))>>40)
	if l.verdict == tooCostly {
		s = step{first: "Block " + subject + " in " + p.name() + " until it is fixed, with these lines.", how: reloadProxy, command: fitting(p.block(id, conditions))}
		return s, s.command != ""
	}
	s.how = reloadProxy + " Each " + p.name() + " counts by itself, so divide the rate among them."
	rate := l.requests
	if rate == 0 {
		rate, s.how = a.guessedRate(), "The rate is a guess, since nothing shows how much can be served. "+s.how
	}
	if rate == 0 || l.verdict == asUsual || a.usualRateIsPartial() {
		return step{}, false
	}
	s.first, s.saysRate = "Limit "+subject+" to "+phrase.Requests(rate)+" in "+p.name()+", with these lines.", true
	s.command = fitting(p.limit(id, conditions, rate))
	return s, s.command != ""
}

// usualRateIsPartial reports a group whose rates are of only some of its requests, such as its misses. A proxy would count them all.
func (a *advice) usualRateIsPartial() bool {
	e := &a.Evidence
	narrow := a.atOrigin() || (e.Scope == alert.ScopePartition && e.Partitions > 1) || (e.Objective != nil && e.Objective.Match != "")
	return narrow && a.Key == "" && a.usualRequests() > 0
}

// pickOut gives the conditions that the culprit's requests meet, by the names that blame them or else by another name for them.
func (a *advice) pickOut(p proxy) (subject string, conditions []string) {
	together, aliases := wording.SplitCulprits(a.Incident)
	if a.Key != "" && a.Family != "" {
		together = []alert.Culprit{{Field: "family", Name: a.Family}}
	}
	for _, c := range together {
		conditions = append(conditions, a.Log.condition(p, c))
	}
	if !slices.Contains(conditions, "") {
		return a.subject(), conditions
	}
	for _, alias := range aliases {
		if condition := a.Log.condition(p, alias); condition != "" && len(together) == 1 {
			return brief(wording.Culprit(alias)), []string{condition}
		}
	}
	return "", nil
}

var httpMethod = regexp.MustCompile(`^[A-Z]+$`)

func (l *Log) condition(p proxy, c alert.Culprit) string {
	switch c.Field {
	case "key", "family", "prefix":
		if pattern := l.targetPattern(p, c); pattern != "" {
			return p.target(pattern)
		}
	case "op":
		if l.Fields["op"]+l.Fields["op_name"] == "" && httpMethod.MatchString(c.Name) {
			return p.method(c.Name)
		}
	case "caller", "tenant":
		if name, ok := p.unescape(c.Name); ok && isWhole(name) {
			return p.sender(alert.Culprit{Field: c.Field, Name: name})
		}
	}
	return ""
}

// targetPattern is a regular expression for a request's path and query as they were sent, so a percent-encoded byte stays as it is.
func (l *Log) targetPattern(p proxy, c alert.Culprit) string {
	path, unit := l.mapped("key")
	name, ok := p.unescape(c.Name)
	if !ok || !isWhole(name) || !strings.HasPrefix(name, "/") || !slices.Contains([]string{"", "path", "request", "request_uri"}, path) {
		return ""
	}
	end := "$"
	if l.IgnoreQuery || path == "path" || unit == "path" {
		end = `(\?|$)`
	}
	switch {
	case c.Field == "prefix":
		return "^" + regexLiteral(name)
	case c.Field == "key":
		return "^" + regexLiteral(name) + end
	case slices.Contains(l.Families, c.Name):
		return "^" + globPattern(name, ".*") + end
	case !strings.Contains(name, "*") || manyStars.MatchString(name): // the first is a route, whose placeholders have many spellings
		return ""
	}
	// An inferred * stands for one id, and /users/* is another family than /users/*/orders.
	inPath, inQuery, hasQuery := strings.Cut(name, "?")
	pattern := "^" + globPattern(inPath, "[^/?]+")
	if hasQuery {
		pattern += `\?` + globPattern(inQuery, `[^\x26]*`)
	}
	return pattern + end
}

// Three in one segment or parameter would let a long request make the proxy backtrack for long.
var manyStars = regexp.MustCompile(`(\*[^*/?&]*){3}`)

func globPattern(glob, star string) string {
	literals := strings.Split(glob, "*")
	for i := range literals {
		literals[i] = regexLiteral(literals[i])
	}
	return strings.Join(literals, star)
}

// unescapeBytes reads each mark and the two hex digits after it as a byte. It is not ok if the mark's first character is also used otherwise.
func unescapeBytes(logged, mark string) (name string, ok bool) {
	var out strings.Builder
	for {
		at := strings.IndexByte(logged, mark[0])
		if at < 0 {
			return out.String() + logged, true
		}
		rest, marked := strings.CutPrefix(logged[at:], mark)
		if !marked || len(rest) < 2 {
			return "", false
		}
		c, err := strconv.ParseUint(rest[:2], 16, 8)
		if err != nil {
			return "", false
		}
		out.WriteString(logged[:at])
		out.WriteByte(byte(c))
		logged = rest[2:]
	}
}
