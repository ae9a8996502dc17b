package redis

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
)

// lossesKeptFor is the span of alert.LostKeys. With one loss a poll, it also limits how many are kept.
const lossesKeptFor = 2 * time.Minute

// losses are the keys that a node has lately lost.
type losses struct {
	keys   float64 // that it held at its last answer, even if it has restarted since
	recent []loss
}

type loss struct {
	at time.Time
	alert.LostKeys
}

// note takes any further fall in the number of keys to be deletions, which no total counts.
func (l *losses) note(at time.Time, keys, evicted, expired float64) {
	lost := alert.LostKeys{Evicted: uint64(evicted), Expired: uint64(expired), Deleted: uint64(max(l.keys-keys-evicted-expired, 0))}
	l.keys = keys
	l.recent = append(slices.DeleteFunc(l.recent, func(old loss) bool { return at.Sub(old.at) > lossesKeptFor }), loss{at, lost})
}

func (l *losses) sum() (all alert.LostKeys) {
	for _, one := range l.recent {
		all.Evicted, all.Expired, all.Deleted = all.Evicted+one.Evicted, all.Expired+one.Expired, all.Deleted+one.Deleted
	}
	return all
}
