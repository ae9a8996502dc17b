package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/correlate"
)

// CompareChanges puts the newest first, and gives 0 for two copies of one change.
func CompareChanges(x, y correlate.Change) int {
	return cmp.Or(y.At.Compare(x.At), strings.Compare(x.ID, y.ID), strings.Compare(x.Title, y.Title))
}

// MergeChanges returns each change once, the newest first. Of two copies, it keeps that of the earlier list.
func MergeChanges(lists ...[]correlate.Change) []correlate.Change {
	all := slices.Concat(lists...)
	slices.SortStableFunc(all, CompareChanges)
	return slices.CompactFunc(all, func(x, y correlate.Change) bool { return CompareChanges(x, y) == 0 })
}
