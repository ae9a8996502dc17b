package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/action"
)

// The classes of data, which decide what advice is safe.
const (
	Immutable     = "immutable"
	Mutable       = "mutable"
	Counter       = "counter"
	Transactional = "transactional"
)

const (
	maxRules     = 10_000
	maxRuleBytes = 2048 // of its text together, which every incident repeats
)

// A Rule makes the keys that it matches special.
type Rule struct {
	Match     string   `yaml:"match"`
	Data      string   `yaml:"data"`
	Capacity  Capacity `yaml:"capacity"`
	Owner     string   `yaml:"owner"`
	Reason    string   `yaml:"reason"`
	Runbook   string   `yaml:"runbook"`
	Expires   Moment   `yaml:"expires"`
	MuteUntil Moment   `yaml:"mute_until"`
	Redact    *bool    `yaml:"redact"`
	Apply     []string `yaml:"apply"`
}

// Redacts reports that the rule hashes its keys.
func (r *Rule) Redacts() bool { return r.Redact != nil && *r.Redact }

// Reveals reports that the rule shows the tokens and parameters that are hidden by default.
func (r *Rule) Reveals() bool { return r.Redact != nil && !*r.Redact }

// Expired reports whether the rule had stopped applying by then.
func (r *Rule) Expired(at time.Time) bool { return !r.Expires.IsZero() && !at.Before(r.Expires.Time) }

// CheckJoinedHost refuses a rule that joining the host to the key has left with nothing to match, and so nothing to redact.
func (s *Source) CheckJoinedHost() error {
	for _, r := range s.Keys {
		if strings.HasPrefix(s.Access.Fields["key"], "host+") && strings.HasPrefix(r.Match, "/") {
			return fmt.Errorf("keys begin with their host, so the rule for %q matches none: write %q", r.Match, "*"+r.Match)
		}
	}
	return nil
}

func (s *Source) validateRules(c *checker, at string) {
	c.check(s.CheckJoinedHost(), at)
	c.require(len(s.Keys) <= maxRules, at, "at most %d rules are supported", maxRules)
	s.indexRules()
	for i, r := range s.Keys {
		at := fmt.Sprintf("%s.%d", at, i)
		c.require(r.Match != "", at+".match", "give a key or a pattern, such as \"likes:*\"")
		c.require(len(r.Match)+len(r.Owner)+len(r.Reason)+len(r.Runbook) <= maxRuleBytes, at, "its text is over %d bytes", maxRuleBytes)
		c.require(!s.spellsQuery(r.Match), at+".match", queryIsIgnored)
		if r.Data != "" {
			c.oneOf(r.Data, at+".data", Immutable, Mutable, Counter, Transactional)
		}
		r.Capacity.validate(c, at+".capacity")
		r.validateApply(c, at+".apply")
	}
}

func (r *Rule) validateApply(c *checker, at string) {
	for i, name := range r.Apply {
		at := fmt.Sprintf("%s.%d", at, i)
		switch {
		case !slices.Contains(action.All, name):
			c.oneOf(name, at, action.All...)
		case slices.Index(r.Apply, name) < i:
			c.require(false, at, "%s is listed twice", name)
		case SafeFor(r.Data, name):
		case r.Data == Transactional:
			c.require(false, at, "%s could corrupt a transactional key: only limit_key is safe for one", name)
		case slices.Contains(action.ForWrites, name):
			c.require(false, at, "%s adds up a key's writes, so it needs data: counter", name)
		default:
			c.require(false, at, "%s can serve an old value, so the rule must say that its data is immutable, mutable or a counter", name)
		}
	}
}

// SafeFor reports that clients may apply an action to a class of data, which may be empty.
func SafeFor(class, name string) bool {
	switch {
	case slices.Contains(action.ForReads, name):
		return class == Immutable || class == Mutable || class == Counter
	case slices.Contains(action.ForWrites, name):
		return class == Counter
	}
	return name == action.LimitKey
}

// Mark identifies the rule across replicas, whatever its place in their files. It is never 0.
func (r *Rule) Mark() uint32 { return uint32(xxh3.HashString(r.Match)) | 1 }
