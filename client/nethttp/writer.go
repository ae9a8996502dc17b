package nethttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"
)

// A watchedWriter notes a response's status, size and latency.
type watchedWriter struct {
	http.ResponseWriter
	began     time.Time
	status    int // 0 until the final header is sent
	bodyBytes int64
	latency   time.Duration
	stopped   bool
}

// hijackableWriter is apart since handlers tell HTTP/2 by the lack of Hijack.
type hijackableWriter struct{ *watchedWriter }

func (w *watchedWriter) withAbilitiesOf(inner http.ResponseWriter) http.ResponseWriter {
	if _, ok := inner.(http.Hijacker); ok {
		return hijackableWriter{w}
	}
	return w
}

// Unwrap serves http.ResponseController.
func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watchedWriter) WriteHeader(status int) {
	w.noteStatus(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.noteStatus(http.StatusOK)
	n, err := w.ResponseWriter.Write(p)
	w.bodyBytes += int64(n)
	return n, err
}

// ReadFrom keeps the server's use of sendfile.
func (w *watchedWriter) ReadFrom(source io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, source)
	if n > 0 {
		w.noteStatus(http.StatusOK)
	}
	w.bodyBytes += n
	return n, err
}

func (w *watchedWriter) Flush() { _ = w.FlushError() }

// FlushError serves http.ResponseController.
func (w *watchedWriter) FlushError() error {
	w.noteStatus(http.StatusOK)
	w.stopClock()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w hijackableWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.stopClock()
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

// noteStatus keeps the first status that is not informational, as the server does.
func (w *watchedWriter) noteStatus(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
}

func (w *watchedWriter) stopClock() {
	if !w.stopped {
		w.stopped = true
		w.latency = time.Since(w.began)
	}
}
