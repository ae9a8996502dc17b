package outlet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/internal/telemetry/outlet"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestASlowReaderGetsAllThatFitsInOrder(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		const size, extra = 1 << 10, 7
		from, to := io.Pipe()
		queue, dropped := outlet.New(to), 0
		out := queue.Dropping(func() { dropped++ })
		var want bytes.Buffer
		for i := range outlet.MaxQueuedBytes/size + extra {
			message := fmt.Appendf(nil, "%0*d\n", size-1, i)
			if _, err := out.Write(message); err == nil {
				want.Write(message)
			}
		}
		if dropped != extra || want.Len() != outlet.MaxQueuedBytes {
			t.Errorf("it took %d bytes and dropped %d messages", want.Len(), dropped)
		}
		go func() { to.CloseWithError(queue.Drain(t.Context())) }()
		time.Sleep(time.Hour)
		got, err := io.ReadAll(from)
		if err != nil || !bytes.Equal(got, want.Bytes()) {
			t.Errorf("the reader got %d bytes, and %v", len(got), err)
		}
	})
}

func TestAStuckReaderDelaysAStopOnce(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		defer from.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		out, began := outlet.New(to).Waiting(ctx), time.Now()
		for range 3 {
			_, err := io.WriteString(out, "x")
			if took := time.Since(began); !errors.Is(err, outlet.ErrUnread) || took != time.Hour+outlet.Grace {
				t.Errorf("got %v after %v", err, took)
			}
		}
	})
}

func TestAFailedWriteIsReported(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		from.Close()
		queue := outlet.New(to)
		_, first := queue.Write([]byte("x"))
		synctest.Wait()
		_, second := queue.Write([]byte("y"))
		last := queue.Drain(t.Context())
		if first != nil || !errors.Is(second, io.ErrClosedPipe) || !errors.Is(last, io.ErrClosedPipe) {
			t.Errorf("got %v, %v and %v", first, second, last)
		}
	})
}
