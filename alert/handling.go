package alert

import "time"

// An Acknowledgement says that someone is on an incident.
type Acknowledgement struct {
	Incident string    `json:"incident"`
	With     string    `json:"with,omitempty"` // the incident that was acknowledged, if this one only shares its page
	By       string    `json:"by"`
	Reason   string    `json:"reason,omitempty"`
	At       time.Time `json:"at"`
	// Severity is the incident's at the time. That of a notice lapses if the notice becomes a page.
	Severity Severity `json:"severity"`
	// ReopenedAt is the incident's at the time. The acknowledgement lapses if the incident comes back after that.
	ReopenedAt time.Time `json:"reopened_at,omitzero"`
}

// A Silence keeps a source's incidents from the sinks for a while: all of them,
// those of some keys, or one.
type Silence struct {
	ID       string `json:"id"`
	Source   string `json:"source"`
	Key      string `json:"key,omitempty"`   // in which * matches any run of characters
	Exact    bool   `json:"exact,omitempty"` // a * in Key is only itself
	Incident string `json:"incident,omitempty"`

	By        string    `json:"by"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	ExpiredBy string    `json:"expired_by,omitempty"` // who ended it early
}

// Previous points to an earlier incident.
type Previous struct {
	ID        string    `json:"id"`
	StartedAt time.Time `json:"started_at"`
}
