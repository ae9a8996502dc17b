package reading

import (
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

const (
	// A collector does not give each detail in every poll, and a note comes before its window is judged.
	notesKeptFor = 3 * flush.BlindSpotsEvery
	// Past these, the oldest details go, and new nodes and blind spots are left out.
	maxDetails, maxNotedNodes = 64, 1000
)

// Notes hold what a source's collector has lately said.
type Notes struct {
	Nodes      map[string]nodeNote `json:"nodes,omitempty"`
	BlindSpots map[string]int64    `json:"blind_spots,omitempty"` // with when each was last given
	Details    []heldDetail        `json:"details,omitempty"`     // the newest first
}

type nodeNote struct {
	At      int64          `json:"at"`
	Problem string         `json:"problem,omitempty"`
	Lost    alert.LostKeys `json:"lost,omitzero"`
}

type heldDetail struct {
	flush.Detail
	Node string `json:"node"`
	At   int64  `json:"at"`
}

// Take adds some notes, and forgets those that are old by now.
func (n *Notes) Take(notes []flush.Note, now int64) {
	old := func(at int64) bool { return time.Duration(now-at) > notesKeptFor }
	maps.DeleteFunc(n.Nodes, func(_ string, note nodeNote) bool { return old(note.At) })
	maps.DeleteFunc(n.BlindSpots, func(_ string, at int64) bool { return old(at) })
	n.Details = slices.DeleteFunc(n.Details, func(d heldDetail) bool { return old(d.At) })
	for _, note := range notes {
		n.take(&note)
	}
}

func (n *Notes) take(note *flush.Note) {
	if n.Nodes == nil {
		n.Nodes = map[string]nodeNote{}
	}
	if n.BlindSpots == nil {
		n.BlindSpots = map[string]int64{}
	}
	node, _ := phrase.SpellKey(note.Node)
	if _, known := n.Nodes[node]; known || len(n.Nodes) < maxNotedNodes {
		n.Nodes[node] = nodeNote{note.At, note.Problem, note.Lost}
	}
	for _, spot := range note.BlindSpots {
		if _, known := n.BlindSpots[spot]; known || len(n.BlindSpots) < flush.MaxBlindSpots {
			n.BlindSpots[spot] = note.At
		}
	}
	for _, detail := range slices.Backward(note.Details) {
		n.Details = slices.DeleteFunc(n.Details, func(d heldDetail) bool { return d.Node == node && slices.Equal(d.Name, detail.Name) })
		n.Details = slices.Insert(n.Details[:min(len(n.Details), maxDetails-1)], 0, heldDetail{detail, node, note.At})
	}
}

// Detail returns the latest of a key or a prefix, on a node or on any.
func (n *Notes) Detail(node, name string) flush.Detail {
	for _, d := range n.Details {
		if string(d.Name) == name && (node == "" || d.Node == node) {
			return d.Detail
		}
	}
	return flush.Detail{}
}

// Problem says why a node could not be read, when it last could not.
func (n *Notes) Problem(node string) string { return n.Nodes[node].Problem }

// Lost sums the keys that the nodes have lately lost.
func (n *Notes) Lost() (all alert.LostKeys) {
	for _, note := range n.Nodes {
		all.Evicted, all.Expired, all.Deleted = all.Evicted+note.Lost.Evicted, all.Expired+note.Lost.Expired, all.Deleted+note.Lost.Deleted
	}
	return all
}

// AllLost counts keys however they were lost.
func AllLost(lost alert.LostKeys) uint64 { return lost.Evicted + lost.Expired + lost.Deleted }
