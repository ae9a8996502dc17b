package policy

import (
	"math"
	"slices"
	"time"
)

// A timing is how long a source's records are waited for, and how much of its time is judged at once.
type timing struct{ lateness, horizon, window time.Duration }

var liveTiming = timing{lateness: 2 * time.Second, horizon: 5 * time.Minute}

// batchTimings are the defaults of the formats that come in batches. Each lateness covers the delay that the
// vendor documents. Each window keeps a horizon to a few hundred windows, since those wait in memory.
var batchTimings = map[string]timing{
	"otlp":       {15 * time.Second, 5 * time.Minute, time.Second},        // spans: an SDK holds them for 5 s, and a Collector often for 10 s more
	"cloudflare": {2 * time.Minute, 5 * time.Minute, time.Second},         // a batch within 30 s from the edge, and later by Logpush
	"alb":        {10 * time.Minute, 20 * time.Minute, 5 * time.Second},   // a file from each node every 5 minutes, in any order
	"elb":        {75 * time.Minute, 150 * time.Minute, 30 * time.Second}, // a file every hour, up to 15 minutes late
	"cloudfront": {time.Hour, 2 * time.Hour, 30 * time.Second},            // usually within an hour
	"s3":         {3 * time.Hour, maxHorizon, time.Minute},                // most within a few hours
}

// notGiven stands for a duration that the policy file leaves out, until settleTiming.
const notGiven time.Duration = math.MinInt64

// givenTiming says which parts of a source's timing the policy sets. No format changes those.
type givenTiming struct{ lateness, horizon, window bool }

func (s *Source) settleTiming() {
	s.given = givenTiming{s.Lateness != notGiven, s.Horizon != notGiven, s.Window != 0 || s.givenDetect.anywhere["window"]}
	if !s.given.lateness {
		s.Lateness = liveTiming.lateness
	}
	if !s.given.horizon {
		s.Horizon = liveTiming.horizon
	}
}

func (s *Source) validateTiming(c *checker, at string) {
	horizon := s.ForFormat(s.Access.Format).Horizon
	c.require(s.Lateness >= 0, at+".lateness", "must not be negative")
	c.require(s.Lateness <= horizon, at+".lateness", "must not exceed the horizon of %v: raise horizon, or name an access.format that has a longer one", horizon)
	c.require(time.Second <= s.Horizon && s.Horizon <= maxHorizon, at+".horizon", "must be from 1s to %v", maxHorizon)
}

// Batched reports whether the source's logs, if they are in this format, come in batches.
func (s *Source) Batched(format string) bool {
	_, batched := batchTimings[format]
	realTime := format == "cloudfront" && slices.Contains(s.Access.Columns, "timestamp")
	return batched && !realTime
}

// ForFormat returns the source as it is watched once its logs are known to be in a format.
func (s *Source) ForFormat(format string) *Source {
	if !s.Batched(format) {
		return s
	}
	defaults, watched := batchTimings[format], *s
	if !s.given.horizon {
		watched.Horizon = defaults.horizon
	}
	if !s.given.lateness {
		watched.Lateness = min(defaults.lateness, watched.Horizon)
	}
	if !s.given.window {
		watched.Window = defaults.window
	}
	return &watched
}

// KeepWindow has no format lengthen the source's window.
func (s *Source) KeepWindow() { s.given.window = true }

// HorizonOf is the source's horizon for logs in a format.
func (s *Source) HorizonOf(format string) time.Duration { return s.ForFormat(format).Horizon }

// LongestLateness is the most that the source can come to have, whichever format its logs turn out to be in.
func (s *Source) LongestLateness() time.Duration {
	longest := s.ForFormat(s.Access.Format).Lateness
	if s.Logged() && s.Access.Format == "" && s.Access.LogFormat == "" {
		for format := range batchTimings {
			longest = max(longest, s.ForFormat(format).Lateness)
		}
	}
	return longest
}
