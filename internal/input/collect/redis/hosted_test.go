package redis

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/testkit"
)

// Parts of INFO. The threads of allCPU and mainCPU never rest.
const (
	counters = `total_commands_processed:$COMMANDS total_net_input_bytes:$BYTES total_net_output_bytes:0
		keyspace_hits:0 keyspace_misses:0 evicted_keys:0 expired_keys:0 `
	ownStats   = "cmdstat_ping:calls=$COMMANDS,usec=$COMMANDS,usec_per_call=1.00 "
	allCPU     = "used_cpu_sys:0.5 used_cpu_user:$SECONDS "
	mainCPU    = allCPU + "used_cpu_sys_main_thread:0.5 used_cpu_user_main_thread:$SECONDS "
	ioThreads  = "io_threads_active:1 io_threaded_reads_processed:$MICROS "
	redis7     = "redis_version:7.2.4 role:master " + counters + ownStats + mainCPU
	redisCloud = "redis_version:7.4.3 role:master server_time_usec:1700000000000000 used_cpu_sys:0.00 used_cpu_user:0.00 " +
		"used_cpu_sys_main_thread:0.00 used_cpu_user_main_thread:0.00 " + counters + ownStats

	noPermission = "-NOPERM this user has no permissions to run this command"
	emptyList    = "*0"
)

func TestASurveyAndThePollsSayWhatEachServerHides(t *testing.T) {
	t.Parallel()
	type server struct {
		info    string
		answers map[string]string
		says    []string
		hasCPU  bool
	}
	logs := map[string]string{"slowlog": emptyList}
	const spinning = "Cannot see a node's CPU: with io-threads"
	together(t, map[string]server{
		"Redis": {redis7, logs, []string{
			"Redis 7.2.4 at", "Sees how long requests wait", "Sees each node's CPU, commands and bytes", "Sees the misses that follow evictions",
			"while harm has no culprit", "until somebody is hurt: this server has no HOTKEYS", "!Cannot see a node's",
		}, true},
		"Redis Cloud": {redisCloud + "connected_slaves:1 slave0:ip=127.0.0.1,port=0,state=online", logs, []string{
			"Sees each node's commands and bytes", "Cannot see a node's CPU: its INFO", "Cannot see 1 replica: INFO gives no address",
		}, false},
		"ElastiCache Serverless": {
			"redis_version:7.1 redis_mode:cluster run_id:0 role:master connected_slaves:1 cluster_enabled:1", nil,
			[]string{"!Sees each node's", "!Sees the misses", "Cannot see a node's CPU, commands, bytes, time by command or misses", "!Sees each key's", "this server has no SLOWLOG"}, false,
		},
		"Upstash": {
			"upstash_version:1.13.3 redis_version:6.2.6 total_commands_processed:$COMMANDS keyspace_hits:0 keyspace_misses:0 evicted_keys:0", nil,
			[]string{"Upstash 1.13.3 at", "Sees each node's commands (INFO)", "Cannot see a node's CPU, bytes or time by command"}, false,
		},
		"Valkey 8.0 with io-threads": {redis7 + ioThreads + "valkey_version:8.0.2 eventloop_duration_sum:$MICROS", logs, []string{spinning, "!COMMANDLOG"}, false},
		"Valkey 9.0 between bursts":  {redis7 + "valkey_version:9.0.0 io_threads_active:0 io_threaded_reads_processed:7", logs, []string{spinning}, false},
		"Valkey 9.0 with one thread": {redis7 + "valkey_version:9.0.0 io_threads_active:0 io_threaded_reads_processed:0", logs, []string{"Sees each node's CPU"}, true},
		"Valkey 9.2": {
			redis7 + ioThreads + "valkey_version:9.2.0 used_active_time_main_thread:$SECONDS", map[string]string{"hotkeys": emptyList},
			[]string{"Valkey 9.2.0 at", "Sees each node's CPU", "hotkeys-top-k"}, true,
		},
		"Redis 6.0 with io-threads": {"redis_version:6.0.20 " + counters + ownStats + allCPU + ioThreads, logs, []string{spinning}, false},
		"Redis 7 with io-threads":   {redis7 + ioThreads, logs, []string{"Sees each node's CPU"}, true},
		"Dragonfly with a worker in BRPOP": {
			redis7 + "dragonfly_version:df-v1.27.1 cmdstat_brpop:calls=3,usec=$MICROS,usec_per_call=1", logs,
			[]string{"Dragonfly 1.27.1 at", "Cannot see a node's CPU or its commands' time", "!Sees each node's CPU"}, false,
		},
		"Memorystore Cluster": {
			redis7 + "cluster_enabled:1", map[string]string{"*": noPermission},
			[]string{"+slowlog|get, if the service allows SLOWLOG", "this server has no HOTKEYS", "!+hotkeys", "the cluster's other nodes"}, true,
		},
	}, func(t *testing.T, c server) {
		s := startStandIn(t, c.info, c.answers)
		collector := collectorOf(t, "redis://"+s.address)
		survey, err := collector.Survey(t.Context())
		testkit.Must(t, err)
		testkit.ExpectParts(t, survey.String(), c.says...)
		if s.count("monitor") > 0 {
			t.Error("the survey has sent MONITOR")
		}

		collected := startCollecting(t, collector)
		polls := collected.await(2, hasFigures)
		collected.await(1, hasProbes)
		if !slices.Equal(polls[0].BlindSpots, survey.Misses) {
			t.Errorf("a poll cannot see %q, and the survey %q", polls[0].BlindSpots, survey.Misses)
		}
		for _, p := range polls {
			if cpu, known := p.Gauges[series.CPU]; known != c.hasCPU || p.TimeMS > 0 || len(p.Uses) > 0 {
				t.Errorf("a server with no client has a CPU of %v (known: %v) in %+v", cpu, known, p)
			}
		}
		// A probe that is on its way during one poll counts in the next.
		collected.await(2, func(p collect.Poll) bool { return hasFigures(p) && p.Requests <= 1 && p.Bytes < 100 })
	})
}

