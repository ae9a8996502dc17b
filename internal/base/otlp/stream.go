package otlp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/keyheat/keyheat/internal/base/linesize"
)

const (
	frameHeaderBytes = 4
	zstdMagic        = "\x28\xb5\x2f\xfd"
)

// A Stream reads the messages of a file that is not JSON lines. They are run together, perhaps with a
// line feed after each, or framed by the Collector's file exporter, which may also have compressed each.
type Stream struct {
	in     *bufio.Reader
	framed bool
}

// NewStream returns nil unless what is buffered begins such a file. It consumes nothing.
func NewStream(in *bufio.Reader) *Stream {
	head, _ := in.Peek(in.Buffered())
	if beginsProtobuf(head) {
		return &Stream{in: in}
	}
	if len(head) < frameHeaderBytes || head[0] > 3 || binary.BigEndian.Uint32(head) == 0 {
		return nil
	}
	if body := head[frameHeaderBytes:]; beginsProtobuf(body) || BeginsJSON(body) || bytes.HasPrefix(body, []byte(zstdMagic)) {
		return &Stream{in: in, framed: true}
	}
	return nil
}

// beginsProtobuf needs a second field's tag, which no text has, to tell a message from a blank line.
func beginsProtobuf(head []byte) bool {
	const secondField, thirdField = 0x12, 0x1a
	if len(head) == 0 || head[0] != firstByte || bytes.IndexByte(head, secondField) < 0 {
		return false
	}
	_, n := binary.Uvarint(head[1:])
	return n > 0 && 1+n < len(head) && slices.Contains([]byte{firstByte, secondField, thirdField}, head[1+n])
}

// Next appends a message. After ErrTooLarge or ErrMalformed, which append none, the stream goes on.
// Any other error ends it: io.EOF after a whole message, and io.ErrUnexpectedEOF within one.
func (s *Stream) Next(messages []byte) ([]byte, error) {
	if !s.framed {
		return s.nextResource(messages)
	}
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(s.in, header[:]); err != nil {
		return messages, err
	}
	start := len(messages)
	messages, err := s.take(messages, uint64(binary.BigEndian.Uint32(header[:])))
	if err != nil || !bytes.HasPrefix(messages[start:], []byte(zstdMagic)) {
		return messages, err
	}
	message, err := unzstd().DecodeAll(messages[start:], nil)
	switch messages = messages[:start]; {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
		return messages, ErrTooLarge
	case err != nil:
		return messages, ErrMalformed
	}
	return append(messages, message...), nil
}

var unzstd = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(linesize.MaxBatch), zstd.WithDecoderConcurrency(1)) // only a bad option fails
	return decoder
})

// nextResource takes each resource for a message, since nothing else shows where one of those ends.
func (s *Stream) nextResource(messages []byte) ([]byte, error) {
	switch tag, err := s.in.ReadByte(); {
	case err != nil:
		return messages, err
	case tag != firstByte:
		return messages, ErrNotOTLP
	}
	// A line feed between messages reads as a length of 10, which is too short for a request.
	size, err := binary.ReadUvarint(s.in)
	for err == nil && size == firstByte {
		size, err = binary.ReadUvarint(s.in)
	}
	if err != nil {
		return messages, err
	}
	longer, err := s.take(binary.AppendUvarint(append(messages, firstByte), size), size)
	if err != nil {
		return messages, err
	}
	return longer, nil
}

func (s *Stream) take(messages []byte, size uint64) ([]byte, error) {
	var err error
	start := len(messages)
	if size > linesize.MaxBatch {
		if _, err = io.CopyN(io.Discard, s.in, int64(min(size, 1<<62))); err == nil {
			err = ErrTooLarge
		}
	} else {
		messages = slices.Grow(messages, int(size))[:start+int(size)]
		_, err = io.ReadFull(s.in, messages[start:])
	}
	switch {
	case errors.Is(err, io.EOF):
		return messages[:start], io.ErrUnexpectedEOF
	case err != nil:
		return messages[:start], err
	}
	return messages, nil
}
