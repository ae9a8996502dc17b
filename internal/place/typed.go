package place

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/policy"
)

var redactedRun = regexp.MustCompile(fmt.Sprintf(`~[0-9a-f]{%d}`, 2*redactedHashBytes))

// Key returns the name under which a source knows a key that someone has typed.
// One that was copied from an incident is that name already.
func Key(source *policy.Source, secret []byte, key string) string {
	if source.IgnoreQuery {
		key = string(withoutQuery([]byte(key)))
	}
	r := newRedactor(source, secret)
	redacted, hidden := r.key(key)
	if !hidden || shapeOf(string(redacted)) == shapeOf(key) {
		return key
	}
	return string(redacted)
}

// IsRedacted reports that a stored key is a rule's hashed form of some other.
func IsRedacted(source *policy.Source, key string) bool {
	return redactedRun.MatchString(key) && slices.ContainsFunc(source.Keys, func(rule policy.Rule) bool { return rule.Redact })
}

func shapeOf(key string) string { return redactedRun.ReplaceAllString(key, "~") }

// Pattern is Key for a pattern. It refuses one that no hash could match.
func Pattern(source *policy.Source, secret []byte, pattern string) (string, error) {
	if source.IgnoreQuery {
		pattern = string(withoutQuery([]byte(pattern)))
	}
	r := newRedactor(source, secret)
	wildcard := string(r.appendHash(nil, "*"))
	redacted, hidden := r.key(pattern)
	if !hidden {
		return pattern, nil
	}
	stored := strings.ReplaceAll(string(redacted), wildcard, "*")
	switch {
	case shapeOf(stored) == shapeOf(pattern):
		return pattern, nil
	case strings.Count(stored, "*") != strings.Count(pattern, "*"):
		return "", errors.New("the pattern spells out part of what a rule redacts, so it would match nothing: give a whole key, or put * for all of that part")
	}
	return stored, nil
}
