package nethttp

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/keyheat/keyheat/client"
)

// Handler returns middleware that reports each request that it passes to next.
// A nil key gives the path. Every such request is load, so give the caches and
// hooks behind it a client of their own, for the source that they read.
//
// A request over its key's limit gets 429 and Retry-After, and does not reach next.
// Latency runs until next returns, or first flushes or hijacks, so that a stream
// does not look slow. A panic is a failure, and goes on up the stack. A request
// whose caller has hung up has not failed. next gets a writer with the same optional
// interfaces as the server's, such as http.Hijacker and http.CloseNotifier.
func Handler(c *client.Client, next http.Handler, key func(*http.Request) string) http.Handler {
	return &handler{hook: newHook(c, key), next: next}
}

type handler struct {
	hook
	next http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	report, err := h.begin(r)
	if limited, ok := errors.AsType[*client.LimitError](err); ok {
		refuse(w, limited.RetryAfter)
		return
	}

	watched := &response{began: time.Now()}
	panicked := true
	defer func() {
		watched.stopClock()
		report.Latency = watched.latency
		addAnswer(&report, watched.status, watched.bodyBytes)
		// A proxy panics or answers 502 when its caller hangs up, which is no failure of the service.
		report.Failed = (report.Failed || panicked) && !errors.Is(r.Context().Err(), context.Canceled)
		(*client.Client)(h.client).Report(r.Context(), report)
	}()
	h.next.ServeHTTP(watched.watch(w), r)
	panicked = false
}

func refuse(w http.ResponseWriter, retryAfter time.Duration) {
	seconds := int(math.Ceil(retryAfter.Seconds()))
	w.Header().Set("Retry-After", strconv.Itoa(seconds))
	http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
}
