package redis

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

// probed gives three seconds of probes that end at a time. The last few wait, or with no wait they fail.
func probed(until time.Time, bad int, wait time.Duration) (probes []collect.Probe) {
	const count = 75
	for i := range count {
		probe := collect.Probe{At: until.Add(time.Duration(i+1-count) * collect.ProbeEvery)}
		if i >= count-bad {
			probe.Waited, probe.Failed = wait, wait == 0
		}
		probes = append(probes, probe)
	}
	return probes
}

func TestHarmIsATwentiethOfTheRecentProbes(t *testing.T) {
	for name, c := range map[string]struct {
		wait time.Duration
		bad  int
		want bool
	}{
		"a few slow probes": {50 * time.Millisecond, 4, true},
		"failures":          {0, 4, true},
		"a blip":            {80 * time.Millisecond, 3, false},
		"a little slower":   {9 * time.Millisecond, 75, false},
	} {
		var b bystander
		b.note(probed(time.Unix(3, 0), c.bad, c.wait))
		if now, later := b.harm(time.Unix(3, 0)), b.harm(time.Unix(7, 0)); now.found != c.want || later.found {
			t.Errorf("%s: got %+v, and then %+v", name, now, later)
		}
	}
}

func TestABurstIsOnlyForHarmThatNothingElseExplains(t *testing.T) {
	logs := func(seen *sightings) { logAll(seen, logged(slow(0, 900, "KEYS|*"))) }
	tracks := func(seen *sightings) { seen.track(map[string]float64{"k": 900e3}, nil, 1) }
	nothing := func(*sightings) {}
	for name, c := range map[string]struct {
		monitor       policy.Monitoring
		harm          harm
		show          func(*sightings)
		received      string // bytes
		sampled, want bool
	}{
		"unexplained harm":          {harm: harm{found: true}, show: nothing, sampled: true, want: true},
		"an eviction storm":         {harm: harm{storm: true}, show: logs, want: true},
		"a busy node":               {show: nothing},
		"the slow log explains it":  {harm: harm{found: true}, show: logs},
		"HOTKEYS lacks the caller":  {harm: harm{found: true}, show: tracks, want: true},
		"which is known by now":     {harm: harm{found: true}, show: tracks, sampled: true},
		"too long a round to print": {harm: harm{found: true, round: time.Second}, show: nothing, received: "2e7"},
		"a shorter one":             {harm: harm{found: true, round: time.Second / 10}, show: nothing, received: "2e7", want: true},
		"large values coming in":    {monitor: policy.MonitorAlways, show: nothing, received: "1e8"},
		"always":                    {monitor: policy.MonitorAlways, show: logs, want: true},
		"never":                     {monitor: policy.MonitorNever, harm: harm{found: true}, show: nothing},
	} {
		n, seen := node{monitor: c.monitor, sizes: *knownSizes()}, second()
		n.server = info{"total_net_input_bytes": c.received}
		if c.sampled {
			n.bursts.last, n.bursts.begunAt = newSample(), seen.poll.From
		}
		if c.show(seen); n.needsBurst(c.harm, seen) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
		if n.bursts.suffice() != (c.sampled && c.want) {
			t.Errorf("%s: HOTKEYS should rest only beside bursts that go on", name)
		}
	}
}

