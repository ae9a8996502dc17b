// Package history remembers past incidents and their stories, spells of harm, top keys and partition loads, in a
// bounded amount of memory. It depends only on what it is given and in which
// order, so replicas that read the same topics remember the same.
package history

import "time"

const day = 24 * time.Hour

// The parts hold 42 MiB between them, however many sources there are.
const (
	maxIncidentBytes = 12 << 20
	maxStoryBytes    = 6 << 20
	maxLoadBytes     = 20 << 20
	maxHarmBytes     = 4 << 20
)

// A History is safe for concurrent use.
type History struct {
	Incidents *Incidents
	Stories   *Stories
	Loads     *Loads
	Harm      *Harm
}

// New returns an empty history.
func New() History {
	return History{newIncidents(maxIncidentBytes), newStories(maxStoryBytes), newLoads(maxLoadBytes), newHarm(maxHarmBytes)}
}

// tight returns a copy with no spare room, so that its capacity is what it costs.
func tight(packed []byte) []byte { return append([]byte(nil), packed...) }
