package replay

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"
)

// ErrTimelineFull says that a timeline has reached its limit.
var ErrTimelineFull = errors.New("there are too many updates to put in order: replay a shorter time, or one --source")

// Last is later than any record.
var Last = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// A Timeline takes the output of one source after another, and gives it back merged by time.
// It keeps the items as compressed JSON, since each update of an incident repeats most of the last.
type Timeline[T any] struct {
	maxBytes int
	packed   bytes.Buffer
	packer   *flate.Writer
	starts   []int // of each source in packed
}

type timed[T any] struct {
	At   time.Time
	Item T
}

// NewTimeline returns one that holds about that many bytes.
func NewTimeline[T any](maxBytes int) *Timeline[T] { return &Timeline[T]{maxBytes: maxBytes} }

// NextSource must come before each source's items.
func (t *Timeline[T]) NextSource() {
	t.endSource()
	t.starts = append(t.starts, t.packed.Len())
	t.packer, _ = flate.NewWriter(&t.packed, flate.DefaultCompression) // only a bad level fails
}

func (t *Timeline[T]) endSource() {
	if t.packer != nil {
		_ = t.packer.Close() // a buffer takes every write
		t.packer = nil
	}
}

// Add takes the present source's next item.
func (t *Timeline[T]) Add(at time.Time, item T) error {
	if t.packed.Len() >= t.maxBytes {
		return ErrTimelineFull
	}
	return json.NewEncoder(t.packer).Encode(timed[T]{at, item})
}

// Each gives every item, the earliest first. A source's items keep their order whatever their times, and a tie goes to the earlier source.
func (t *Timeline[T]) Each(give func(T) error) error {
	t.endSource()
	var cursors []*cursor[T]
	for _, start := range t.starts {
		c := &cursor[T]{rest: json.NewDecoder(flate.NewReader(bytes.NewReader(t.packed.Bytes()[start:])))}
		if err := c.advance(); err != nil {
			return err
		}
		cursors = append(cursors, c)
	}
	for {
		cursors = slices.DeleteFunc(cursors, func(c *cursor[T]) bool { return c.head == nil })
		if len(cursors) == 0 {
			return nil
		}
		earliest := slices.MinFunc(cursors, func(a, b *cursor[T]) int { return a.head.At.Compare(b.head.At) })
		if err := errors.Join(give(earliest.head.Item), earliest.advance()); err != nil {
			return err
		}
	}
}

// A cursor reads one source's items. Its head is nil after the last.
type cursor[T any] struct {
	head *timed[T]
	rest *json.Decoder
}

func (c *cursor[T]) advance() error {
	c.head = nil
	if err := c.rest.Decode(&c.head); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
