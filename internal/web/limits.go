package web

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// docs/http.md states these limits.
const (
	maxConnections  = 4096
	maxHeaderBytes  = 32 << 10
	maxBodyBytes    = 1 << 20
	maxRecordsBytes = 4 << 20
	// A client's usual post is well under this, even unzipped.
	smallBodyBytes = 256 << 10

	// Requests in flight, on each path.
	maxReviews  = 2
	maxSearches = 8
	maxRenders  = 16
	maxPosts    = 32
	maxAPICalls = 256

	headerTimeout  = 5 * time.Second
	requestTimeout = 30 * time.Second
	idleTimeout    = time.Minute
	drainTimeout   = time.Second
)

// Each upload holds a block of its path's small pool. Those of all paths come to less than maxConnections.
var (
	recordBodies = bodyLimits{maxRecordsBytes, [2]int{smallPool: 24 << 20, largePool: 16 << 20}, http.StatusTooManyRequests}
	otherBodies  = bodyLimits{maxBodyBytes, [2]int{smallPool: 4 << 20, largePool: 4 << 20}, http.StatusServiceUnavailable}
)

// limitConnections closes a connection past the limit at once, where a limited
// listener would leave its client hanging.
func limitConnections(limit int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			if open.Add(1) > limit {
				_ = conn.Close()
			}
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		default:
		}
	}
}

func limitInFlight(limit int, next http.Handler) http.Handler {
	slots := make(chan struct{}, limit)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusServiceUnavailable, "this replica is already serving %d such requests", limit)
		}
	})
}

// limitWhen limits only the requests that are costly.
func limitWhen(costly func(*http.Request) bool, limit int, next http.Handler) http.Handler {
	limited := limitInFlight(limit, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if costly(r) {
			limited.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// ignoreBody keeps the server from waiting for a body that nobody reads, which it does before it sends an answer.
func ignoreBody(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
