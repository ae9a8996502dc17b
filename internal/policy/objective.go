package policy

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/keyheat/keyheat/internal/base/glob"
)

// Each objective is tried on every sampled record, and its pattern becomes a name in messages.
const (
	maxObjectives       = 50
	maxObjectiveBytes   = 256
	maxObjectiveLatency = 24 * time.Hour
)

// An Objective says how fast, and how reliably, some of a source's requests must be answered.
type Objective struct {
	Match   string       `yaml:"match"` // empty for every request
	Latency LatencyLimit `yaml:"latency"`
	Errors  float64      `yaml:"errors"` // the share that may fail; 0 if not given
}

// A LatencyLimit is a duration, or NeverSlow. It is 0 if not given.
type LatencyLimit time.Duration

// NeverSlow is the limit that a policy spells "none".
const NeverSlow LatencyLimit = math.MaxInt64

// UnmarshalYAML reads a duration or the word none.
func (l *LatencyLimit) UnmarshalYAML(node *yaml.Node) error {
	if node.Value == NeverSlow.String() {
		*l = NeverSlow
		return nil
	}
	return node.Decode((*time.Duration)(l))
}

func (l LatencyLimit) String() string {
	if l == NeverSlow {
		return "none"
	}
	return time.Duration(l).String()
}

// LatencyMS returns the latency past which a request is slow: 0 if the objective gives none, and +Inf for NeverSlow.
func (o *Objective) LatencyMS() float64 {
	if o.Latency == NeverSlow {
		return math.Inf(1)
	}
	return float64(o.Latency) / float64(time.Millisecond)
}

// ObjectiveOf returns the index of the first objective that matches a request's route or its key, or -1.
// Both are as the policy shows them, and either may be empty.
func (s *Source) ObjectiveOf(key, route string) int {
	for i := range s.Objectives {
		match := s.Objectives[i].Match
		if match == "" || glob.Match(match, key) || route != "" && glob.Match(match, route) {
			return i
		}
	}
	return -1
}

func (s *Source) validateObjectives(c *checker, at string) {
	c.require(len(s.Objectives) <= maxObjectives, at, "at most %d are supported", maxObjectives)
	for i, o := range s.Objectives[:min(len(s.Objectives), maxObjectives)] {
		at := fmt.Sprintf("%s.%d", at, i)
		o.validateLimits(c, at)
		earlier := slices.IndexFunc(s.Objectives[:i], func(other Objective) bool { return other.covers(o.Match) })
		switch {
		case o.Match == "" && c.gave(at+".match"):
			c.require(false, at+".match", "it is empty: give a pattern, or leave it out to match every request")
		case len(o.Match) > maxObjectiveBytes:
			c.require(false, at+".match", "it is over %d bytes", maxObjectiveBytes)
		case s.spellsQuery(o.Match):
			c.require(false, at+".match", queryIsIgnored)
		case earlier >= 0:
			c.require(false, at, "objectives.%d comes first, and takes all of its requests: put the narrower one first", earlier)
		default:
			c.require(!s.spellsRedactedText(o.Match), at+".match", "it spells a part of the key that a rule redacts, and objectives are matched after redaction")
		}
	}
}

// covers reports whether the objective takes every request that another pattern matches.
func (o *Objective) covers(pattern string) bool {
	return strings.Trim(o.Match, "*") == "" || glob.Match(o.Match, pattern)
}

func (o *Objective) validateLimits(c *checker, at string) {
	latencyGiven, errorsGiven := c.gave(at+".latency"), c.gave(at+".errors")
	c.require(latencyGiven || errorsGiven, at, "it asks for nothing: give latency, errors or both")
	c.require(!latencyGiven || o.Latency == NeverSlow || 0 < o.Latency && time.Duration(o.Latency) <= maxObjectiveLatency,
		at+".latency", "must be above 0 and at most %v, or none for requests that are never slow", maxObjectiveLatency)
	c.require(!errorsGiven || 0 < o.Errors && o.Errors < 1, at+".errors", "must be a share above 0 and under 1: 0.01 for one request in 100")
}
