// Package collect is what the collectors of stores with no access log have in common. Each store has a package below it.
package collect

import (
	"context"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/series"
)

// Timeout bounds every command. A saturated Redis answers once in a round of all its clients, which can take many seconds.
const Timeout = 30 * time.Second

// A Collector watches one store as a guest. None of its errors holds a password, a value or a query.
type Collector interface {
	// Survey connects, and says what the store lets keyheat see. It changes nothing.
	Survey(ctx context.Context) (Survey, error)
	// Collect polls about once a second until ctx ends, and outlasts any failure. It calls emit one poll at a time.
	Collect(ctx context.Context, emit func(Poll))
}

// A Survey is in printable words. Each line of Sees and Misses is a phrase with no full stop.
type Survey struct {
	Server string   // such as "Redis 8.8.0 at 127.0.0.1:6379"
	Sees   []string // what can be named, and by which means
	Misses []string // what cannot, and what would change that
}

// A Poll is what one node did between two times. What the store does not reveal is zero.
type Poll struct {
	Node        string
	From, Until time.Time
	// Err says why the node is out of sight. The poll then has no figures, and a From only while they may yet come.
	Err error

	// The node's totals, of which Uses are a part.
	Requests      uint64
	TimeMS, Bytes float64
	// Hits and Misses are the lookups of keys, of which one request may make many.
	Hits, Misses uint64
	Lost         alert.LostKeys

	Uses   []Use
	Gauges map[series.Kind]float64 // one that the store does not reveal is absent
	// BlindSpots say what cannot be seen of the node, as a Survey's Misses do.
	BlindSpots []string

	// Probes come in polls of their own, which have only a Node and an Until beside them.
	Probes []Probe
}

// A Use is one key's part of a poll, or that of some keys which the store does not name.
type Use struct {
	Key string
	// Where Key is empty, one of these may be known. Prefix is how the keys begin, up to a colon, or their hash tag with its braces.
	// Command is a command's name or a statement's shape, and does not end in any of :/#|?}.
	Prefix, Command string
	Example         string // one of the keys under Prefix, on which the policy's rules are tried
	Slot            uint16 // from 1, or 0 outside Redis Cluster
	Database        string // of Redis, if that is not the one that the URL names
	Op              string // the command that is run on the key, or what a session waits for: see series.OpLockWait
	Client, Caller  string

	Reads, Writes uint64
	TimeMS, Bytes float64 // sums

	Value *alert.Value
	Lock  *alert.Lock
}

// String is one fact a line, with the server first.
func (s Survey) String() string {
	text := s.Server + ".\n"
	for _, seen := range s.Sees {
		text += "  Sees " + seen + ".\n"
	}
	for _, missed := range s.Misses {
		text += "  Cannot see " + missed + ".\n"
	}
	return text
}
