package redis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/input/collect"
)

// monitored gives so many lines of MONITOR. A # in the command counts up.
func monitored(count int, origin, command string) (lines []string) {
	for i := range count {
		words := strings.Fields(strings.ReplaceAll(command, "#", fmt.Sprint(i)))
		lines = append(lines, fmt.Sprintf(`1.5 [%s] "%s"`, origin, strings.Join(words, `" "`)))
	}
	return lines
}

func sampleOf(t *testing.T, lines ...[]string) *sample {
	s := newSample()
	for _, line := range slices.Concat(lines...) {
		if !s.add([]byte(line)) {
			t.Fatalf("cannot read %s", line)
		}
	}
	return s
}

// described leaves out the uses that have under 1% of the time and of the bytes.
func described(seen *sightings) (uses []string) {
	seen.settle(knownSizes())
	for _, use := range seen.poll.Uses {
		if use.TimeMS < 10 && use.Bytes <= seen.poll.Bytes/100 {
			continue
		}
		text := fmt.Sprintf("%s %s %s r%d w%d %.0fms", cmp.Or(use.Key, use.Prefix, use.Command), use.Op, use.Caller, use.Reads, use.Writes, use.TimeMS)
		if use.Database != "" {
			text += " db" + use.Database
		}
		if use.Bytes >= 1e6 {
			text += fmt.Sprintf(" %.0fMB", use.Bytes/1e6)
		}
		uses = append(uses, strings.Join(strings.Fields(text), " "))
	}
	return uses
}

