package alert

// A Value is what a key holds, as a collector finds it.
type Value struct {
	Type  string  `json:"type,omitempty"` // such as hash
	Bytes float64 `json:"bytes,omitempty"`
	Items uint64  `json:"items,omitempty"` // its fields, members or entries
}

// A LockCause says why sessions queue for a lock, where the database shows that.
type LockCause string

// The causes.
const (
	LockByJobQueue     LockCause = "job_queue"     // workers all ask for the first row of a table
	LockByForeignKey   LockCause = "foreign_key"   // they write rows that refer to the locked one
	LockBySchemaChange LockCause = "schema_change" // a change of schema holds a table, or waits for it
)

// A Lock is one that sessions queue for.
type Lock struct {
	Cause LockCause `json:"cause,omitempty"`
	// Blocker is the session that they wait behind. If that waits too, Root is the one at the head of the chain.
	Blocker *Session `json:"blocker,omitempty"`
	Root    *Session `json:"root,omitempty"`
}

// A Session is one of a database's. What the collector's role may not see is absent.
type Session struct {
	PID         int     `json:"pid,omitempty"` // absent if the lock keeps changing hands
	Application string  `json:"application,omitempty"`
	State       string  `json:"state,omitempty"`       // such as "idle in transaction"
	AgeSeconds  float64 `json:"age_seconds,omitempty"` // of its transaction
	Statement   string  `json:"statement,omitempty"`   // the shape of its latest, with no value in it
}

// LostKeys counts those that a cache has lost in 2 minutes, the worst of an incident. Its steady loss is left out.
type LostKeys struct {
	Evicted uint64 `json:"evicted,omitempty"`
	Expired uint64 `json:"expired,omitempty"`
	Deleted uint64 `json:"deleted,omitempty"` // at least: by a command, or with a restart
}
