// Package feed reads the JSON that partition metrics and change events come
// in: one document a line, pretty-printed, run together or in an array. A
// broken document costs only itself.
package feed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/keyheat/keyheat/ingest"
)

// MaxDocumentBytes limits one JSON object, not the file or array that holds it.
const MaxDocumentBytes = 8 << 20

// A Decoder appends to items what one valid JSON object holds. It may return
// items along with an error, which wraps an ingest.Reason.
type Decoder[T any] func(object []byte, items []T) ([]T, error)

// Parse appends to items what every object in text holds. The error is that of
// the first bad object; the others are still decoded.
func Parse[T any](text []byte, items []T, decode Decoder[T]) ([]T, error) {
	var first error
	for doc := range (&splitter{buffer: text}).documents {
		if doc.err == nil {
			items, doc.err = decode(doc.text, items)
		}
		first = cmp.Or(first, doc.err)
	}
	return items, first
}

// Read yields the items of a file, in UTF-8 or with a byte-order mark, holding
// one document at a time. It counts bad documents in tally and goes on. The
// only error that it yields is the reader's, which ends the sequence.
func Read[T any](r io.Reader, tally *Tally, decode Decoder[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		s := &splitter{reader: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
		var items []T
		for doc := range s.documents {
			if items = items[:0]; doc.err == nil {
				items, doc.err = decode(doc.text, items)
			}
			tally.count(doc.line, len(items), doc.err)
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
		if s.err != nil {
			var none T
			yield(none, s.err)
		}
	}
}

// Unmarshal is json.Unmarshal with an error that wraps ingest.Malformed and
// never quotes the document.
func Unmarshal[T any](object []byte, into *T) error {
	err := json.Unmarshal(object, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("%w: %.60q has the wrong type", ingest.Malformed, mismatch.Field)
	} else if err != nil {
		return errNotObject
	}
	return nil
}
