package redis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const maxKeysSeen = 10_000 // in one poll; the others are part of the rest

// sightings gather what each means shows of one poll, so that a command which two of them show counts once.
type sightings struct {
	poll      *collect.Poll
	clustered bool
	commands  commandStats

	keys         map[string]*sighting // by the means that do not give a key's database
	counted      map[keyID]float64    // requests, by Valkey's HOTKEYS
	unnamed      map[string]*sighting // logged commands with no key, by their name
	slots        map[int]work         // those that hold several keys
	loggedMicros map[string]float64   // by command
	sample       *sample              // or nil

	keysTracked, slotsKnown bool
}

type sighting struct {
	tracked    work // by HOTKEYS, or by its slot
	logged     work
	evenMicros float64 // of the logged commands, as HOTKEYS shares them out
	entries    [len(logKinds)]requests
	origins    origins // of the logged commands
}

// part is for a name that is in use in several databases.
func (s sighting) part(share float64) sighting {
	s.tracked, s.logged = work{share * s.tracked.micros, share * s.tracked.bytes}, work{share * s.logged.micros, share * s.logged.bytes}
	s.evenMicros *= share
	for kind, r := range s.entries {
		s.entries[kind] = requests{share * r.reads, share * r.writes}
	}
	return s
}

type requests struct{ reads, writes float64 }

func (r *requests) add(write bool, count float64) {
	if write {
		r.writes += count
	} else {
		r.reads += count
	}
}

func (r requests) all() float64 { return r.reads + r.writes }

func newSightings(p *collect.Poll, clustered bool) *sightings {
	return &sightings{
		poll: p, clustered: clustered, keys: map[string]*sighting{}, counted: map[keyID]float64{}, unnamed: map[string]*sighting{},
		slots: map[int]work{}, loggedMicros: map[string]float64{},
	}
}

// span is 0 for a poll that only begins the count.
func (s *sightings) span() time.Duration {
	if s.poll.From.IsZero() {
		return 0
	}
	return s.poll.Until.Sub(s.poll.From)
}

// A load is a node's totals in a second.
type load struct{ requests, timeMS float64 }

func (s *sightings) load() load {
	seconds := s.span().Seconds()
	return load{float64(s.poll.Requests) / seconds, s.poll.TimeMS / seconds}
}

func (l load) within(factor float64, other load) bool {
	near := func(a, b float64) bool { return max(a, b) <= factor*min(a, b) }
	return near(l.requests, other.requests) && near(l.timeMS, other.timeMS)
}

func (s *sightings) of(key string) *sighting { return entryIn(s.keys, key) }

func entryIn[K comparable, V any](all map[K]*V, name K) *V {
	if all[name] != nil {
		return all[name]
	}
	fresh := new(V)
	if len(all) < maxKeysSeen {
		all[name] = fresh
	}
	return fresh
}

func (s *sightings) track(micros, bytes map[string]float64, scale float64) {
	s.keysTracked = true
	for key, amount := range micros {
		s.of(key).tracked.micros = amount * scale
	}
	for key, amount := range bytes {
		s.of(key).tracked.bytes = amount * scale
	}
}

// leadingTracked lists the keys that have a hundredth of the time or the bytes, the costliest first.
func (s *sightings) leadingTracked() []string {
	const least = 0.01
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.keys)), func(name string) bool {
		done := s.keys[name].tracked
		return done.micros <= least*s.poll.TimeMS*microsPerMS && done.bytes <= least*s.poll.Bytes
	})
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(s.keys[b].tracked.micros, s.keys[a].tracked.micros) })
	return names
}

// log shares an entry evenly among the keys that are to blame for it.
func (s *sightings) log(entry logEntry, blamed []string) {
	amount := entry.weight * entry.amount
	if entry.kind == slowLog {
		s.loggedMicros[entry.command] += amount
	}
	for _, key := range entry.keys {
		if entry.kind == slowLog && key != "" {
			s.of(key).evenMicros += amount / float64(len(entry.keys))
		}
	}
	if len(blamed) == 0 {
		blamed = []string{""}
	}
	for _, key := range blamed {
		one := entryIn(s.unnamed, entry.command)
		if key != "" {
			one = s.of(key)
		}
		one.origins.add(entry.command, entry.caller, amount)
		one.entries[entry.kind].add(entry.written == len(entry.keys) && entry.written > 0, entry.weight)
		if entry.kind == slowLog {
			one.logged.micros += amount / float64(len(blamed))
		} else {
			one.logged.bytes += amount / float64(len(blamed))
		}
	}
}

// unlogged is what each command took outside the slow log.
func (s *sightings) unlogged() commandStats {
	left := commandStats{}
	for name, stat := range s.commands {
		left[name] = commandStat{stat.calls, max(stat.micros-s.loggedMicros[name], 0)}
	}
	return left
}
