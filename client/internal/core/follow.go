package core

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// No entry outlives the last answer by more.
	maxEntryLife = 2 * time.Minute
	// An entry that is not renewed outlives its expiry by up to this, so that a fleet does not drop a remedy all at once.
	maxLapseSpread = 30 * time.Second
	maxETagBytes   = 256
	// A Date header is cut to the second, so keyheat's clock may be this much later.
	dateResolution = time.Second
)

// follower is the client's copy of the hotlist.
type follower struct {
	// The turn to poll guards the last answer.
	turn   turn
	etag   string
	listed listing

	mu       sync.Mutex
	live     []liveEntry
	realKeys map[string]string // of the live, redacted entries, by hashed form
	lapse    *time.Timer

	hotKeys atomic.Pointer[hotKeys]
}

type liveEntry struct {
	entry
	listedAt time.Time // when keyheat was last asked, and had it
	lapsesAt time.Time // on the monotonic clock
	listedBy time.Time // the startedAt of its listing
}

// Poll fetches the hotlist and puts it in force. After an error, the entries of
// the last answer stay until they lapse. The client calls this twice a second.
func (c *Client) Poll(ctx context.Context) error {
	f := &c.follower
	f.turn.take()
	defer f.turn.release()

	asked := time.Now()
	serverTime, err := c.fetchHotlist(ctx)
	if err != nil {
		return fmt.Errorf("keyheat: reading the hotlist: %w", err)
	}
	c.updateHotlist(func() { f.live = f.renewed(asked, serverTime) })
	return nil
}

// renewed returns the entries of the last answer, and those earlier ones that it cannot say are over.
func (f *follower) renewed(asked, serverTime time.Time) []liveEntry {
	unlisted := make(map[string]liveEntry, len(f.live))
	for _, e := range f.live {
		unlisted[e.key] = e
	}
	live := make([]liveEntry, 0, len(f.listed.entries))
	for _, e := range f.listed.entries {
		life := max(e.expiresAt.Sub(serverTime), 0)
		if spread := min(life/2, maxLapseSpread); spread > 0 {
			life = min(life, maxEntryLife-spread) + rand.N(spread)
		}
		next := liveEntry{entry: e, listedAt: asked, lapsesAt: asked.Add(life), listedBy: f.listed.startedAt}
		if last, known := unlisted[e.key]; known && f.listed.stale && last.expiresAt.Equal(e.expiresAt) { // or the spread would shrink as it nears
			next.lapsesAt = last.lapsesAt
		}
		live = append(live, next)
		delete(unlisted, e.key)
	}
	for _, e := range f.live {
		_, isUnlisted := unlisted[e.key]
		if isUnlisted && len(live) < maxEntries && (f.listed.stale || !e.listedBy.Equal(f.listed.startedAt)) {
			live = append(live, e)
		}
	}
	return live
}

// fetchHotlist updates follower.listed, and returns the latest that keyheat's clock can have read.
func (c *Client) fetchHotlist(ctx context.Context) (time.Time, error) {
	f := &c.follower
	header := http.Header{}
	if f.etag != "" {
		header.Set("If-None-Match", f.etag)
	}
	answer, err := c.api.call(ctx, http.MethodGet, "hotlist", header, nil)
	if err != nil {
		return time.Time{}, err
	}
	switch answer.status {
	case http.StatusNotModified:
	case http.StatusOK:
		listed, err := parseHotlist(answer.body, c.api.source)
		if err != nil {
			return time.Time{}, err
		}
		f.listed = listed
		f.etag = answer.header.Get("ETag")
		if len(f.etag) > maxETagBytes {
			f.etag = ""
		}
	default:
		return time.Time{}, answer.refusal()
	}
	return answer.serverTime(), nil
}

func (a answer) serverTime() time.Time {
	date, err := http.ParseTime(a.header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	return date.Add(dateResolution)
}

// reviewHotlist is updateHotlist for when time has passed, or the client has closed.
func (c *Client) reviewHotlist() { c.updateHotlist(func() {}) }

// updateHotlist makes a change under the follower's lock, drops the entries that
// have lapsed, and puts the others in force.
func (c *Client) updateHotlist(change func()) {
	f := &c.follower
	f.mu.Lock()
	defer f.mu.Unlock()

	change()
	if c.closed.Load() {
		f.live = nil
	}
	now := time.Now()
	f.live = slices.DeleteFunc(f.live, func(e liveEntry) bool { return !now.Before(e.lapsesAt) })
	f.forgetLapsedMatches()
	c.switchTo(c.hotKeysOfLive())
	c.scheduleLapse()
}

// scheduleLapse sets a timer of its own, so that entries lapse even while a poll hangs.
func (c *Client) scheduleLapse() {
	f := &c.follower
	if f.lapse != nil {
		f.lapse.Stop()
	}
	if len(f.live) == 0 {
		return
	}
	first := slices.MinFunc(f.live, func(a, b liveEntry) int { return a.lapsesAt.Compare(b.lapsesAt) })
	f.lapse = time.AfterFunc(time.Until(first.lapsesAt), c.reviewHotlist)
}

func (c *Client) hotKeysOfLive() *hotKeys {
	f := &c.follower
	keys := make(map[string]*hotKey, len(f.live))
	for _, e := range f.live {
		key := e.key
		if e.redacted {
			key = f.realKeys[e.key]
		}
		if key == "" || keys[key] != nil {
			continue
		}
		keys[key] = &hotKey{remedies: e.remedies}
		if e.remedies.Limited {
			keys[key].limit = c.limitFor(key, &e)
		}
	}
	return newHotKeys(keys)
}

// switchTo puts next in force, and drops the copies that it no longer allows.
func (c *Client) switchTo(next *hotKeys) {
	c.caches.switching.Store(true)
	defer c.caches.switching.Store(false)

	previous := c.follower.hotKeys.Swap(next)
	for key, was := range previous.byKey {
		if !c.Remedies(key).covers(was.remedies) {
			c.Invalidate(key)
		}
	}
}
