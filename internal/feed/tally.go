package feed

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/ingest"
)

const linesKept = 3

// A Tally says what became of a file's documents. The zero value is ready.
type Tally struct {
	Items    int         // samples or changes yielded
	Ignored  int         // sound documents that held none
	Rejected []Rejection // one for each reason, in the order first seen
}

// A Rejection counts the documents that were dropped, wholly or in part, for one reason.
type Rejection struct {
	Reason     ingest.Reason
	Count      int
	FirstLines []int
	FirstError error
}

// String gives a line such as "4 rejected: bad_time: ... (lines 2, 7, 9, ...)".
func (r Rejection) String() string {
	var lines []string
	for _, line := range r.FirstLines {
		lines = append(lines, strconv.Itoa(line))
	}
	if r.Count > len(lines) {
		lines = append(lines, "...")
	}
	noun := "lines"
	if r.Count == 1 {
		noun = "line"
	}
	return fmt.Sprintf("%d rejected: %v (%s %s)", r.Count, r.FirstError, noun, strings.Join(lines, ", "))
}

func (t *Tally) count(line, items int, err error) {
	t.Items += items
	if err == nil {
		if items == 0 {
			t.Ignored++
		}
		return
	}
	reason := ingest.Malformed
	errors.As(err, &reason)
	i := slices.IndexFunc(t.Rejected, func(r Rejection) bool { return r.Reason == reason })
	if i < 0 {
		i, t.Rejected = len(t.Rejected), append(t.Rejected, Rejection{Reason: reason, FirstError: err})
	}
	r := &t.Rejected[i]
	if r.Count++; len(r.FirstLines) < linesKept {
		r.FirstLines = append(r.FirstLines, line)
	}
}
