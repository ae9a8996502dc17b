package redis

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/keyheat/keyheat/internal/base/rediscmd"
)

// logEntries is as many as a log keeps by default.
const logEntries = 128

// The slow log comes first. The others are Valkey's, and give bytes where it gives microseconds.
var logKinds = [...]string{"slow", "large-reply", "large-request"}

const slowLog = 0

// The log cuts an argument after 128 bytes, and a command after 32 arguments.
var cutShort = regexp.MustCompile(`\.\.\. \(\d+ more (bytes|arguments)\)$`)

// A commandLog follows one of a server's logs, and never resets it. Of each entry it keeps the keys, and no value.
type commandLog struct {
	means
	begun  bool
	nextID float64
}

type logEntry struct {
	id, amount      float64
	keys            []string
	written         int // of the keys, from the first
	command, caller string
	kind            int
	weight          float64 // the entries that it stands for
}

// sources are the keys that a command reads, or else those that it writes. Storing a result is seldom what takes the time.
func (e logEntry) sources() []string {
	if e.written < len(e.keys) {
		return e.keys[e.written:]
	}
	return e.keys
}

func slowMicros(entries []logEntry) (sum float64) {
	for _, entry := range entries {
		if entry.kind == slowLog {
			sum += entry.weight * entry.amount
		}
	}
	return sum
}

func (l *commandLog) ask(pipe *pipeline, kind int, server info) *command {
	switch {
	case kind == slowLog:
		return l.means.ask(pipe, "slowlog", "get", logEntries)
	case server.isValkey():
		return l.means.ask(pipe, "commandlog", "get", logEntries, logKinds[kind])
	}
	return nil
}

// read returns the new entries, which stand for no more than the node's requests.
func (l *commandLog) read(asked *command, kind int, requests uint64) []logEntry {
	if !l.took(asked) {
		l.begun = false
		return nil
	}
	list, _ := asked.reply.([]any)
	from, begun := l.nextID, l.begun
	l.begun = true
	if len(list) == 0 {
		return nil
	}
	l.nextID = parseEntry(list[0]).id + 1 // the newest is first
	if !begun || l.nextID <= from {
		return nil
	}
	var fresh []logEntry
	for _, item := range list {
		entry := parseEntry(item)
		if entry.id < from {
			break
		}
		fresh = append(fresh, entry)
	}
	// The ids tell how many entries a full log has dropped, and the others stand for them.
	weight := 1.0
	if len(fresh) == len(list) {
		weight = min(l.nextID-from, max(float64(requests), float64(len(fresh)))) / float64(len(fresh))
	}
	for i := range fresh {
		fresh[i].kind, fresh[i].weight = kind, weight
	}
	return slices.DeleteFunc(fresh, func(entry logEntry) bool { return isOwn(entry.command) })
}

// parseEntry also reads those of Redis Cloud, which have no client, and may have a note of complexity before the arguments.
func parseEntry(reply any) (entry logEntry) {
	const idField, amountField, laterFields = 0, 2, 3
	fields, _ := reply.([]any)
	if len(fields) <= laterFields {
		return entry
	}
	entry = logEntry{id: number(fields[idField]), amount: number(fields[amountField])}
	fields = fields[laterFields:]
	if _, isNote := fields[0].(string); isNote && len(fields) > 1 {
		fields = fields[1:]
	}
	if len(fields) > 1 {
		client, _ := fields[1].(string)
		entry.caller = hostOf(client)
	}
	listed, _ := fields[0].([]any)
	var arguments [][]byte
	for _, argument := range listed {
		text, _ := argument.(string)
		arguments = append(arguments, []byte(text))
	}
	if len(arguments) == 0 {
		return entry
	}
	command := bytes.ToLower(arguments[0])
	keys, written := rediscmd.LookupWithScripts(command).Keys(arguments[1:])
	entry.command, entry.written = string(command), written
	for _, key := range keys {
		if cutShort.Match(key) { // it could slip past a rule that redacts it, so it counts with no name
			key = nil
		}
		entry.keys = append(entry.keys, string(key))
	}
	return entry
}
