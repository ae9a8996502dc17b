// Package feed reads the JSON that partition metrics and change events come
// in: one document a line, pretty-printed, run together or in an array. A message
// of OTLP's protobuf is a document too. A broken document costs only itself.
package feed

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/content"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/input/reject"
)

// maxDocumentBytes limits one JSON object, not the file or array that holds it.
const maxDocumentBytes = 8 << 20

func limit([]byte) int { return maxDocumentBytes }

// Counts say what became of a file's documents.
type Counts struct {
	Items    int // samples or changes yielded
	Ignored  int // sound documents that held none
	Rejected reject.Tally
}

// A Decoder appends to items what one valid JSON object, or message of OTLP, holds. It may return
// items along with an error, which wraps an ingest.Reason.
type Decoder[T any] func(object []byte, items []T) ([]T, error)

// Parse appends to items what every object in text holds. The error is that of
// the first bad object; the others are still decoded.
func Parse[T any](text []byte, items []T, decode Decoder[T]) ([]T, error) {
	if otlp.IsProtobuf(text) {
		return decode(text, items)
	}
	if kind := content.Kind(text); kind != "" {
		return items, fmt.Errorf("%w: %w", ingest.Malformed, notJSON(kind))
	}
	var first error
	for doc := range jsontext.Split(text, limit).All {
		var err error
		items, err = decodeDocument(doc, items, decode)
		first = cmp.Or(first, err)
	}
	return items, first
}

// Read yields the items of a file, in UTF-8 or with a byte-order mark, holding
// one document at a time. It counts bad documents and goes on. The
// only error that it yields is the reader's, or the refusal of a binary file. That ends the sequence.
func Read[T any](r io.Reader, counts *Counts, decode Decoder[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var items []T
		err := Split(r, func(doc jsontext.Document) bool {
			var err error
			items, err = decodeDocument(doc, items[:0], decode)
			counts.add(doc.Line, len(items), err)
			return !slices.ContainsFunc(items, func(item T) bool { return !yield(item, nil) })
		})
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}

// Split hands on each document of a file or a live stream as it comes, while each asks for more.
func Split(r io.Reader, each func(jsontext.Document) (more bool)) error {
	in := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	_, _ = in.Peek(1) // a transform.Reader repeats its error
	if messages := otlp.NewStream(in); messages != nil {
		return splitOTLP(messages, each)
	}
	if head, _ := in.Peek(in.Buffered()); content.Kind(head) != "" {
		return notJSON(content.Kind(head))
	}
	documents := jsontext.SplitStream(in, limit)
	for doc := range documents.All {
		if !each(doc) {
			return nil
		}
	}
	return documents.Err()
}

// splitOTLP gives each message's number as its line.
func splitOTLP(messages *otlp.Stream, each func(jsontext.Document) bool) error {
	var doc jsontext.Document
	for {
		doc.Text, doc.Err = messages.Next(doc.Text[:0])
		switch doc.Line++; {
		case errors.Is(doc.Err, io.EOF):
			return nil
		case doc.Err != nil && !errors.Is(doc.Err, otlp.ErrTooLarge) && !errors.Is(doc.Err, otlp.ErrMalformed):
			return doc.Err
		case !each(doc):
			return nil
		}
	}
}

func notJSON(kind string) error { return fmt.Errorf("it is %s, and not JSON", kind) }

func decodeDocument[T any](doc jsontext.Document, items []T, decode Decoder[T]) ([]T, error) {
	switch {
	case errors.Is(doc.Err, jsontext.ErrTooLong):
		return items, fmt.Errorf("%w: the JSON object is over %d MiB", ingest.Oversized, maxDocumentBytes>>20)
	case doc.Err != nil:
		return items, fmt.Errorf("%w: %w", reject.ReasonOf(doc.Err), doc.Err)
	case !otlp.IsProtobuf(doc.Text) && !json.Valid(doc.Text):
		return items, fmt.Errorf("%w: %w", ingest.Malformed, json.Unmarshal(doc.Text, &struct{}{})) // it quotes one character at most
	}
	return decode(doc.Text, items)
}

func (c *Counts) add(line int64, items int, err error) {
	c.Items += items
	switch {
	case err != nil:
		c.Rejected.Add(err, reject.Place{Line: line})
	case items == 0:
		c.Ignored++
	}
}

// Unmarshal is json.Unmarshal with an error that wraps ingest.Malformed and
// never quotes the document.
func Unmarshal[T any](object []byte, into *T) error {
	err := json.Unmarshal(object, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("%w: %.60q has the wrong type", ingest.Malformed, mismatch.Field)
	} else if err != nil {
		return fmt.Errorf("%w: %w", ingest.Malformed, jsontext.ErrNotObject)
	}
	return nil
}
