package redis

import (
	"cmp"
	"maps"
	"slices"
)

const (
	maxNamesTallied = 32
	// A caller is named if it is behind this much of a key's work.
	chiefCallersShare = 0.8
)

// origins say which commands and callers are behind some work.
type origins struct{ commands, callers tally }

// A tally weighs names. Those past its limit count as "".
type tally map[string]float64

func (t *tally) add(name string, weight float64) {
	if *t == nil {
		*t = tally{}
	}
	if _, known := (*t)[name]; !known && len(*t) >= maxNamesTallied {
		name = ""
	}
	(*t)[name] += weight
}

// chief is the heaviest name, or "" if that has less than a share of the whole.
func (t tally) chief(share float64) string {
	var all float64
	for _, weight := range t {
		all += weight
	}
	if all == 0 {
		return ""
	}
	name := slices.MaxFunc(slices.Sorted(maps.Keys(t)), func(a, b string) int { return cmp.Compare(t[a], t[b]) })
	if t[name] < share*all {
		return ""
	}
	return name
}

// add takes no caller for a script's own calls, which are its caller's.
func (o *origins) add(command, caller string, weight float64) {
	o.commands.add(command, weight)
	if caller != "" {
		o.callers.add(caller, weight)
	}
}

func (o *origins) merge(other origins) {
	for name, weight := range other.commands {
		o.commands.add(name, weight)
	}
	for name, weight := range other.callers {
		o.callers.add(name, weight)
	}
}
