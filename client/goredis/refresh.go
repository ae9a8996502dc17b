package goredis

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/keyheat/keyheat/client"
)

const (
	// assumedFetchTime serves a process that has only ever read what others fetched.
	assumedFetchTime = 100 * time.Millisecond
	// leastFetchTime allows for the round trips about a fetch.
	leastFetchTime = 10 * time.Millisecond
)

// errRefresh leaves out the fetch's own error, which may spell the key.
var errRefresh = errors.New("keyheat: an early refresh of a shared cache failed")

// fetchTime rises at once and falls slowly, because a refresh that is early costs less than one that is late.
// It is kept in the process, so that the value in Redis stays plain.
type fetchTime struct{ nanos atomic.Int64 }

func (f *fetchTime) observe(took time.Duration) {
	f.nanos.Store(int64(max(took, f.estimate()/8*7, leastFetchTime)))
}

func (f *fetchTime) estimate() time.Duration {
	if nanos := f.nanos.Load(); nanos > 0 {
		return time.Duration(nanos)
	}
	return assumedFetchTime
}

// isTimeToRefresh is XFetch, with beta 1. A key with no TTL has a negative time left.
func (r *read) isTimeToRefresh(left time.Duration) bool {
	if left <= 0 || left > r.ttl/2 {
		return false
	}
	return float64(r.fetchTime.estimate())*rand.ExpFloat64() >= float64(left)
}

// refresh returns the present value unless it learns better.
func (r *read) refresh(ctx context.Context, present []byte, left time.Duration) ([]byte, error) {
	lease := r.newLease(r.key)
	if !lease.claimRefresh(ctx, left) {
		return present, nil
	}
	a := r.fetchAsHolder(ctx, lease)
	if a.err == nil || errors.Is(a.err, client.ErrNotFound) {
		return a.value, a.err
	}
	if ctx.Err() == nil {
		r.client.Problem(errRefresh)
	}
	return present, nil
}
