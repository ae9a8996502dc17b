package alert

// A Relation says what another incident is to this one.
type Relation string

// A Cause is on a source that this incident's depends on, and an Effect on one that depends on it.
// A Concurrent one only began within a minute of it.
const (
	Cause      Relation = "cause"
	Effect     Relation = "effect"
	Concurrent Relation = "concurrent"
)

// Related points to another incident that went on at the same time.
type Related struct {
	ID       string   `json:"id"`
	Source   string   `json:"source"`
	Relation Relation `json:"relation"`
	Summary  string   `json:"summary,omitempty"`
}
