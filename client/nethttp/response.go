package nethttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/felixge/httpsnoop"
)

// A response is the status, size and latency of what a handler sent.
type response struct {
	began     time.Time
	status    int // 0 until the final header is sent
	bodyBytes int64
	latency   time.Duration
	stopped   bool
}

// watch returns a writer that has the interfaces of w, and fills in r.
func (r *response) watch(w http.ResponseWriter) http.ResponseWriter {
	return httpsnoop.Wrap(w, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) {
				r.noteStatus(status)
				next(status)
			}
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) { return r.noteWrite(next(p)) }
		},
		WriteString: func(next httpsnoop.WriteStringFunc) httpsnoop.WriteStringFunc {
			return func(s string) (int, error) { return r.noteWrite(next(s)) }
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(source io.Reader) (int64, error) {
				n, err := next(source)
				if n > 0 {
					r.noteStatus(http.StatusOK)
				}
				r.bodyBytes += n
				return n, err
			}
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc { // and FlushError
			return func() {
				r.noteStatus(http.StatusOK)
				r.stopClock()
				next()
			}
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				r.stopClock()
				return next()
			}
		},
	})
}

func (r *response) noteWrite(n int, err error) (int, error) {
	r.noteStatus(http.StatusOK)
	r.bodyBytes += int64(n)
	return n, err
}

// noteStatus keeps the first status that is not informational, as the server does.
func (r *response) noteStatus(status int) {
	if r.status == 0 && status >= http.StatusOK {
		r.status = status
	}
}

func (r *response) stopClock() {
	if !r.stopped {
		r.stopped = true
		r.latency = time.Since(r.began)
	}
}
