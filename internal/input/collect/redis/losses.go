package redis

import (
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
)

const (
	// lossesKeptFor is the span of alert.LostKeys. With one loss a poll, it also limits how many are kept.
	lossesKeptFor = 2 * time.Minute
	// paceSeconds is how long a new pace of loss takes to become the usual one.
	paceSeconds = 3600
)

// losses are the keys that a node has lately lost. Nearly every cache loses some all the time, which explains no rise in misses, so those are left out.
type losses struct {
	at   time.Time // of its last answer
	keys float64   // that it held then, even if it has restarted since

	evictions, expiries, deletions pace
	recent                         []loss
}

type loss struct {
	at time.Time
	alert.LostKeys
}

// A pace is how many keys a second a node usually loses in one way.
type pace float64

// outrunBy learns from a poll's loss. It returns that loss if it is clearly more than usual, and else 0.
func (p *pace) outrunBy(keys, seconds float64) uint64 {
	const factor, standardErrors = 1.5, 3
	due := float64(*p) * seconds
	*p += pace((keys - due) / max(seconds, paceSeconds))
	if keys < factor*due+standardErrors*math.Sqrt(due) {
		return 0
	}
	return uint64(keys)
}

// note takes any further fall in the number of keys to be deletions, which no total counts.
func (l *losses) note(now totals, evicted, expired float64) {
	if l.at.IsZero() { // the totals give a pace at once, so that a restart of keyheat forgets nothing
		seconds := max(now.uptime, paceSeconds)
		l.at, l.evictions, l.expiries = now.at, pace(now.evicted/seconds), pace(now.expired/seconds)
	}
	seconds, deleted := max(now.at.Sub(l.at).Seconds(), 0), max(l.keys-now.keys-evicted-expired, 0)
	lost := alert.LostKeys{
		Evicted: l.evictions.outrunBy(evicted, seconds), Expired: l.expiries.outrunBy(expired, seconds), Deleted: l.deletions.outrunBy(deleted, seconds),
	}
	l.at, l.keys = now.at, now.keys
	l.recent = append(slices.DeleteFunc(l.recent, func(old loss) bool { return now.at.Sub(old.at) > lossesKeptFor }), loss{now.at, lost})
}

func (l *losses) sum() (all alert.LostKeys) {
	for _, one := range l.recent {
		all.Evicted, all.Expired, all.Deleted = all.Evicted+one.Evicted, all.Expired+one.Expired, all.Deleted+one.Deleted
	}
	return all
}
