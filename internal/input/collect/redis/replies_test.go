package redis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

func reply(value ...any) *command { return &command{reply: value} }

func second() *sightings {
	return newSightings(&collect.Poll{From: time.Unix(1, 0), Until: time.Unix(2, 0), Requests: 1000, TimeMS: 1000, Gauges: map[series.Kind]float64{}}, false)
}

// knownSizes has a big and a tiny key in database 0.
func knownSizes() *keySizes {
	sizes := &keySizes{databases: []int{0}}
	for name, bytes := range map[string]float64{"big": 1e6, "tiny": 50} {
		*sizes.entry(keyID{0, name}) = keySize{value: alert.Value{Bytes: bytes}, sized: true}
	}
	return sizes
}

func logAll(seen *sightings, entries []logEntry) {
	sizes := knownSizes()
	for _, entry := range entries {
		seen.log(entry, sizes.heaviest(entry.sources()))
	}
}

func logged(entries ...any) []logEntry {
	return (&commandLog{begun: true}).read(reply(entries...), slowLog, 0)
}

func usesOf(seen *sightings) (uses []string) {
	seen.settle(knownSizes())
	for _, use := range seen.poll.Uses {
		uses = append(uses, fmt.Sprintf("%s r%d w%d %.0fms %s", use.Key+use.Command, use.Reads, use.Writes, use.TimeMS, use.Caller))
	}
	return uses
}

func slow(id, ms int64, command string) []any {
	var arguments []any
	for word := range strings.SplitSeq(command, "|") {
		arguments = append(arguments, word)
	}
	return []any{id, int64(0), ms * 1000, arguments, "10.0.0.1:5000", ""}
}

