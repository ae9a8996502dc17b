// Package incident is the state machine that turns each window's findings into
// incident updates: one cause, one incident.
package incident

import (
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Machine keeps the incidents of one source. Its Ledger and Changes are stored in the checkpoint.
type Machine struct {
	Source  *policy.Source
	Limits  *policy.Detect
	Ledger  *Ledger
	Changes *Changes
	Format  *string // what the logs have been recognised as, or empty

	Emit         func(alert.Incident)
	ReachedLimit func(name string)
}

// A Step is one judged window, with what the detector's clock knows of it.
type Step struct {
	Freshness
	Watermark int64 // the end of the last window that was closed
	Rejecting bool  // most records are being rejected, so calm proves nothing
	Dearth    Dearth
	// OutOfSight are the places that a collector could not read.
	OutOfSight []reading.Place
	// Harm is what the window leaves for the next.
	Harm harm.Memory
}

// Dearth says whether the traffic of the other keys has all but gone, so that calm proves nothing.
type Dearth int

// The stages of a dearth.
const (
	NoDearth Dearth = iota
	InDearth
	LongDearth // it has outlasted LongestDearth
)

// LongestDearth is how long an incident waits for the traffic. Then it ends, although its cause has not been seen to.
const LongestDearth = 15 * time.Minute

// Freshness says how old and how complete a window's data is.
type Freshness struct {
	Backfill     bool
	Age          time.Duration
	Completeness float64
	WaitingFor   []string
	Short        bool // of traffic, and waiting for its senders
	LateShare    float64
}
