package replay

import (
	"cmp"
	"iter"
	"slices"
)

// ahead reads a feed's file some way in advance, and gives its items in time order.
type ahead[T any] struct {
	next   func() (T, error, bool)
	stop   func()
	timeOf func(T) int64
	weigh  func(T) int
	depth  int // as a weight
	items  []T
	weight int // of those items
	ended  bool
	err    error
}

func newAhead[T any](items iter.Seq2[T, error], depth int, timeOf func(T) int64, weigh func(T) int) *ahead[T] {
	a := &ahead[T]{timeOf: timeOf, weigh: weigh, depth: depth, ended: items == nil, stop: func() {}}
	if items != nil {
		a.next, a.stop = iter.Pull2(items)
	}
	return a
}

// before takes the items from before a time.
func (a *ahead[T]) before(unixNano int64) iter.Seq[T] {
	return func(yield func(T) bool) {
		for a.fill(); len(a.items) > 0 && a.timeOf(a.items[0]) < unixNano; a.fill() {
			item := a.items[0]
			if a.items, a.weight = a.items[1:], a.weight-a.weigh(item); !yield(item) {
				return
			}
		}
	}
}

func (a *ahead[T]) fill() {
	if a.ended || a.weight >= a.depth {
		return
	}
	for !a.ended && a.weight < 2*a.depth {
		item, err, more := a.next()
		if a.ended, a.err = !more || err != nil, err; !a.ended {
			a.items, a.weight = append(a.items, item), a.weight+a.weigh(item)
		}
	}
	slices.SortStableFunc(a.items, func(x, y T) int { return cmp.Compare(a.timeOf(x), a.timeOf(y)) })
}
