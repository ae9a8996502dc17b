// Package reject counts what the readers of files drop, and remembers where.
package reject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/otlp"
)

const placesKept = 3

// A Tally has a count for each reason, in the order first seen.
type Tally []Count

// A Count is the records that were dropped for one reason.
type Count struct {
	Reason  ingest.Reason
	Records int64
	First   []Place
	Cause   error // of the first
}

// A Place is a line of a file.
type Place struct {
	File int
	Line int64
}

// ReasonOf returns the reason that an error of a parser or a splitter stands for.
func ReasonOf(err error) ingest.Reason {
	if why, ok := errors.AsType[ingest.Reason](err); ok {
		return why
	}
	if errors.Is(err, jsontext.ErrTooLong) || errors.Is(err, jsontext.ErrTooDeep) || errors.Is(err, otlp.ErrTooLarge) {
		return ingest.Oversized
	}
	return ingest.Malformed
}

// Add counts one record.
func (t *Tally) Add(cause error, at Place) {
	why := ReasonOf(cause)
	i := slices.IndexFunc(*t, func(c Count) bool { return c.Reason == why })
	if i < 0 {
		i, *t = len(*t), append(*t, Count{Reason: why, Cause: cause})
	}
	c := &(*t)[i]
	c.Records++
	if len(c.First) < placesKept && !slices.Contains(c.First, at) {
		c.First = append(c.First, at)
		slices.SortFunc(c.First, func(a, b Place) int { return cmp.Or(a.File-b.File, cmp.Compare(a.Line, b.Line)) })
	}
}

// Total sums the counts.
func (t Tally) Total() (records int64) {
	for _, c := range t {
		records += c.Records
	}
	return records
}

// Clone returns a copy that later counts leave alone.
func (t Tally) Clone() Tally {
	t = slices.Clone(t)
	for i := range t {
		t[i].First = slices.Clone(t[i].First)
	}
	return t
}

// Places gives a list such as "line 2, line 7, line 9, ...". It names the files if there are several.
func (c Count) Places(files []string) string {
	var places []string
	for i, place := range c.First {
		word := fmt.Sprintf("line %d", place.Line)
		if len(files) > 1 && (i == 0 || place.File != c.First[i-1].File) {
			word = files[place.File] + " " + word
		}
		places = append(places, word)
	}
	if c.Records > int64(len(places)) {
		places = append(places, "...")
	}
	return strings.Join(places, ", ")
}

// String gives a line such as "4 rejected: bad_time: ... (line 2, line 7, line 9, ...)".
func (c Count) String() string {
	return fmt.Sprintf("%d rejected: %v (%s)", c.Records, c.Cause, c.Places(nil))
}
