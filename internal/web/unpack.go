package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/policy/place"
)

const (
	// Records that wait longer than this for their turn would soon be late.
	queueTimeout = 2 * time.Second
	// A queue unpacks no further post while more than this waits for Kafka.
	maxUnstoredBytes = 8 << 20
	// The shortest records are about three times as long in a message. Redaction and a partition's name add to that.
	maxGrowth = batch.MaxPostBytes / maxRecordsBytes
)

var errUnreadable = errors.New("the body cannot be read, and none of it is kept")

// A bodyReader adds what an unzipped body holds to a writer.
type bodyReader func(w *batch.Writer, body []byte) (batch.Intake, error)

// An unpacker bounds the memory of posted records, which a few kilobytes of gzip can make tens of megabytes.
// It unpacks one small post and one large at a time, so that the small never queue behind the large.
type unpacker struct{ small, large *queue }

func newUnpacker() *unpacker { return &unpacker{newQueue(smallBodyBytes), newQueue(maxRecordsBytes)} }

// unpack finds that a post is large by trying it as a small one, since gzip's own word on its size can be wrong.
func (u *unpacker) unpack(r *http.Request, placer place.Placer, read bodyReader) (unpacked, error) {
	ctx, cancel := context.WithTimeout(r.Context(), queueTimeout)
	defer cancel()
	post, err := u.small.unpack(ctx, r, placer, read)
	if errors.Is(err, batch.ErrTooLarge) {
		return u.large.unpack(ctx, r, placer, read)
	}
	return post, err
}

// An unpacked post holds room in its queue until release is called.
type unpacked struct {
	batch.Intake
	messages [][]byte
	release  func()
}

// A queue takes the posts that unzip to at most textBytes, and whose messages come to at most messageBytes.
type queue struct {
	textBytes, messageBytes int64
	turn                    *semaphore.Weighted
	room                    *semaphore.Weighted // in bytes, for messages from their making until they are safe
}

func newQueue(textBytes int64) *queue {
	messageBytes := maxGrowth * textBytes
	return &queue{textBytes, messageBytes, semaphore.NewWeighted(1), semaphore.NewWeighted(messageBytes + maxUnstoredBytes)}
}

// unpack takes room for the most that a post can become, and gives back what this one did not need.
func (q *queue) unpack(ctx context.Context, r *http.Request, placer place.Placer, read bodyReader) (unpacked, error) {
	if q.turn.Acquire(ctx, 1) != nil {
		return unpacked{}, batch.ErrBusy
	}
	defer q.turn.Release(1)
	if q.room.Acquire(ctx, q.messageBytes) != nil {
		return unpacked{}, batch.ErrBusy
	}
	var needed int64
	defer func() { q.room.Release(q.messageBytes - needed) }()
	post, err := q.parse(r, placer, read)
	needed = batch.Size(post.messages)
	post.release = func() { q.room.Release(needed) }
	return post, err
}

func (q *queue) parse(r *http.Request, placer place.Placer, read bodyReader) (unpacked, error) {
	text, err := unzip(r, q.textBytes+1)
	if err != nil {
		return unpacked{}, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	if int64(len(text)) > q.textBytes || q.textBytes < maxRecordsBytes && holdsOTLP(text) {
		return unpacked{}, batch.ErrTooLarge
	}
	writer := batch.NewWriter(placer)
	writer.MaxBytes = q.messageBytes
	intake, err := read(writer, text)
	if err != nil {
		return unpacked{}, err
	}
	messages := writer.Messages()
	if batch.Size(messages) > q.messageBytes {
		return unpacked{}, batch.ErrTooLarge
	}
	return unpacked{Intake: intake, messages: messages}, nil
}

var otlpEnvelope = regexp.MustCompile(`"resource(Logs|Spans|Metrics)"`)

// holdsOTLP reports a body that can take 32 MiB to parse, however short it is: each of its records has a copy of what they share.
func holdsOTLP(body []byte) bool {
	return otlp.IsProtobuf(body) || otlpEnvelope.Match(body)
}

// unzip returns the first bytes of the text in a body that limitBodies has received, be it plain or gzipped.
func unzip(r *http.Request, most int64) ([]byte, error) {
	body, err := r.GetBody()
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(body)
	var text io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" || r.Header.Get("Content-Encoding") == "gzip" {
		if text, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(text, most))
}