func TestAnEvictionStormIsNewMissesBesideEvictions(t *testing.T) {
	for name, c := range map[string]struct {
		evicted, missedBefore float64
		misses                uint64
		want                  bool
	}{
		"a storm":                    {500, 100, 80, true},
		"a cache that always misses": {500, 8000, 80, false},
		"no eviction":                {0, 100, 80, false},
		"a few misses":               {500, 100, 15, false},
	} {
		var n node
		seen := second()
		seen.poll.Hits, seen.poll.Misses, n.before.hits, n.before.misses = 20, c.misses, 2000, c.missedBefore+float64(c.misses)
		if n.losses.note(totals{at: seen.poll.Until}, c.evicted, 0); n.inEvictionStorm(seen) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func finished(s *sample, result burstResult) *bursts {
	b := &bursts{running: make(chan burstResult, 1), taking: s, begunAt: time.Unix(1, 0)}
	b.running <- result
	return b
}

func TestABurstIsPaidForAndStandsForTheSameLoad(t *testing.T) {
	ended, s := time.Unix(2, 0), &sample{cost: 100 * time.Millisecond}
	for name, c := range map[string]struct {
		requests     uint64
		wanted, kept bool
	}{"the same load": {1200, true, true}, "another load": {100, true, false}, "no more harm": {1000, false, false}} {
		b, later := finished(s, burstResult{ended: ended}), second()
		later.poll.Requests = c.requests
		if b.current(second(), c.wanted) != s || (b.current(later, c.wanted) == s) != c.kept {
			t.Errorf("%s: want it kept: %v", name, c.kept)
		}
		if b.begin(t.Context(), endpoint{}, ended.Add(3*time.Second)); b.running != nil {
			t.Errorf("%s: a burst began within 30 times the cost of the last", name)
		}
	}
	for err, offered := range map[error]bool{redigo.Error("NOPERM no"): false, redigo.Error("BUSY a script"): true, errors.New("EOF"): true} {
		if b := finished(newSample(), burstResult{err: err}); b.current(second(), true) != nil || b.offered() != offered {
			t.Errorf("after %v, want it offered: %v", err, offered)
		}
	}
}

func TestABurstThatHasNotEndedGivesWhatItHas(t *testing.T) {
	b := &bursts{running: make(chan burstResult), taking: sampleOf(t, monitored(3, "0 a:1", "GET k"))}
	seen := second()
	seen.sample = b.current(seen, true)
	b.taking.add([]byte(monitored(1, "0 a:1", "GET later")[0]))
	if got, want := usesOf(seen), []string{"k r1000 w0 0ms a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A keyServer stands in for a Redis whose commands are all for one hash, in database 3. Database 0 has a small key of that name.
type keyServer struct {
	refuses []string

	mutex sync.Mutex
	heard []string
	polls int
}

func (s *keyServer) start(t *testing.T) *client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go func() {
				defer socket.Close()
				conn, db := redigo.NewConn(socket, 0, 0), "0"
				for words, err := redigo.Strings(conn.Receive()); err == nil; words, err = redigo.Strings(conn.Receive()) {
					_, _ = fmt.Fprint(socket, s.answer(strings.ToLower(strings.Join(words, " ")), &db), "\r\n")
				}
			}()
		}
	}()
	c := &client{endpoint: endpoint{address: listener.Addr().String()}}
	t.Cleanup(c.close)
	return c
}

func (s *keyServer) answer(command string, db *string) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.heard = append(s.heard, command)
	bulk := func(text string) string { return fmt.Sprintf("$%d\r\n%s", len(text), text) }
	name, argument, _ := strings.Cut(command, " ")
	switch {
	case slices.Contains(s.refuses, name):
	case command == "info":
		s.polls++
		return bulk(fmt.Sprintf("total_commands_processed:%d\ndb0:keys=1,expires=0\ndb3:keys=1,expires=0\n", s.polls*1000))
	case command == "info commandstats":
		return bulk(fmt.Sprintf("cmdstat_hgetall:calls=%d,usec=%d,\n", s.polls*1000, s.polls*1e9))
	case name == "slowlog":
		return fmt.Sprintf("*1\r\n*4\r\n:%d\r\n:0\r\n:1000000000\r\n*2\r\n+HGETALL\r\n+k", s.polls)
	case name == "monitor":
		return "+OK\r\n+" + strings.Join(monitored(burstCommands, "3 10.0.0.1:5000", "HGETALL k"), "\r\n+")
	case name == "select":
		*db = argument
		return "+OK"
	case name == "reset":
		return "+RESET"
	case name == "memory":
		return map[string]string{"0": ":50", "3": ":70000"}[*db]
	case name == "type":
		return map[string]string{"0": "+string", "3": "+hash"}[*db]
	case name == "hlen" && *db == "3":
		return ":900"
	}
	return "-NOPERM no"
}

func (s *keyServer) count(name string) (times int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, command := range s.heard {
		if first, _, _ := strings.Cut(command, " "); first == name {
			times++
		}
	}
	return times
}

func awaitUse(t *testing.T, n *node, want collect.Use, value alert.Value) {
	t.Helper()
	testkit.Eventually(t, testkit.Patience, func() error {
		p, err := n.poll(t.Context())
		for _, use := range p.Uses {
			got := collect.Use{Key: use.Key, Database: use.Database, Op: use.Op, Caller: use.Caller}
			if got == want && *cmp.Or(use.Value, &alert.Value{}) == value {
				return nil
			}
		}
		return fmt.Errorf("got %+v and %w", p.Uses, err)
	})
}

func TestASlowKeyIsFoundInItsDatabaseAndDescribedOnce(t *testing.T) {
	hash := alert.Value{Type: "hash", Bytes: 70000, Items: 900}
	for home, shown := range map[int]string{0: "3", 3: ""} {
		server := &keyServer{}
		n := &node{client: server.start(t)}
		n.client.database = home
		for range 3 {
			awaitUse(t, n, collect.Use{Key: "k", Database: shown, Op: "HGETALL"}, hash)
		}
		if server.count("type") != 1 || server.count("hlen") != 1 || server.count("monitor") != 0 {
			t.Errorf("the server heard %q", server.heard)
		}
	}
}

func TestWithoutSelectNoOtherDatabasesKeyIsDescribed(t *testing.T) {
	server := &keyServer{refuses: []string{"select", "slowlog"}}
	n := &node{client: server.start(t), monitor: policy.MonitorAlways}
	for range 3 {
		awaitUse(t, n, collect.Use{Key: "k", Database: "3", Op: "HGETALL", Caller: "10.0.0.1"}, alert.Value{})
		n.bursts.restUntil = time.Time{}
	}
	if server.count("select") != 2 { // there and back, once
		t.Errorf("got %d of SELECT", server.count("select"))
	}
}

func TestHarmBringsABurstThatNamesTheKey(t *testing.T) {
	server := &keyServer{refuses: []string{"slowlog"}}
	n := &node{client: server.start(t)}
	n.bystander.note(probed(time.Now().Add(time.Hour), 25, 0)) // which stay recent however slow the test is
	awaitUse(t, n, collect.Use{Key: "k", Database: "3", Op: "HGETALL", Caller: "10.0.0.1"}, alert.Value{Type: "hash", Bytes: 70000, Items: 900})
	if server.count("reset") == 0 {
		t.Error("the burst was not ended")
	}
}
