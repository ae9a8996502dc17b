package glob

import (
	"math/bits"
	"slices"
	"strings"
)

// gramLengths are the lengths of text by which a pattern can be filed.
var gramLengths = [...]int{8, 4, 2, 1}

// An Index finds the patterns that match a key, in time that grows with the key and hardly with their number.
//
// Each pattern is filed under one gram: a few bytes of its text, which every key that it matches must contain.
// A key is tried only against the patterns of its own grams. An Index is safe for concurrent use.
type Index struct {
	patterns []string
	lengths  []int   // of the grams in use
	first    []int32 // for each bucket of grams, one more than the number of a pattern, or 0
	next     []int32 // likewise, for each pattern, another of its bucket
	shift    int
	textless []int32 // these match every key, or only the empty one
}

// NewIndex numbers the patterns in their order.
func NewIndex(patterns []string) *Index {
	const bucketsPerPattern = 16 // so that most of a key's grams find none
	bucketBits := bits.Len(uint(bucketsPerPattern * max(len(patterns), 1)))
	x := &Index{patterns: patterns, first: make([]int32, 1<<bucketBits), next: make([]int32, len(patterns)), shift: 64 - bucketBits}
	uses := make([]int, len(x.first))
	for _, pattern := range patterns {
		x.eachGram(pattern, func(bucket uint32, _ int) { uses[bucket]++ })
	}
	for i, pattern := range patterns {
		bucket, length := x.rarestGram(pattern, uses)
		if length == 0 {
			x.textless = append(x.textless, int32(i))
			continue
		}
		x.first[bucket], x.next[i] = int32(i+1), x.first[bucket]
		if !slices.Contains(x.lengths, length) {
			x.lengths = append(x.lengths, length)
		}
	}
	return x
}

// rarestGram finds the text in which a pattern differs from the rest. A short gram must be much rarer, since more keys contain it.
func (x *Index) rarestGram(pattern string, uses []int) (rarest uint32, itsLength int) {
	x.eachGram(pattern, func(bucket uint32, length int) {
		if itsLength == 0 || uses[bucket]*itsLength*itsLength < uses[rarest]*length*length {
			rarest, itsLength = bucket, length
		}
	})
	return rarest, itsLength
}

func (x *Index) eachGram(pattern string, visit func(bucket uint32, length int)) {
	for literal := range strings.SplitSeq(pattern, "*") {
		var recent uint64
		for i := range len(literal) {
			recent = recent<<8 | uint64(literal[i])
			for _, length := range gramLengths {
				if length <= i+1 {
					visit(x.bucketOf(recent, length), length)
				}
			}
		}
	}
}

// bucketOf takes the gram from the last bytes that were shifted in.
func (x *Index) bucketOf(recent uint64, length int) uint32 {
	gram := recent << (uint(64-8*length) & 63)
	return uint32((gram ^ gram>>32) * 0x9e3779b97f4a7c15 >> (x.shift & 63))
}

// AppendMatches appends the numbers of the patterns that match a key, in rising order.
func (x *Index) AppendMatches(numbers []int32, key string) []int32 {
	var room [64]int32
	heads := room[:0]
	for _, length := range x.lengths {
		var recent uint64
		for i := range len(key) {
			recent = recent<<8 | uint64(key[i])
			if head := x.first[x.bucketOf(recent, length)]; head != 0 && i+1 >= length {
				heads = append(heads, head)
			}
		}
	}
	slices.Sort(heads)
	start := len(numbers)
	for _, head := range slices.Compact(heads) { // a key may repeat a gram thousands of times
		for ; head != 0; head = x.next[head-1] {
			if Match(x.patterns[head-1], key) {
				numbers = append(numbers, head-1)
			}
		}
	}
	for _, number := range x.textless {
		if Match(x.patterns[number], key) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers[start:])
	return numbers
}
