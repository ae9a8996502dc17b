package logfile

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"

	"github.com/keyheat/keyheat/internal/base/content"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/otlp"
)

// A text is a file as UTF-8, whatever it was saved as.
type text struct {
	io.Reader
	documents bool         // it is JSON that does not keep to lines
	messages  *otlp.Stream // it is no text, but OTLP
	closers   []func()
}

func (t *text) close() {
	for _, closer := range slices.Backward(t.closers) {
		closer()
	}
}

func (s *source) openText() (*text, error) {
	t := &text{Reader: s.reader.opts.Stdin}
	if s.path != "-" {
		file, err := os.Open(s.path)
		if err != nil {
			return nil, err
		}
		t.Reader, t.closers = file, []func(){func() { _ = file.Close() }}
	}
	if !s.regular {
		t.Reader = &interruptible{ctx: s.reader.ctx, from: t.Reader}
	} else if !s.probing && s.reader.progress != nil {
		t.Reader = io.TeeReader(t.Reader, s.reader.progress)
	}
	if err := t.decode(s.unzstd, s.reader.opts.Live); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *text) decode(unzstd func(*bufio.Reader) io.ReadCloser, live bool) error {
	in := newBuffer(t.Reader)
	switch {
	case startsWith(in, "\x1f\x8b"):
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return fmt.Errorf("not valid gzip: %w", err)
		}
		in = newBuffer(unzipped)
	case startsWith(in, "\x28\xb5\x2f\xfd"), startsWith(in, "P*M\x18"): // pzstd begins with a skippable frame
		unzipped := unzstd(in)
		in, t.closers = newBuffer(unzipped), append(t.closers, func() { _ = unzipped.Close() })
	}
	if t.messages = otlp.NewStream(withHead(in, live)); t.messages != nil {
		return nil
	}
	// Only marked text is decoded: keys may be binary, and must pass unchanged.
	if startsWith(in, "\xff\xfe") || startsWith(in, "\xfe\xff") {
		in = newBuffer(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(in))
	} else if bom := "\ufeff"; startsWith(in, bom) {
		_, _ = in.Discard(len(bom))
	}
	head, _ := in.Peek(withHead(in, live).Buffered())
	if kind := content.Kind(head); kind != "" {
		return content.Refusal{Kind: kind}
	}
	in = bufio.NewReader(&withoutHoles{from: in})
	t.Reader, t.documents = in, jsontext.StartsDocuments(in)
	return nil
}

func newBuffer(from io.Reader) *bufio.Reader { return bufio.NewReader(&lastingError{from: from}) }

// A lastingError repeats its reader's error, which a bufio.Reader gives only once, even to Peek.
type lastingError struct {
	from io.Reader
	err  error
}

func (r *lastingError) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.from.Read(p)
	}
	return n, r.err
}

// withHead buffers enough to tell what a file is. Of a live stream it waits only for the first write.
func withHead(in *bufio.Reader, live bool) *bufio.Reader {
	if live {
		_, _ = in.Peek(1)
	} else {
		_, _ = in.Peek(content.HeadBytes)
	}
	return in
}

// startsWith waits for no more of a live stream than it needs for its answer.
func startsWith(in *bufio.Reader, magic string) bool {
	for n := 1; n <= len(magic); n++ {
		if head, _ := in.Peek(n); string(head) != magic[:n] {
			return false
		}
	}
	return true
}

// An interruptible gives up on a blocked read when its context ends.
type interruptible struct {
	ctx    context.Context
	from   io.Reader
	buffer []byte // its own, because an abandoned read may still write to it
}

func (r *interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	r.buffer = slices.Grow(r.buffer[:0], len(p))[:len(p)]
	var n int
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = r.from.Read(r.buffer)
	}()
	select {
	case <-done:
		return copy(p, r.buffer[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