func TestRedisCloudsSlowLogNamesKeys(t *testing.T) {
	t.Parallel()
	s := startStandIn(t, redisCloud+"cmdstat_hgetall:calls=$COMMANDS,usec=$MICROS0,", map[string]string{"slowlog": emptyList})
	collected := startCollecting(t, collectorOf(t, "redis://"+s.address))
	collected.await(1, hasFigures)
	s.say("slowlog", encode([]any{
		[]any{1, 1700000000, 300_000, "Complexity info: N:1000000", []string{"HGETALL", "profiles"}},
		[]any{0, 1700000000, 200_000, []string{"HGETALL", "carts"}},
	}))
	p := collected.await(1, func(p collect.Poll) bool {
		return slices.ContainsFunc(p.Uses, func(u collect.Use) bool { return u.Key != "" })
	})[0]
	times := map[string]float64{}
	for _, use := range p.Uses {
		times[use.Key] += use.TimeMS
	}
	if delete(times, ""); !maps.Equal(times, map[string]float64{"profiles": 300, "carts": 200}) {
		t.Errorf("got %+v", p.Uses)
	}
	// Its shards have worked for ten seconds a second between them.
	if span := p.Until.Sub(p.From); p.TimeMS > span.Seconds()*1000+1e-6 || p.TimeMS < 500 {
		t.Errorf("%v ms of work in %v", p.TimeMS, span)
	}
}

func TestARefusalThatComesLaterIsABlindSpot(t *testing.T) {
	t.Parallel()
	s := startStandIn(t, redis7, map[string]string{"slowlog": emptyList})
	collected := startCollecting(t, collectorOf(t, "redis://"+s.address))
	if first := collected.await(1, hasFigures)[0]; blindTo("slow commands")(first) {
		t.Errorf("at first it cannot see %q", first.BlindSpots)
	}
	s.say("slowlog", noPermission)
	collected.await(1, blindTo("the keys of slow commands: the user needs +slowlog|get"))
}

// pollOf gives a node an answer to INFO at some second.
func pollOf(n *node, second int64, fields string) *collect.Poll {
	n.server = parseInfo((&standIn{info: fields}).section(false) + (&standIn{info: fields}).section(true))
	return n.since(n.server.totals(time.Unix(second, 0))).poll
}

func TestAFigureThatStandsStillIsUnknownAndSoIsItsJump(t *testing.T) {
	n := &node{client: &client{}}
	var known, seen []bool
	for second, cpu := range []string{"1.0", "1.1", "1.1", "1.1", "1.1", "1.1", "1.1", "9.0", "9.1"} {
		_, gauged := pollOf(n, int64(second+1), "used_cpu_user:"+cpu).Gauges[series.CPU]
		known, seen = append(known, gauged), append(seen, n.cpu.known())
	}
	if want := []bool{false, true, false, false, false, false, false, false, true}; !slices.Equal(known, want) {
		t.Errorf("the polls with a gauge are %v, want %v", known, want)
	}
	if blind := slices.Index(seen, false); blind != 1+frozenAfter {
		t.Errorf("it is a blind spot from poll %d", blind)
	}
}

func TestLookupsAndLostKeys(t *testing.T) {
	n := &node{client: &client{}}
	for _, c := range []struct {
		second       int64
		info         string
		hits, misses uint64
		lost         alert.LostKeys
	}{
		{1, "run_id:a total_commands_processed:10 keyspace_hits:5 evicted_keys:900 db0:keys=700,expires=1 db3:keys=300", 0, 0, alert.LostKeys{}},
		{2, "run_id:a total_commands_processed:90 keyspace_hits:25 keyspace_misses:30 evicted_keys:940 expired_keys:7 db0:keys=800 db3:keys=300", 20, 30, alert.LostKeys{Evicted: 40, Expired: 7}},
		// A database is flushed.
		{3, "run_id:a total_commands_processed:99 keyspace_hits:25 keyspace_misses:31 evicted_keys:940 expired_keys:17 db0:keys=790", 0, 1, alert.LostKeys{Evicted: 40, Expired: 17, Deleted: 300}},
		// It restarts with few of its keys.
		{60, "run_id:b total_commands_processed:1 db0:keys=90", 0, 0, alert.LostKeys{}},
		{61, "run_id:b total_commands_processed:9 keyspace_misses:8 db0:keys=98", 0, 8, alert.LostKeys{Evicted: 40, Expired: 17, Deleted: 1000}},
		{130, "run_id:b total_commands_processed:10 keyspace_misses:8 db0:keys=98", 0, 0, alert.LostKeys{Deleted: 700}},
		{190, "run_id:b total_commands_processed:11 keyspace_misses:8 db0:keys=98", 0, 0, alert.LostKeys{}},
	} {
		if p := pollOf(n, c.second, c.info); p.Hits != c.hits || p.Misses != c.misses || p.Lost != c.lost {
			t.Errorf("at %d s: got %d hits, %d misses and %+v", c.second, p.Hits, p.Misses, p.Lost)
		}
	}
}
