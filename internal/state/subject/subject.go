// Package subject names what can have a page of its own: a key, a group of requests or a partition.
package subject

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/state/status"
)

// The kinds of subject, besides the groups that a snapshot ranks.
const (
	OfKey       = "key"
	OfPartition = "partition"

	// Only incidents and spells name these.
	OfPrefix  = "prefix"
	OfVersion = "version"
	OfCommand = "command"
	OfSlot    = "slot"
)

// Kinds lists every kind of subject.
var Kinds = slices.Concat([]string{OfKey}, status.GroupKinds, []string{OfPrefix, OfVersion, OfCommand, OfSlot, OfPartition})

// A Subject belongs to one source. Its name is a stranger's text.
type Subject struct {
	Of   string `json:"of"`
	Name string `json:"name"` // as phrase.SpellKey gives it
	// KeyBase64 holds a key that is not UTF-8.
	KeyBase64 string `json:"key_base64,omitempty"`
}

// Key takes a key as snapshots and incidents hold it.
func Key(key, keyBase64 string) Subject { return Subject{OfKey, key, keyBase64} }

// Group takes any kind but a key.
func Group(of, name string) Subject { return Subject{Of: of, Name: name} }

// ID is the same on every replica, and short whatever the name is.
func (s Subject) ID() string {
	return fmt.Sprintf("%016x", xxh3.HashString(s.Of+"\x00"+s.Name+"\x00"+s.KeyBase64))
}

// Covers reports that the other is this subject or part of it, as a client's version or a family's key is.
// It takes a key that someone has copied from a page, with its stray bytes spelt out, for the key itself.
func (s Subject) Covers(other Subject) bool {
	switch {
	case s.Of == other.Of && s.Name == other.Name:
		return s.KeyBase64 == "" || s.KeyBase64 == other.KeyBase64
	case other.Of == status.OfClient && s.Of == status.OfClient:
		return strings.HasPrefix(other.Name, s.Name+" ")
	case other.Of == status.OfClient && s.Of == OfVersion:
		return other.Name == s.Name || strings.HasSuffix(other.Name, " "+s.Name)
	case other.Of == OfKey || other.Of == status.OfFamily:
		return s.Holds(status.Key{Key: other.Name})
	}
	return false
}

// Culprits lists what an incident blames, the chief one first.
func Culprits(in *alert.Incident) (all []Subject) {
	if in.Key != "" {
		return []Subject{Key(in.Key, in.KeyBase64)}
	}
	for _, c := range in.Culprits() {
		all = append(all, Group(c.Field, c.Name))
	}
	return all
}

// NamedBy lists an incident's culprits, then the groups that it names beside them, and its partition.
func NamedBy(in *alert.Incident) []Subject {
	all := Culprits(in)
	add := func(of, name string) {
		if s := Group(of, name); name != "" && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	for _, g := range status.GroupsNamedBy(*in) {
		add(g.Of, g.Name)
	}
	if in.Slot != nil {
		add(OfSlot, strconv.Itoa(*in.Slot))
	}
	add(OfPartition, in.Partition)
	add(OfPartition, in.Evidence.WorstPartition)
	return all
}

// MentionedBy adds to NamedBy the groups that an incident's evidence gives a share.
func MentionedBy(in *alert.Incident) []Subject {
	all := NamedBy(in)
	add := func(of string, share *alert.Share) {
		if share != nil && !slices.Contains(all, Group(of, share.Name)) {
			all = append(all, Group(of, share.Name))
		}
	}
	add(status.OfTenant, in.Evidence.Tenant)
	add(OfVersion, in.Evidence.Version)
	add(OfPrefix, in.Evidence.Prefix)
	return all
}

// InSpell lists the suspects of a spell of harm, what suffered alone in it, and its partition.
func InSpell(s *decision.Spell) (all []Subject) {
	add := func(of, name string) {
		if first, isPair := strings.CutSuffix(of, " and "+status.OfFamily); isPair {
			name, family, _ := strings.Cut(name, " on ")
			all = append(all, Group(first, name), Group(status.OfFamily, family))
		} else if of == OfVersion && strings.Contains(name, " ") { // a client's, as snapshots have it
			all = append(all, Group(status.OfClient, name))
		} else if name != "" && slices.Contains(Kinds, of) {
			all = append(all, Subject{Of: of, Name: name})
		}
	}
	for _, suspect := range s.Suspects {
		add(suspect.Field, suspect.Name.Name)
	}
	if s.Alone != nil {
		add(s.Alone.Field, s.Alone.Name)
	}
	add(s.Scope, s.Name)
	return all
}

// Listed returns the keys, groups and partitions that a snapshot has figures for, each once.
func Listed(s *status.Snapshot) (all []Subject) {
	for _, k := range slices.Concat(append(s.Keys[:], s.WorkKeys)...) {
		if key := Key(k.Key, k.KeyBase64); !slices.Contains(all, key) {
			all = append(all, key)
		}
	}
	for _, g := range s.Groups {
		all = append(all, Group(g.Of, g.Name))
	}
	for _, p := range s.Partitions {
		all = append(all, Group(OfPartition, p.Name))
	}
	return all
}

// OfPattern takes the pattern of a rule, a silence or a change for a family if it has a *, and else for a key.
func OfPattern(pattern string) Subject {
	if strings.Contains(pattern, "*") {
		return Group(status.OfFamily, pattern)
	}
	return Key(pattern, "")
}
