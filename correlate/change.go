// Package correlate holds deploys, campaigns and invalidations, and ranks them
// by how well each explains a subject's trouble.
package correlate

import "time"

// A Change is something that people did which may have moved traffic.
// Sources, Keys and Tenant limit its scope.
type Change struct {
	At      time.Time `json:"ts"`
	EndsAt  time.Time `json:"ends_at,omitzero"`
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	Title   string    `json:"title"`
	Client  string    `json:"client,omitempty"`
	Version string    `json:"version,omitempty"`
	Sources []string  `json:"sources,omitempty"`
	Keys    []string  `json:"keys,omitempty"` // * matches any run of characters
	Tenant  string    `json:"tenant,omitempty"`
	URL     string    `json:"url,omitempty"`
}

// Link is how a change is tied to an incident.
type Link string

// A change linked by Timing only came at about that time; never call it a cause.
const (
	Evidence Link = "evidence"
	Timing   Link = "timing"
)

// A Suspect is a change ranked against an incident.
type Suspect struct {
	ID    string    `json:"id"`
	Kind  string    `json:"kind"`
	Title string    `json:"title"`
	At    time.Time `json:"ts"`
	URL   string    `json:"url,omitempty"`
	Link  Link      `json:"link"`
	Why   string    `json:"why"`
	// Coincides marks a deploy that is linked by Timing, and that a new culprit came with. It is worth rolling back.
	Coincides bool `json:"coincides,omitempty"`
}
