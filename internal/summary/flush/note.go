package flush

import (
	"time"

	"github.com/keyheat/keyheat/alert"
)

// BlindSpotsEvery is how often a collector repeats them.
const BlindSpotsEvery = 20 * time.Second

// Limits on a Note.
const (
	MaxDetails    = 8
	MaxBlindSpots = 16
)

// A Note is what a collector says of a node, beside its records and samples. It is stored as JSON.
type Note struct {
	Node string `json:"node"`
	At   int64  `json:"at"`

	Problem    string         `json:"problem,omitempty"`     // why the node cannot be read
	BlindSpots []string       `json:"blind_spots,omitempty"` // given only now and then
	Lost       alert.LostKeys `json:"lost,omitzero"`
	Details    []Detail       `json:"details,omitempty"`
}

// A Detail describes a key, or the keys under a prefix.
type Detail struct {
	Name  []byte       `json:"name"` // as the policy shows it; empty for a lock that has none
	Value *alert.Value `json:"value,omitempty"`
	Lock  *alert.Lock  `json:"lock,omitempty"`
}
