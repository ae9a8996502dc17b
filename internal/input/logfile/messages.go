package logfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/keyheat/keyheat/internal/base/otlp"
)

// readMessages numbers them as lines.
func (k *chunker) readMessages(c *chunk) {
	c.text, c.end = c.text[:0], k.err
	for c.end == nil && len(c.text) < k.size && len(c.pieces) < k.maxLines {
		var err error
		switch c.text, err = k.messages.Next(c.text); {
		case err == nil, errors.Is(err, otlp.ErrTooLarge), errors.Is(err, otlp.ErrMalformed):
			c.pieces = append(c.pieces, piece{len(c.text), k.line, err})
			k.line++
		case errors.Is(err, io.EOF):
			k.err = err
		case errors.Is(err, io.ErrUnexpectedEOF):
			k.err = fmt.Errorf("the file is protobuf, and is cut short in message %d", k.line)
		default:
			k.err = fmt.Errorf("cannot be read from message %d on: %w", k.line, err)
		}
		if c.end = k.err; k.live {
			return
		}
	}
}
