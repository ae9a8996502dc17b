package place

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/secrets"
)

var redactedRun = regexp.MustCompile(fmt.Sprintf(`~[0-9a-f]{%d}`, 2*redactedHashBytes))

// Key returns the name under which a source now knows a key that someone has typed.
// One that was copied from an incident is that name already.
func Key(source *policy.Source, secret []byte, key string) string {
	if source.IgnoreQuery {
		key = string(withoutQuery([]byte(key)))
	}
	r := newRedactor(source, secret)
	redacted, how := r.key(key, time.Now().UnixNano())
	if how == notHidden || shapeOf(string(redacted)) == shapeOf(key) {
		return key
	}
	return string(redacted)
}

// IsRedacted reports that a stored key is the hashed form of some other.
func IsRedacted(source *policy.Source, key string) bool {
	return secrets.IsShortened(key) ||
		(redactedRun.MatchString(key) && slices.ContainsFunc(source.Keys, func(rule policy.Rule) bool { return rule.Redacts() }))
}

// Hidden returns a typed key as the first of the sources to redact it would show it.
func Hidden(sources []*policy.Source, secret []byte, key string) (hidden string, redacted bool) {
	for _, source := range sources {
		if stored := Key(source, secret, key); stored != key && IsRedacted(source, stored) {
			return stored, true
		}
	}
	return "", false
}

func shapeOf(key string) string { return redactedRun.ReplaceAllString(key, "~") }

// Pattern is Key for a pattern. It refuses one that no hash could match.
func Pattern(source *policy.Source, secret []byte, pattern string) (string, error) {
	if source.IgnoreQuery {
		pattern = string(withoutQuery([]byte(pattern)))
	}
	r := newRedactor(source, secret)
	stored, matches := r.pattern(pattern, time.Now())
	if !matches {
		return "", errors.New("the pattern spells out part of what is redacted, so it would match nothing: give a whole key, or put * for all of that part")
	}
	return stored, nil
}

// pattern returns a pattern as it may be shown, and whether that still matches the names of its keys.
func (r *redactor) pattern(pattern string, at time.Time) (shown string, matches bool) {
	redacted, how := r.key(pattern, at.UnixNano())
	if how == notHidden {
		return pattern, true
	}
	shown = strings.ReplaceAll(string(redacted), string(r.appendHash(nil, "*")), "*")
	if shapeOf(shown) == shapeOf(pattern) || glob.Match(pattern, string(redacted)) {
		return pattern, true
	}
	return shown, strings.Count(shown, "*") == strings.Count(pattern, "*")
}