func TestTheSlowLogGivesKeysAndNoValue(t *testing.T) {
	for name, c := range map[string]struct {
		entries []any
		want    []string
	}{
		"only what is new":    {[]any{slow(6, 20, "SET|k|value"), slow(5, 90, "GET|old")}, []string{"k r0 w1 20ms 10.0.0.1"}},
		"several keys":        {[]any{slow(6, 20, "MSET|a|value|b|value")}, []string{"a r0 w1 10ms 10.0.0.1", "b r0 w1 10ms 10.0.0.1"}},
		"a stored result":     {[]any{slow(6, 20, "SORT|k|STORE|top")}, []string{"k r1 w0 20ms 10.0.0.1"}},
		"a script":            {[]any{slow(6, 20, "EVAL|value|1|k|value")}, []string{"k r0 w1 20ms 10.0.0.1"}},
		"an unknown command":  {[]any{slow(6, 20, "VALUE|value")}, []string{" r1 w0 20ms 10.0.0.1"}},
		"a key that was cut":  {[]any{slow(6, 20, "GET|user:value... (9 more bytes)")}, []string{"GET r1 w0 20ms 10.0.0.1"}},
		"a log that overflew": {[]any{slow(25, 10, "GET|k"), slow(24, 10, "GET|k")}, []string{"k r20 w0 200ms 10.0.0.1"}},
		"keyheat's own":       {[]any{slow(7, 20, "INFO"), slow(6, 20, "MEMORY|USAGE|k")}, nil},
		"Redis Cloud's":       {[]any{slow(6, 20, "SORT|k")[:4]}, []string{"k r1 w0 20ms "}},
		"with its complexity": {[]any{slices.Insert(slow(6, 20, "SORT|k")[:4], 3, "Complexity info: N:9")}, []string{"k r1 w0 20ms "}},
		"an uncounted KEYS":   {[]any{slow(6, 20, "KEYS|value*")}, []string{"KEYS r1 w0 20ms 10.0.0.1"}},
		"another server's":    {[]any{slow(2, 10, "GET|k")}, nil},
	} {
		var log commandLog
		log.read(reply(slow(5, 90, "GET|old")), slowLog, 1000)
		seen := second()
		logAll(seen, log.read(reply(c.entries...), slowLog, 1000))
		if got := usesOf(seen); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAKeyIsCountedOnlyIfMostOfItsWorkWasLogged(t *testing.T) {
	seen := second()
	logAll(seen, logged(slow(1, 400, "SORT|list"), slow(0, 11, "GET|popular"))) // in which the server was descheduled
	seen.track(map[string]float64{"list": 450e3, "popular": 90e3}, nil, 1)
	if got, want := usesOf(seen), []string{"list r1 w0 400ms 10.0.0.1", "popular r0 w0 90ms "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPausedServersSlowCommandsDoNotStandForAFlood(t *testing.T) {
	for name, c := range map[string]struct{ slowCommand, key, want string }{
		"long pauses":     {"GET|tiny", "tiny", "tiny r0 w0 800ms "},
		"short pauses":    {"", "tiny", "tiny r0 w0 800ms "},
		"a large value":   {"GET|big", "big", "big r1 w0 500ms 10.0.0.1"},
		"another command": {"SORT|tiny", "tiny", "tiny r1 w0 500ms 10.0.0.1"},
	} {
		seen := second()
		seen.poll.Bytes, seen.commands = 60e3, commandStats{"get": {1000, 800e3}}
		if c.slowCommand != "" {
			logAll(seen, logged(slow(0, 500, c.slowCommand)))
		}
		seen.track(map[string]float64{c.key: 100e3}, map[string]float64{c.key: 60e3}, 1)
		if got := usesOf(seen)[0]; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestACommandOnSeveralKeysIsTheLargestOnes(t *testing.T) {
	seen := second()
	logAll(seen, logged(slow(0, 900, "SUNIONSTORE|out|tiny|big")))
	seen.track(map[string]float64{"out": 300e3, "tiny": 300e3, "big": 300e3}, nil, 1)
	if got, want := usesOf(seen), []string{"big r1 w0 900ms 10.0.0.1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTimeThatNoKeyAccountsForIsItsCommands(t *testing.T) {
	for want, entries := range map[string][]any{
		"KEYS r0 w0 950ms ":         nil,
		"KEYS r1 w0 950ms 10.0.0.1": {slow(0, 950, "KEYS|value*")},
		"k r1 w0 950ms 10.0.0.1":    {slow(0, 950, "SORT|k")},
	} {
		seen := second()
		seen.commands = commandStats{"keys": {200, 950e3}, "get": {800, 400}}
		logAll(seen, logged(entries...))
		if got := usesOf(seen); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeyheatsOwnCommandsAreNotBlamed(t *testing.T) {
	seen := second()
	seen.commands = commandStats{"info": {2, 900e3}, "ping": {25, 99e3}, "get": {8, 1e3}}
	if got := usesOf(seen); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestASessionIsBegunOnlyWhenNobodyElseWantsTheServer(t *testing.T) {
	const ours, theirs = 1_000_000, 1_000_200
	for name, c := range map[string]struct {
		startMS, lengthMS, active int64
		afterMS                   int64 // from its end
		free                      bool
		want                      []string
	}{
		"ours has ended":              {ours, 1000, 0, 150, true, []string{"k r0 w0 20ms "}},
		"ours still runs":             {ours, 500, 1, 0, false, []string{"k r0 w0 40ms "}},
		"ours was stopped":            {ours, 500, 0, 20_000, false, nil},
		"and nobody has begun one":    {ours, 500, 0, 31_000, true, nil},
		"theirs has just begun":       {theirs, 1000, 1, 0, false, []string{"k r0 w0 20ms "}},
		"theirs has run for an hour":  {theirs, 3_600_000, 1, 0, false, nil},
		"theirs may still be read":    {theirs, 30_000, 0, 50_000, false, nil},
		"theirs has been left":        {theirs, 30_000, 0, 61_000, true, nil},
		"an earlier keyheat's is old": {theirs, 1000, 0, 5000, true, nil},
	} {
		h, seen := hotKeys{ours: ours}, second()
		now := totals{at: time.Now(), clockMicros: float64(c.startMS+c.lengthMS+c.afterMS) * microsPerMS}
		h.read(reply([]any{
			"tracking-active", c.active, "sample-ratio", int64(10), "collection-start-time-unix-ms", c.startMS,
			"collection-duration-ms", c.lengthMS, "by-cpu-time-us", []any{"k", int64(2000)},
		}), now, seen)
		if got := usesOf(seen); h.free != c.free || !slices.Equal(got, c.want) {
			t.Errorf("%s: free is %v, with %q", name, h.free, got)
		}
	}
}

func TestASteadyNodeWithManyCommandsRestsBetweenSessions(t *testing.T) {
	var (
		h   hotKeys
		got []string
	)
	pipe := new(pipeline) // it is never sent
	for i, requests := range []uint64{900, 900, 9e4, 9e4, 9e4, 9e4, 2e5, 2e5} {
		if !h.resting {
			h.ours = float64(i+1) * sessionMS
		}
		seen := second()
		seen.poll.Requests = requests
		h.read(reply([]any{"collection-start-time-unix-ms", int64(h.ours), "collection-duration-ms", int64(sessionMS)}), totals{clockMicros: float64(i+2) * 1e6}, seen)
		h.start(pipe, seen.poll)
		got = append(got, fmt.Sprint(seen.keysTracked, h.resting))
	}
	// Each has whether the poll shows keys, and whether a rest follows.
	want := []string{"true false", "true false", "true false", "true true", "true false", "true true", "false false", "true false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMembersAreTheNodesThatServeOrShould(t *testing.T) {
	const nodes = `a :7000@17000 myself,master - 0 0 1 connected 0-99
b 10.0.0.2:7000@17000,b.example,shard-id=x slave a 0 0 1 connected
c ::1:7002@17002 master - 0 0 1 connected 100-199 [200->-d]
d 10.0.0.4:7000@17000 master,fail - 0 0 1 disconnected 200-16383
e 10.0.0.5:7000@17000 master,fail - 0 0 1 disconnected
f :0@0 master,noaddr - 0 0 1 disconnected
g 10.0.0.7:7000@17000 handshake - 0 0 0 connected
`
	got := parseMembers(nodes, member{address: "seed:7000"}).sorted()
	if want := []member{{"10.0.0.2:7000", "b.example"}, {"10.0.0.4:7000", ""}, {"[::1]:7002", ""}, {"seed:7000", ""}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBusyGoesByTheMainThread(t *testing.T) {
	const cpu = "used_cpu_user:1.9\nused_cpu_user_main_thread:0.3\nused_cpu_sys_main_thread:0.1\n"
	for fields, want := range map[string]float64{
		cpu:                                   0.4,
		cpu + "eventloop_duration_sum:900000": 0.9, // on a host that is short of CPU
		cpu + "used_active_time_main_thread:0.05":                                  0.05,
		cpu + "cmdstat_sort:calls=1,usec=700000,":                                  0.7,
		cpu + "cmdstat_eval:calls=1,usec=500000,\ncmdstat_get:calls=9,usec=450000": 0.5,
		"used_cpu_user:1.9": 1,
	} {
		if got := parseInfo(fields).totals(time.Unix(2, 0)).busySince(totals{at: time.Unix(1, 0)}); got != want {
			t.Errorf("got %v, want %v, from:\n%s", got, want, fields)
		}
	}
}

// A proxy or a later version may answer in any shape.
func TestNoReplyGivesMoreThanTheTotals(t *testing.T) {
	words := []string{"k", "get", "evalsha", "9", "cpu-usec", "by-cpu-time-us", "collection-duration-ms", "collection-start-time-unix-ms", "sample-ratio", "key", "db", "qps"}
	var anyReply func(t *rapid.T, depth int) any
	anyReply = func(t *rapid.T, depth int) any {
		switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
		case kind == 0:
			return rapid.Int64().Draw(t, "number")
		case kind == 1 || depth == 0:
			return rapid.SampledFrom(words).Draw(t, "word")
		}
		return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) any { return anyReply(t, depth-1) }), 0, 6).Draw(t, "list")
	}
	property.Check(t, func(t *rapid.T) {
		var n node
		seen := second()
		for range 2 {
			answer := &command{reply: anyReply(t, 3)}
			logAll(seen, n.logs[slowLog].read(answer, slowLog, 1000))
			n.hotKeys.read(answer, totals{}, seen)
			n.hotKeys.readRates(answer, seen)
			n.slots.read(answer)
		}
		seen.settle(knownSizes())
		var timeMS float64
		for _, use := range seen.poll.Uses {
			timeMS += use.TimeMS
		}
		if !(timeMS <= seen.poll.TimeMS+1e-6) {
			t.Fatalf("the keys took %v ms", timeMS)
		}
	})
}
