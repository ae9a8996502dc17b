package redis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/slots"
)

const (
	// Keys count towards a tag or prefix that has this share of a poll's requests, time or bytes.
	leastGroupShare = 0.05
	maxPrefixBytes  = 128
	maxPrefixDepth  = 6
	separators      = ":/#|"
)

// A group is some sampled keys under one hash tag or prefix, none of which is named.
type group struct {
	estimate
	example string
}

// groupsOf lists a key's hash tag, and then its prefixes from the longest.
func groupsOf(key string) (names []string) {
	for i := 1; i < min(len(key), maxPrefixBytes) && len(names) < maxPrefixDepth; i++ {
		if strings.IndexByte(separators, key[i]) >= 0 {
			names = append(names, key[:i+1])
		}
	}
	if tag := slots.Tag([]byte(key)); tag != nil && len(tag) <= maxPrefixBytes {
		names = append(names, string(tag))
	}
	slices.Reverse(names)
	return names
}

// gather puts each key in the narrowest of its groups that is notable, if any is.
func (s *sightings) gather(keys map[keyID]*estimate) map[keyID]*group {
	type total struct{ touches, requests, micros, bytes float64 }
	totals := map[keyID]total{}
	for id, e := range keys {
		for _, name := range groupsOf(id.name) {
			t := totals[keyID{id.db, name}]
			totals[keyID{id.db, name}] = total{t.touches + float64(e.touches), t.requests + e.requests.all(), t.micros + e.micros.total(), t.bytes + e.bytes}
		}
	}
	p, groups := s.poll, map[keyID]*group{}
	has := func(part, whole float64) bool { return whole > 0 && part >= leastGroupShare*whole }
	for _, id := range slices.SortedFunc(maps.Keys(keys), keyID.compare) {
		for _, name := range groupsOf(id.name) {
			t := totals[keyID{id.db, name}]
			if t.touches >= leastSampled && (has(t.requests, float64(p.Requests)) || has(t.micros, p.TimeMS*microsPerMS) || has(t.bytes, p.Bytes)) {
				g := entryIn(groups, keyID{id.db, name})
				g.add(keys[id])
				g.example = cmp.Or(g.example, id.name)
				break
			}
		}
	}
	return groups
}
