package redis

import (
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	hotKeysListed = 64 // the most that Redis allows
	// A session tracks about this many commands a second, however busy the server is.
	trackedCommands = 2000
	sessionMS       = 1000
	// A session costs every command a little, tracked or not. From this many a second, a steady node has one in every other poll.
	restFromCommands = 20_000
	steadyWithin     = 1.25

	// After someone else's session has ended, its results are left for five times its length, within these bounds.
	leastHold, longestHold = 5 * time.Second, time.Minute
	// Whoever stops keyheat's session wants one of their own, and has this long to begin it.
	timeToTakeOver = 30 * time.Second
)

// hotKeys follows a server's one HOTKEYS session. keyheat's last a second and end by themselves,
// so it never stops one, and leaves none behind. While someone else's is there, it only reads it.
type hotKeys struct {
	means
	ours       float64 // the start of the last session that keyheat began
	last       session
	yieldUntil time.Time
	free       bool // a session may be begun
	starts     means

	tracked tracking // in the last poll, if anything was
	steady  bool     // the last poll was tracked, and like the one before
	resting bool

	listsNothing bool // as Valkey's does while hotkeys-top-k is 0
}

// tracks reports that HOTKEYS gives the node's keys.
func (h *hotKeys) tracks() bool { return h.offered() && !h.listsNothing }

// A tracking is what a session showed, beside the node's totals at the time. Those are a second.
type tracking struct {
	micros, bytes map[string]float64
	covered       time.Duration
	reused        bool
	load
}

func (t tracking) resembles(other tracking) bool {
	return t.covered > 0 && t.within(steadyWithin, other.load)
}

func (t tracking) show(seen *sightings) {
	seen.track(t.micros, t.bytes, float64(seen.span())/float64(t.covered))
}

// A session is the reply to HOTKEYS GET, with its samples scaled up. Its times are the server's.
type session struct {
	active            bool
	startMS, lengthMS float64
	micros, bytes     map[string]float64
}

func parseSession(reply any) (s session) {
	list, _ := reply.([]any)
	if len(list) == 0 {
		return s
	}
	fields := pairs(list[0])
	scaled := func(name string) map[string]float64 {
		amounts := map[string]float64{}
		for key, amount := range pairs(fields[name]) {
			amounts[key] = number(amount) * max(number(fields["sample-ratio"]), 1)
		}
		return amounts
	}
	return session{
		active: number(fields["tracking-active"]) == 1, startMS: number(fields["collection-start-time-unix-ms"]),
		lengthMS: number(fields["collection-duration-ms"]), micros: scaled("by-cpu-time-us"), bytes: scaled("by-net-bytes"),
	}
}

// readRates takes Valkey's answer. It has no sessions: if its owner has turned it on, it lists each key's recent requests a second.
func (h *hotKeys) readRates(asked *command, seen *sightings) {
	h.free = false
	if !h.took(asked) {
		return
	}
	list, _ := asked.reply.([]any)
	h.listsNothing = len(list) == 0
	for _, item := range list[:min(len(list), hotKeysListed)] { // the busiest are first
		fields := pairs(item)
		if name, _ := fields["key"].(string); name != "" {
			seen.keysTracked = true
			seen.counted[keyID{int(number(fields["db"])), name}] = number(fields["qps"]) * seen.span().Seconds()
		}
	}
}

func (h *hotKeys) read(asked *command, now totals, seen *sightings) {
	h.free = false
	if !h.took(asked) {
		return
	}
	s, last := parseSession(asked.reply), h.last
	h.last = s
	length := time.Duration(s.lengthMS) * time.Millisecond
	sinceEnd := time.Duration(now.clockMicros/microsPerMS-s.startMS-s.lengthMS) * time.Millisecond
	switch {
	case s.active:
	case s.startMS == 0 && last.startMS != 0: // someone has reset it, and may be about to start
		h.yieldUntil = now.at.Add(leastHold)
	case s.startMS == 0:
	case s.startMS != h.ours:
		h.yieldUntil = now.at.Add(min(max(5*length, leastHold), longestHold) - max(sinceEnd, 0))
	case s.lengthMS < sessionMS:
		h.yieldUntil = now.at.Add(timeToTakeOver - max(sinceEnd, 0))
	}
	h.free = !s.active && !now.at.Before(h.yieldUntil)

	if s.startMS != last.startMS {
		last = session{}
	}
	h.show(s, last, sinceEnd, seen)
}

// show gives the poll what the session has gained. If that is nothing, as after a rest or on a server
// too slow to begin one in each poll, the last stands for one more poll if the load is the same.
func (h *hotKeys) show(s, last session, sinceEnd time.Duration, seen *sightings) {
	const leastCovered = 100 * time.Millisecond
	before, now := h.tracked, tracking{load: seen.load()}
	now.covered = time.Duration(s.lengthMS-last.lengthMS) * time.Millisecond
	h.tracked, h.steady = tracking{}, false
	switch {
	case seen.span() == 0:
	case now.covered >= leastCovered && now.covered+sinceEnd <= 2*seen.span()+leastCovered:
		now.micros, now.bytes = growth(s.micros, last.micros), growth(s.bytes, last.bytes)
		now.show(seen)
		h.tracked, h.steady = now, before.resembles(now)
	case before.covered > 0 && !before.reused && before.within(sameLoadWithin, now.load):
		before.show(seen)
		h.tracked, h.tracked.reused = before, true
	}
}

// growth is the least that each key has gained. One that was not listed had no more than the last that was.
func growth(now, before map[string]float64) map[string]float64 {
	var unlisted float64
	for _, amount := range before {
		if unlisted == 0 || amount < unlisted {
			unlisted = amount
		}
	}
	const fewestListed = 10 // by default; a shorter list has every key
	if len(before) < fewestListed {
		unlisted = 0
	}
	gains := map[string]float64{}
	for key, amount := range now {
		gains[key] = max(amount-max(before[key], unlisted), 0)
	}
	return gains
}

// start begins the next session, if the server is free. Call the result once the pipeline has run.
func (h *hotKeys) start(pipe *pipeline, p *collect.Poll) (started func()) {
	h.resting = h.steady && h.tracked.requests >= restFromCommands
	if !h.free || h.resting || !h.starts.offered() {
		return func() {}
	}
	const unknownRateSample = 100
	sample := unknownRateSample
	if !p.From.IsZero() {
		sample = 1 + int(float64(p.Requests)/p.Until.Sub(p.From).Seconds()/trackedCommands)
	}
	begun := pipe.add("hotkeys", "start", "metrics", 2, "cpu", "net", "count", hotKeysListed, "duration", sessionMS/1000, "sample", sample)
	asked := pipe.add("hotkeys", "get")
	return func() {
		s := parseSession(asked.reply)
		lostRace := begun.err != nil && s.active
		if !lostRace && h.starts.took(begun) {
			h.ours = s.startMS
		}
	}
}
