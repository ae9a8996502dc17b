package redis

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const microsPerSecond, microsPerMS = 1e6, 1e3

// An info is the reply to INFO, by field.
type info map[string]string

func parseInfo(text string) info {
	fields := info{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			fields[name] = value
		}
	}
	return fields
}

// parseFields reads a value such as keys=3,expires=0.
func parseFields(text string) info {
	fields := info{}
	for field := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	return fields
}

// sum is 0 for fields that are absent.
func (i info) sum(names ...string) (sum float64) {
	for _, name := range names {
		sum += parseAmount(i[name])
	}
	return sum
}

func parseAmount(text string) float64 {
	amount, _ := strconv.ParseFloat(text, 64)
	if amount > 0 && amount < math.MaxInt64 {
		return amount
	}
	return 0
}

func (i info) clustered() bool { return i["cluster_enabled"] == "1" }

func (i info) isValkey() bool { return i["valkey_version"] != "" }

func (i info) isDragonfly() bool { return i["dragonfly_version"] != "" }

// product goes by a server's own version, since each also claims to be some Redis.
func (i info) product() string {
	for _, name := range []string{"Dragonfly", "Upstash", "Valkey"} {
		if version := i[strings.ToLower(name)+"_version"]; version != "" {
			return name + " " + strings.TrimPrefix(version, "df-v")
		}
	}
	return "Redis " + i["redis_version"]
}

func (i info) mayHaveHotKeys() bool {
	from := func(field string, major, minor int) bool {
		var has [2]int
		_, _ = fmt.Sscanf(i[field], "%d.%d", &has[0], &has[1]) // what is absent is 0.0
		return has[0] > major || has[0] == major && has[1] >= minor
	}
	return from("redis_version", 8, 6) || from("valkey_version", 9, 2)
}

// spins reports a server whose only CPU time includes threads that wait by spinning: Valkey 8.0 to 9.0, and Redis 6.0.
func (i info) spins() bool {
	threaded := i.sum("io_threads_active", "io_threaded_reads_processed", "io_threaded_writes_processed") > 0
	return threaded && i["used_active_time_main_thread"] == "" && (i.isValkey() || i["used_cpu_user_main_thread"] == "")
}

// keys is of all databases.
func (i info) keys() (sum float64) {
	for field, text := range i {
		if strings.HasPrefix(field, "db") {
			sum += parseFields(text).sum("keys")
		}
	}
	return sum
}

// workByCommand leaves out the time of probes, and any time that is not the server's work.
func (i info) workByCommand() commandStats {
	all := i.commandStats()
	for name, stat := range all {
		if name == "ping" || name == "hello" || i.isDragonfly() {
			all[name] = commandStat{calls: stat.calls}
		}
	}
	return all
}

// totals are a node's running counts at one moment.
type totals struct {
	run         string    // it changes with a restart, or another server behind the address
	at          time.Time // by keyheat's clock
	clockMicros float64   // by the server's, or 0
	uptime      float64   // in seconds, or 0

	commands, bytes        float64
	streamBytes            float64 // those of replication
	hits, misses           float64
	keys, evicted, expired float64
	byCommand              commandStats
	// busyMicros has each count of the main thread's work. Where the host is short of CPU, the clock shows more than CPU time does.
	// Both are 0 where the server has no true count.
	busyMicros [2]float64
}

func (i info) totals(at time.Time) totals {
	t := totals{
		run: i["run_id"], at: at, clockMicros: i.sum("server_time_usec"), uptime: i.sum("uptime_in_seconds"),
		commands: i.sum("total_commands_processed"), bytes: i.sum("total_net_input_bytes", "total_net_output_bytes"),
		streamBytes: i.sum("total_net_repl_input_bytes", "total_net_repl_output_bytes"), byCommand: i.workByCommand(),
		hits: i.sum("keyspace_hits"), misses: i.sum("keyspace_misses"),
		keys: i.keys(), evicted: i.sum("evicted_keys"), expired: i.sum("expired_keys"),
	}
	switch {
	case i.isDragonfly(), i.spins():
	case i["used_active_time_main_thread"] != "": // with I/O threads, Valkey's main thread spins while it waits
		t.busyMicros[0] = microsPerSecond * i.sum("used_active_time_main_thread")
	case i["used_cpu_user_main_thread"] != "":
		t.busyMicros[0] = microsPerSecond * i.sum("used_cpu_user_main_thread", "used_cpu_sys_main_thread")
		t.busyMicros[1] = i.sum("eventloop_duration_sum")
	default:
		t.busyMicros[0] = microsPerSecond * i.sum("used_cpu_user", "used_cpu_sys")
	}
	return t
}

// follows is false after a restart, and after CONFIG RESETSTAT.
func (t totals) follows(before totals) bool {
	return !before.at.IsZero() && t.run == before.run && t.commands >= before.commands && t.byCommand.micros() >= before.byCommand.micros()
}

// busySince is the share of the time for which the main thread had work.
func (t totals) busySince(before totals) float64 {
	elapsed := t.clockMicros - before.clockMicros
	if elapsed <= 0 || math.Mod(elapsed, microsPerSecond) == 0 { // some clocks have only whole seconds
		elapsed = float64(t.at.Sub(before.at).Microseconds())
	}
	busy := max(t.busyMicros[0]-before.busyMicros[0], t.busyMicros[1]-before.busyMicros[1], t.byCommand.since(before.byCommand).micros())
	return min(busy/max(elapsed, 1), 1)
}
