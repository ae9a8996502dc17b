package redis

import (
	"bytes"
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/rediscmd"
)

const (
	maxCommandsSampled = 100
	// Each command has a reservoir of its own, so that a flood of cheap calls does not crowd out a few costly ones.
	touchesKept = 2000
	// A command that takes this long on average takes longer on a larger value. A value of baseBytes doubles its cost.
	growsFromMicros, baseBytes = 20, 1000
	// The sizes of this many of a command's rarest keys stand for those that are not known.
	rareKeysSized = 4
)

// A sample is what a burst of MONITOR showed. It holds no value.
type sample struct {
	mutex     sync.Mutex // between add and soFar
	byCommand map[string]*commandSample
	calls     int
	cost      time.Duration // to the server, at most
}

type commandSample struct {
	calls, touches int
	kept           []touch // drawn evenly from them all
}

// A touch is one key of one call, or a call that has no key.
type touch struct {
	key          keyID
	caller       string
	write, whole bool    // whole says that the reply is all of the value
	portion      float64 // of the call's work, before sizes are known
	bytes        float64 // of the call's arguments
}

func newSample() *sample { return &sample{byCommand: map[string]*commandSample{}} }

// soFar copies one that is still being taken. It is nil until that has some calls.
func (s *sample) soFar() *sample {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.calls == 0 {
		return nil
	}
	copied := newSample()
	copied.calls = s.calls
	for name, c := range s.byCommand {
		copied.byCommand[name] = &commandSample{c.calls, c.touches, slices.Clone(c.kept)}
	}
	return copied
}

// add reports whether the text is a line of MONITOR.
func (s *sample) add(text []byte) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	line := rediscmd.MonitorLine{Words: make([][]byte, 0, 4)}
	if !line.Parse(text) {
		return false
	}
	name, arguments := string(bytes.ToLower(line.Words[0])), line.Words[1:]
	if isOwn(name) || (s.byCommand[name] == nil && len(s.byCommand) >= maxCommandsSampled) {
		return true
	}
	if s.byCommand[name] == nil {
		s.byCommand[name] = &commandSample{}
	}
	s.calls++
	s.byCommand[name].add(name, arguments, &line)
	return true
}

func (c *commandSample) add(name string, arguments [][]byte, line *rediscmd.MonitorLine) {
	c.calls++
	size, whole := len(name), rediscmd.ReturnsWhole(name, arguments)
	for _, argument := range arguments {
		size += len(argument)
	}
	keys, written := rediscmd.LookupWithScripts([]byte(name)).Keys(arguments)
	if len(keys) == 0 {
		keys = [][]byte{nil}
	}
	firstSource := written % len(keys) // as in logEntry.sources
	for i, key := range keys {
		t := c.place()
		if t == nil {
			continue
		}
		*t = touch{write: i < written, whole: whole, bytes: float64(size) / float64(len(keys))}
		if i >= firstSource {
			t.portion = 1 / float64(len(keys)-firstSource)
		}
		if len(key) > 0 && len(key) <= ingest.MaxKeyBytes {
			t.key.db, _ = strconv.Atoi(string(line.Database)) // it is all digits
			t.key.name = string(rediscmd.AppendUnescaped(nil, key))
		}
		if !line.FromScript() {
			t.caller = strings.Trim(string(line.Client), "[]")
		}
	}
}

// place returns where to keep the next touch, or nil.
func (c *commandSample) place() *touch {
	c.touches++
	if len(c.kept) < touchesKept {
		c.kept = append(c.kept, touch{})
		return &c.kept[len(c.kept)-1]
	}
	if i := rand.N(c.touches); i < touchesKept {
		return &c.kept[i]
	}
	return nil
}

// keys lists the commonest first.
func (c *commandSample) keys() []keyID {
	counts := map[keyID]int{}
	for _, t := range c.kept {
		if t.key.name != "" {
			counts[t.key]++
		}
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b keyID) int { return cmp.Or(counts[b]-counts[a], a.compare(b)) })
}

// worthSizing lists keys of the commands whose cost may hang on a value's size, with the costliest command first.
func (s *sample) worthSizing(stats commandStats) (ids []keyID) {
	const commonKeysSized = 24
	names := slices.SortedFunc(maps.Keys(s.byCommand), func(a, b string) int {
		return cmp.Or(cmp.Compare(stats[b].micros, stats[a].micros), s.byCommand[b].calls-s.byCommand[a].calls)
	})
	for _, name := range names {
		c := s.byCommand[name]
		if stats[name].grows() || slices.ContainsFunc(c.kept, func(t touch) bool { return t.whole }) {
			keys := c.keys()
			ids = slices.Concat(ids, keys[:min(len(keys), commonKeysSized)], keys[max(len(keys)-rareKeysSized, 0):])
		}
	}
	return ids
}

func (s commandStat) grows() bool { return s.calls > 0 && s.micros >= growsFromMicros*s.calls }

// sizer gives each key's size, or what is typical of the command's rare keys.
func (c *commandSample) sizer(sizes *keySizes) func(keyID) float64 {
	var sum, count float64
	for _, id := range slices.Backward(c.keys()) {
		if size, known := sizes.of(id); known && count < rareKeysSized {
			sum, count = sum+size, count+1
		}
	}
	return func(id keyID) float64 {
		if size, known := sizes.of(id); known || id.name == "" {
			return size
		}
		return sum / max(count, 1)
	}
}

// An estimate is what some touches stand for in a whole poll.
type estimate struct {
	touches  int
	requests requests
	bytes    float64
	micros   commandTime
	origins  origins
}

func (e *estimate) add(other *estimate) {
	e.touches, e.bytes = e.touches+other.touches, e.bytes+other.bytes
	e.requests = requests{e.requests.reads + other.requests.reads, e.requests.writes + other.requests.writes}
	e.micros = commandTime{e.micros.plain + other.micros.plain, e.micros.nesting + other.micros.nesting}
	e.origins.merge(other.origins)
}

// estimates shares each command's calls and time among its keys, and gives those with no key by their command.
// Where the server does not count its commands, the poll's requests are shared out.
func (s *sample) estimates(stats commandStats, requests float64, sizes *keySizes) (keys map[keyID]*estimate, keyless map[string]*estimate) {
	keys, keyless = map[keyID]*estimate{}, map[string]*estimate{}
	for name, c := range s.byCommand {
		stat, sizeOf := stats[name], c.sizer(sizes)
		if len(stats) == 0 {
			stat.calls = requests * float64(c.calls) / float64(s.calls)
		}
		weightOf := func(t touch) float64 {
			switch {
			case !stat.grows():
				return t.portion
			case t.write && !rediscmd.RunsScript(name): // which takes as long as what it brings
				return t.portion * (baseBytes + t.bytes)
			}
			return t.portion * (baseBytes + sizeOf(t.key))
		}
		var weights float64
		for _, t := range c.kept {
			weights += weightOf(t)
		}
		each := stat.calls / float64(c.calls) * float64(c.touches) / float64(len(c.kept))
		for _, t := range c.kept {
			e := entryIn(keys, t.key)
			if t.key.name == "" {
				e = entryIn(keyless, name)
			}
			micros := stat.micros * weightOf(t) / max(weights, 1e-9)
			e.touches, e.bytes = e.touches+1, e.bytes+each*t.bytes
			if t.whole {
				e.bytes += each * sizeOf(t.key)
			}
			e.requests.add(t.write, each)
			e.micros.add(name, micros)
			e.origins.add(name, t.caller, micros+each)
		}
	}
	delete(keys, keyID{})
	return keys, keyless
}
