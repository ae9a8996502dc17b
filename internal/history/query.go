package history

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/place"
	"github.com/keyheat/keyheat/internal/policy"
)

// ParseTime reads a time in RFC 3339, or an age such as 10m or 7d.
func ParseTime(text string, now time.Time) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)) // a bare + in an address is a space
	if err == nil {
		return at, nil
	}
	age, err := ParseDuration(text)
	if err != nil {
		return time.Time{}, errors.New("want a time such as 2026-03-01T02:30:00Z, or an age such as 10m, 6h or 7d")
	}
	return now.Add(-age), nil
}

// ParseDuration reads a length of time as Prometheus does.
func ParseDuration(text string) (time.Duration, error) {
	length, err := model.ParseDuration(text)
	if err != nil {
		return 0, errors.New("want a length of time such as 90m, 6h or 7d")
	}
	return time.Duration(length), nil
}

// KeysOf returns a query's Keys for a source's name and a pattern as someone has typed it. Either may be empty.
func KeysOf(p *policy.Policy, name, pattern string) (map[string]string, error) {
	if name == "" && pattern == "" {
		return nil, nil //nolint:nilnil // which chooses all
	}
	sources := p.Sources
	if name != "" {
		source, err := p.Source(name)
		if err != nil {
			return nil, err
		}
		sources = []*policy.Source{source}
	}
	keys := map[string]string{}
	for _, source := range sources {
		if pattern == "" {
			keys[source.Name] = ""
			continue
		}
		stored, err := place.Pattern(source, p.Secret(), pattern)
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", source.Name, err)
		}
		keys[source.Name], _ = alert.SpellKey(stored)
	}
	return keys, nil
}
