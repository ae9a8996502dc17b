package ingest

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// An appearance is what a field's values look like.
type appearance uint8

const (
	otherValue appearance = iota
	targetValue
	requestValue
	routeValue // a pattern that many keys share
	fileValue  // the name of the log's own file
	numAppearances
)

var (
	routePattern = regexp.MustCompile(`^(?:[A-Z]+ )?/[^?]*(?:\{[\w+:.*-]*\}|<[\w:]+>|\*$)|^(?:[A-Z]+ )?(?:/[^?]*)?/:\w|^\$default$`)
	routeName    = regexp.MustCompile(`route|template|pattern|resourcepath`)
	logFile      = regexp.MustCompile(`^/(?:var/log|var/lib/docker|dev|proc)/|^/[^?]*[._-]log(?:[.-]\d+)?$`)
	// decoyName is of what looks like a key and is none, such as a referer or a credential.
	decoyName = regexp.MustCompile(`refer|(?:^|\.)(?:source|origin)$|file_?(?:name|\.?path)?$|upstream|redirect|` +
		`(?:api|access|secret|private|session|idempotency|license|auth|public)[_.-]?key`)
)

// A seenField holds no value: only what its values are like, and whether they differ.
type seenField struct {
	name   string
	values [numAppearances]int
	hash   uint64
	varies bool
}

func appearanceOf(name string, value []byte) appearance {
	name = strings.ToLower(name)
	_, _, isRequest := splitRequest(value)
	isPath := len(value) > 0 && isTarget(value) && bytes.IndexByte(value, ' ') < 0
	switch {
	case logFile.Match(value):
		return fileValue
	case routePattern.Match(value), routeName.MatchString(name) && (isPath || isRequest):
		return routeValue
	case isRequest:
		return requestValue
	case isPath:
		return targetValue
	}
	return otherValue
}

func (f *seenField) see(value []byte) {
	hash := xxh3.Hash(value)
	f.varies = f.varies || f.hash != 0 && f.hash != hash
	f.hash = hash
	f.values[appearanceOf(f.name, value)]++
}

// appearance is the greatest that a third of the values have: many a route has no variable, and a scanner may ask for any path.
func (f *seenField) appearance() (greatest appearance) {
	all := 0
	for _, n := range f.values {
		all += n
	}
	for c, n := range f.values {
		if n > 0 && 3*n >= all {
			greatest = appearance(c)
		}
	}
	return greatest
}

// likeness is 0 for a field that is no key, and greater the more it is like one.
func (f *seenField) likeness() (points int) {
	name := strings.ToLower(f.name)
	hints := []string{"pk", "object", "item", "path", "url", "uri", "key"}
	named := 1 + slices.IndexFunc(hints, func(hint string) bool { return strings.HasSuffix(name, hint) })
	switch {
	case f.appearance() >= routeValue, decoyName.MatchString(name), strings.Contains(name, " "), named == 0 && f.appearance() == otherValue:
		return 0
	case f.appearance() != otherValue, named == len(hints):
		points += 10
	}
	if f.varies {
		points += 20
	}
	return points + named
}

// likelyKey picks the mapping to show in an example.
func (c *clues) likelyKey() string {
	best := seenField{name: "NAME"}
	for _, f := range c.fields {
		if f.likeness() > best.likeness() {
			best = f
		}
	}
	if best.appearance() == requestValue {
		return best.name + ":request"
	}
	return best.name
}

// routeField returns the name of one that holds a route, or "".
func (c *clues) routeField() string {
	if i := slices.IndexFunc(c.fields, func(f seenField) bool { return f.appearance() == routeValue }); i >= 0 {
		return c.fields[i].name
	}
	return ""
}

// otherLogs are those that people take for an access log, by a line that only they have.
var otherLogs = []struct {
	line   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^# (?:Query_time|User@Host): `), "it is MySQL's slow query log, which has several lines a query and only the slow ones: give a log with a line for each request"},
	{regexp.MustCompile(`^\d{4}-\d\d-\d\d [\d:.]+ \S+ \[\d+[\]-].*\b(?:LOG|ERROR|STATEMENT):  `), "it is PostgreSQL's server log: keyheat collects from PostgreSQL itself (collect in the policy)"},
	{regexp.MustCompile(`^\d+:[MSCX] \d\d \w{3} \d{4} [\d:.]+ [.*#-] `), "it is Redis's server log, which names no keys: keyheat collects from Redis itself (collect in the policy)"},
	{regexp.MustCompile(`^\d{4}/\d\d/\d\d [\d:]{8} \[\w+\] \d+#\d+: `), "it is nginx's error log: give its access log"},
	{regexp.MustCompile(`^\[\w{3} \w{3} \d\d [\d:.]+ \d{4}\] \[[\w:]+\] `), "it is Apache's error log: give its access log"},
}

// adviceOn returns "" for a line of none of the otherLogs.
func adviceOn(line []byte) string {
	for _, other := range otherLogs {
		if other.line.Match(line[:min(len(line), maxPrefixBytes)]) {
			return other.advice
		}
	}
	return ""
}
