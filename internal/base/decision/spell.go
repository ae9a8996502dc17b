package decision

import "time"

// A Spell is a stretch of harm in one scope, with the judge's reasoning at the moment that it came closest to a page.
// Its names are strangers' text.
type Spell struct {
	Scope string `json:"scope"`          // partition, source, origin or objective
	Name  string `json:"name,omitempty"` // of the partition, or the objective's match

	Began time.Time `json:"began"`
	Until time.Time `json:"until"` // when harm was last seen

	// Signal is the chief way in which requests suffered, as in an incident's harm.
	Signal string `json:"signal"`
	// Share is the part of the scope's requests that were hurt in that time. For a capacity or a CPU it is the part in use,
	// and for a lock queue or a cache's misses it is 0.
	Share float64 `json:"share"`

	Outcome Outcome `json:"outcome"`
	// Checks are those on the harm. Unless it paged, the first that failed is what held it back.
	Checks Checks `json:"checks"`
	// Alone names the key or group that suffered by itself, and was left out.
	Alone *Name `json:"alone,omitempty"`
	// Suspects are the leading few, the culprit first. With no baseline there are none to try.
	Suspects   []Suspect `json:"suspects,omitempty"`
	NoBaseline bool      `json:"no_baseline,omitempty"`
}

// An Outcome is what came of a spell. While one lasts and has not paged, it is pending.
type Outcome string

// The outcomes, the mildest first.
const (
	Silent  Outcome = "silent"
	Noticed Outcome = "notice"
	Paged   Outcome = "page"
)

// A Name is a key or a group. Field is as in an incident's blame; a pair has both, as in "tenant and family".
type Name struct {
	Field string `json:"field"`
	Name  string `json:"name"`
}

// A Suspect is a key or a group that was tried for the harm. Work is in milliseconds a second.
type Suspect struct {
	Name
	Work     float64 `json:"work"`
	Expected float64 `json:"expected"`
	Blamed   bool    `json:"blamed,omitempty"`
	// Checks end with the one that cleared it, unless it was blamed.
	Checks Checks `json:"checks"`
}

// Usual is what the baselines hold.
type Usual struct {
	// Known is false until the log has run for baseline_after. Slow requests cannot be told until then.
	Known         bool    `json:"known"`
	LearntSeconds float64 `json:"learnt_seconds"`
	Paused        bool    `json:"paused,omitempty"` // nothing is learnt while a page is open
	Rate          float64 `json:"rate"`             // requests a second
	HurtShare     float64 `json:"hurt_share"`
	Classes       []Class `json:"classes,omitempty"` // the busiest few
}

// A Class is the requests that should take about as long: one operation on one family, from the cache or not.
type Class struct {
	Op       string  `json:"op,omitempty"`
	Family   string  `json:"family"`
	Origin   bool    `json:"origin,omitempty"` // they missed the cache, or went past it
	Share    float64 `json:"share"`            // of all requests
	MedianMS float64 `json:"median_ms"`
	SlowMS   float64 `json:"slow_ms"` // a request that takes longer is hurt; 0 if none is
}
