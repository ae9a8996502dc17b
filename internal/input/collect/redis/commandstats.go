package redis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/rediscmd"
)

// commandStats are the calls and time of each command, by its name in lower case.
type commandStats map[string]commandStat

type commandStat struct{ calls, micros float64 }

func (i info) commandStats() commandStats {
	all := commandStats{}
	for field, text := range i {
		name, isCommand := strings.CutPrefix(field, "cmdstat_")
		var calls, micros uint64
		if _, err := fmt.Sscanf(text, "calls=%d,usec=%d", &calls, &micros); isCommand && err == nil {
			name, _, _ = strings.Cut(name, "|") // a subcommand
			all[name] = commandStat{all[name].calls + float64(calls), all[name].micros + float64(micros)}
		}
	}
	return all
}

func (all commandStats) since(before commandStats) commandStats {
	gains := commandStats{}
	for name, now := range all {
		if now.micros > before[name].micros || now.calls > before[name].calls {
			gains[name] = commandStat{max(now.calls-before[name].calls, 0), max(now.micros-before[name].micros, 0)}
		}
	}
	return gains
}

// A commandTime keeps scripts and transactions apart, since their calls are counted with them, and again by themselves.
type commandTime struct{ plain, nesting float64 }

func (t *commandTime) add(command string, micros float64) {
	if command == "exec" || rediscmd.RunsScript(command) {
		t.nesting += micros
	} else {
		t.plain += micros
	}
}

// total is the least time that they took.
func (t commandTime) total() float64 { return max(t.plain, t.nesting) }

func (all commandStats) micros() float64 {
	var t commandTime
	for name, stat := range all {
		t.add(name, stat.micros)
	}
	return t.total()
}

// isOwn reports a command that keyheat sends again and again, and so never blames.
func isOwn(command string) bool {
	switch command {
	case "ping", "hello", "info", "auth", "select", "slowlog", "commandlog", "hotkeys", "cluster", "memory", "monitor", "reset", "quit":
		return true
	}
	return false
}

// leading is the command with the most of something, or "" if there is none.
func (all commandStats) leading(amount func(commandStat) float64) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), isOwn)
	if len(names) == 0 {
		return ""
	}
	return slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(amount(all[a]), amount(all[b])) })
}

// writeShare is of the time of the commands that have keys.
func (all commandStats) writeShare() (share float64, known bool) {
	var writing, keyed float64
	for name, stat := range all {
		command := rediscmd.Lookup([]byte(name))
		if command.Known() {
			keyed += stat.micros
		}
		if command.Writes() {
			writing += stat.micros
		}
	}
	return writing / max(keyed, 1), keyed > 0
}
