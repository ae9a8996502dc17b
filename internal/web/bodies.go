package web

import (
	"container/list"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A body is read in blocks. An upload makes progress only as it fills one, so a trickle counts as a stall.
const blockBytes = 16 << 10

// Each block comes out of one of two pools, so that large bodies cannot crowd out small ones.
const (
	smallPool = iota // for the first smallBodyBytes of each body
	largePool        // for the rest
)

var errNoRoom = errors.New("this replica has no room for the body, and kept none of it: send it again")

// bodyLimits are those of one path.
type bodyLimits struct {
	each  int64
	pools [2]int // in bytes, for all of its bodies together
	busy  int    // the status for a body that finds no room
}

func (l bodyLimits) refuseLarge(w http.ResponseWriter) {
	refuse(w, http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", l.each>>20)
}

// limitBodies reads a body whole before next sees it, so that an upload holds only the memory of what it has sent.
func limitBodies(limits bodyLimits, next http.Handler) http.Handler {
	return newBodyBudget(limits).limit(next)
}

func newBodyBudget(limits bodyLimits) *bodyBudget {
	return &bodyBudget{limits: limits, free: limits.pools}
}

// limit is limitBodies for one of the paths that share a budget.
func (b *bodyBudget) limit(next http.Handler) http.Handler {
	limits := b.limits
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > limits.each {
			limits.refuseLarge(w)
			return
		}
		// Many senders hear no answer until they have sent everything, so one that loses its room has a moment to finish.
		u := b.begin(func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(drainTimeout)) })
		defer b.release(u)
		blocks, err := b.receive(u, http.MaxBytesReader(w, r.Body, limits.each))
		if err != nil {
			w.Header().Set("Connection", "close")
		}
		switch {
		case errors.Is(err, errNoRoom):
			w.Header().Set("Retry-After", "1")
			refuse(w, limits.busy, "%v", err)
		case errors.As(err, new(*http.MaxBytesError)):
			limits.refuseLarge(w)
		case err != nil:
			refuse(w, http.StatusBadRequest, "the body broke off, and none of it is kept")
		default:
			next.ServeHTTP(w, withBody(r, blocks))
		}
	})
}

// withBody returns a copy of a request, whose GetBody can be called any number of times.
func withBody(r *http.Request, blocks net.Buffers) *http.Request {
	received := *r
	received.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(slices.Clone(blocks))), nil }
	received.Body, _ = received.GetBody()
	return &received
}

// A bodyBudget bounds the bodies that one path holds, from their first byte until they are answered.
// When a pool runs out, the upload that has gone longest without progress loses its room.
type bodyBudget struct {
	limits   bodyLimits
	mutex    sync.Mutex
	free     [2]int
	arriving list.List // of the uploads that are not yet whole, by their last progress
}

// An upload is guarded by its budget's mutex.
type upload struct {
	blocks net.Buffers
	held   [2]int
	place  *list.Element // among the arriving; nil once it is whole or has lost its room
	cutOff func()
}

func (b *bodyBudget) begin(cutOff func()) *upload {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	u := &upload{cutOff: cutOff}
	u.place = b.arriving.PushBack(u)
	return u
}

func (b *bodyBudget) receive(u *upload, body io.Reader) (net.Buffers, error) {
	var (
		block []byte
		err   error
	)
	for err == nil {
		if block = b.grow(u); block == nil {
			_, _ = io.Copy(io.Discard, body)
			return nil, errNoRoom
		}
		block, err = fill(block, body)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if u.place == nil {
		return nil, errNoRoom
	}
	b.leave(u)
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	u.blocks[len(u.blocks)-1] = block
	return u.blocks, nil
}

// fill returns the part of a block that it read. Unlike io.ReadFull, it tells a body's end from a broken connection.
func fill(block []byte, body io.Reader) (_ []byte, err error) {
	filled := 0
	for filled < len(block) && err == nil {
		var n int
		n, err = body.Read(block[filled:])
		filled += n
	}
	return block[:filled], err
}

// grow adds a block to an upload. It returns nil if the upload has lost its room.
func (b *bodyBudget) grow(u *upload) []byte {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if u.place == nil {
		return nil
	}
	b.arriving.MoveToBack(u.place)
	pool := smallPool
	if u.held[smallPool] >= smallBodyBytes {
		pool = largePool
	}
	for place := b.arriving.Front(); b.free[pool] < blockBytes; {
		stalest := place.Value.(*upload)
		place = place.Next()
		if stalest == u {
			b.evict(u)
			return nil
		}
		if stalest.held[pool] > 0 {
			b.evict(stalest)
		}
	}
	b.free[pool] -= blockBytes
	u.held[pool] += blockBytes
	block := make([]byte, blockBytes)
	u.blocks = append(u.blocks, block)
	return block
}

func (b *bodyBudget) evict(u *upload) {
	b.reclaim(u)
	u.cutOff()
}

func (b *bodyBudget) release(u *upload) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.reclaim(u)
}

func (b *bodyBudget) reclaim(u *upload) {
	b.leave(u)
	for pool, bytes := range u.held {
		b.free[pool] += bytes
	}
	u.blocks, u.held = nil, [2]int{}
}

func (b *bodyBudget) leave(u *upload) {
	if u.place != nil {
		b.arriving.Remove(u.place)
		u.place = nil
	}
}