func TestASampleSharesOutEachCommandsCallsAndTime(t *testing.T) {
	const app, job, otherDB = "0 10.0.0.1:5000", "0 [::1]:5000", "3 10.0.0.1:5000"
	for name, c := range map[string]struct {
		commands commandStats
		lines    [][]string
		want     []string
	}{
		"a plain hot key": {
			commandStats{"get": {1e5, 1e6}}, [][]string{monitored(90, job, "GET hot"), monitored(10, app, "GET user#"), monitored(50, app, "PING")},
			[]string{"hot GET ::1 r90000 w0 900ms"},
		},
		"several callers": {
			commandStats{"incr": {1000, 1e6}}, [][]string{monitored(5, job, "INCR n"), monitored(5, app, "INCR n")}, []string{"n INCR r0 w1000 1000ms"},
		},
		"a costly command beside a popular key": {
			commandStats{"get": {1e4, 5e3}, "sort": {200, 995e3}}, [][]string{monitored(1000, app, "GET popular"), monitored(5, job, "SORT list STORE out")},
			[]string{"list SORT ::1 r200 w0 995ms"},
		},
		"one command on a large key and on a popular one": {
			commandStats{"hgetall": {1100, 1e6}}, [][]string{monitored(20, app, "HGETALL tiny"), monitored(10, job, "HGETALL big")},
			[]string{"big HGETALL ::1 r367 w0 998ms 367MB"},
		},
		"a part of a large value": {
			commandStats{"lrange": {1e5, 1e6}}, [][]string{monitored(10, app, "LRANGE big 0 9")}, []string{"big LRANGE 10.0.0.1 r100000 w0 1000ms 1MB"},
		},
		"a script and its calls": {
			commandStats{"evalsha": {100, 1e6}, "hget": {1000, 4e5}}, [][]string{monitored(3, job, "EVALSHA value 1 k value"), monitored(30, "0 lua", "hget k value")},
			[]string{"k EVALSHA ::1 r1000 w100 1000ms"},
		},
		"a command with no key": {
			commandStats{"publish": {500, 6e5}, "get": {1000, 4e5}}, [][]string{monitored(9, job, "PUBLISH news value"), monitored(9, app, "GET k")},
			[]string{"k GET 10.0.0.1 r1000 w0 400ms", "PUBLISH ::1 r500 w0 600ms"},
		},
		"a hash tag": {
			commandStats{"get": {1000, 1e6}}, [][]string{monitored(450, job, "GET cart:{7}:#"), monitored(450, job, "GET order:#:{7}"), monitored(100, app, "GET user:{u#}:name")},
			[]string{"user: GET 10.0.0.1 r100 w0 100ms", "{7} GET ::1 r900 w0 900ms"},
		},
		"a prefix": {
			commandStats{"set": {1000, 1e6}}, [][]string{monitored(1000, job, "SET export:2027:#:row value")}, []string{"export:2027: SET ::1 r0 w1000 1000ms"},
		},
		"an even load": {commandStats{"get": {1000, 1e6}}, [][]string{monitored(1000, app, "GET k#")}, []string{"GET r0 w0 1000ms"}},
		"one name in two databases": {
			commandStats{"get": {1000, 1e6}}, [][]string{monitored(3, app, "GET k"), monitored(7, otherDB, "GET k")},
			[]string{"k GET 10.0.0.1 r300 w0 300ms", "k GET 10.0.0.1 r700 w0 700ms db3"},
		},
		"a server that does not count its commands": {nil, [][]string{monitored(5, app, "GET big"), monitored(5, app, "GET tiny")}, []string{"big GET 10.0.0.1 r500 w0 0ms 500MB"}},
	} {
		seen := second()
		seen.commands, seen.sample, seen.poll.Bytes = c.commands, sampleOf(t, c.lines...), 1e9
		if got := described(seen); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASampleIsDrawnFromTheWholeBurst(t *testing.T) {
	const origin = "0 10.0.0.1:5000"
	seen := second()
	seen.commands = commandStats{"get": {1e5, 1e6}}
	seen.sample = sampleOf(t, monitored(2*touchesKept, origin, "GET first"), monitored(18*touchesKept, origin, "GET later"))
	seen.settle(knownSizes())
	if uses := seen.poll.Uses; len(uses) != 2 || math.Abs(uses[0].TimeMS-100) > 60 { // nine standard deviations
		t.Errorf("got %+v", uses)
	}
}

func TestAGroupHasAnExampleAndOnlyATagHasASlot(t *testing.T) {
	seen := second()
	seen.clustered, seen.commands = true, commandStats{"get": {1000, 1e6}}
	seen.sample = sampleOf(t, monitored(50, "0 a:1", "GET x:{b}:#"), monitored(50, "0 a:1", "GET y:#"))
	seen.settle(knownSizes())
	var got []collect.Use
	for _, use := range seen.poll.Uses {
		got = append(got, collect.Use{Prefix: use.Prefix, Example: use.Example, Slot: use.Slot})
	}
	if want := []collect.Use{{Prefix: "y:", Example: "y:0"}, {Prefix: "{b}", Example: "x:{b}:0", Slot: 3301}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWhatTwoMeansShowCountsOnce(t *testing.T) {
	seen := second()
	seen.commands, seen.poll.Bytes = commandStats{"sort": {10, 600e3}, "get": {1000, 400e3}}, 1e6
	logAll(seen, logged(slow(0, 500, "SORT|list")))
	seen.track(map[string]float64{"k": 400e3}, nil, 1)
	seen.sample = sampleOf(t, monitored(3, "0 a:1", "SORT list"), monitored(3, "0 a:1", "GET k"), monitored(9, "2 b:1", "GET k"))
	want := []string{"k GET a r250 w0 100ms", "list SORT 10.0.0.1 r10 w0 600ms", "k GET b r750 w0 300ms db2"}
	if got := described(seen); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestValkeysHotKeysAreRequestsInADatabase(t *testing.T) {
	var h hotKeys
	if h.readRates(reply(), second()); h.tracks() || h.free {
		t.Errorf("with an empty list, got %+v", h)
	}
	seen := second()
	seen.commands, seen.poll.Bytes = commandStats{"incr": {990, 99e3}, "sort": {10, 901e3}}, 1e5
	h.readRates(reply([]any{"key", "k", "db", int64(2), "qps", int64(700)}, []any{"key", "k", "db", int64(0), "qps", int64(200)}), seen)
	want := []string{"k r0 w200 20ms", "k r0 w700 70ms db2", "SORT r0 w0 811ms"}
	if got := described(seen); !slices.Equal(got, want) || !h.tracks() || h.free {
		t.Errorf("got %q, want %q, with %+v", got, want, h)
	}
}
