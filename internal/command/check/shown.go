package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy/place"
)

const (
	rowsShown    = 5
	maxCellRunes = 48
)

type request = place.Request

// A column is one of a record's fields.
type column struct {
	field, heading string
	always         bool // shown even when no record has it, since verdicts are lost without it
	has            func(*request) bool
	text           func(*request) string
}

func given(field ingest.Field) func(*request) bool {
	return func(r *request) bool { return r.Has&field != 0 }
}

func printable(name []byte) string { return cmp.Or(phrase.Printable(string(name), maxCellRunes), "-") }
func millis(ms float64) string     { return humanize.FtoaWithDigits(ms, 2) }

var recordColumns = []column{
	{"op", "OP", true, given(ingest.FieldOp), func(r *request) string { return map[bool]string{false: "read", true: "write"}[r.Write] }},
	{"partition", "PARTITION", true, func(r *request) bool { return len(r.Partition) > 0 }, func(r *request) string { return printable(r.Partition) }},
	{"tenant", "TENANT", true, given(ingest.FieldTenant), func(r *request) string { return printable(r.Tenant) }},
	{"client", "CLIENT", false, given(ingest.FieldClient), func(r *request) string { return printable(r.Client) }},
	{"version", "VERSION", true, given(ingest.FieldVersion), func(r *request) string { return printable(r.Version) }},
	{"caller", "CALLER", false, given(ingest.FieldCaller), func(r *request) string { return printable(r.Caller) }},
	{"count", "COUNT", false, func(r *request) bool { return r.Count != 1 }, func(r *request) string { return fmt.Sprint(r.Count) }},
	{"absorbed", "ABSORBED", false, func(r *request) bool { return r.Absorbed > 0 }, func(r *request) string { return fmt.Sprint(r.Absorbed) }},
	{"span_ms", "SPAN MS", false, func(r *request) bool { return r.SpanMS > 0 }, func(r *request) string { return millis(r.SpanMS) }},
	{"bytes", "BYTES", true, given(ingest.FieldBytes), func(r *request) string { return fmt.Sprint(r.Bytes) }},
	{"latency_ms", "MS", true, given(ingest.FieldLatency), func(r *request) string { return millis(r.LatencyMS) }},
	{"cost_ms", "COST MS", false, given(ingest.FieldCost), func(r *request) string { return millis(r.CostMS) }},
	{"cache", "CACHE", true, given(ingest.FieldCache), cacheOutcome},
	{"throttled", "THROTTLED", true, given(ingest.FieldThrottled), func(r *request) string { return fmt.Sprint(r.Throttled) }},
	{"failed", "FAILED", true, given(ingest.FieldFailed), func(r *request) string { return fmt.Sprint(r.Failed) }},
	{"rest", "REST", false, func(r *request) bool { return r.Rest }, func(*request) string { return "true" }},
}

func cacheOutcome(r *request) string {
	if r.Bypassed {
		return "bypass"
	}
	return [...]string{ingest.CacheNone: "-", ingest.CacheHit: "hit", ingest.CacheMiss: "miss"}[r.Cache]
}

// shown keeps the newest records as the policy lets them be seen, and which fields any record had.
type shown struct {
	placer   place.Placer
	families family.Namer
	request  place.Request
	rows     []row
	found    uint32 // a bit for each column
}

type row struct {
	at          int64
	key, family string
	cells       []string // one for each column
}

func (s *shown) add(record *ingest.Record) {
	r := &s.request
	s.placer.Place(r, record)
	for i, c := range recordColumns {
		if c.has(r) {
			s.found |= 1 << i
		}
	}
	if len(s.rows) == rowsShown && r.UnixNano < s.rows[0].at {
		return
	}
	newest := row{at: r.UnixNano, key: printable(r.Key), family: printable(s.families.Append(nil, r.Key))}
	if len(r.Route) > 0 {
		newest.family = printable(r.Route)
	}
	for _, c := range recordColumns {
		cell := "-"
		if c.has(r) {
			cell = c.text(r)
		}
		newest.cells = append(newest.cells, cell)
	}
	s.rows = append(s.rows, newest)
	slices.SortStableFunc(s.rows, func(a, b row) int { return cmp.Compare(a.at, b.at) })
	s.rows = s.rows[max(len(s.rows)-rowsShown, 0):]
}

func (s *shown) fields() []string {
	names := []string{"key"}
	for i, c := range recordColumns {
		if s.found&(1<<i) != 0 {
			names = append(names, c.field)
		}
	}
	return names
}

func (s *shown) table() [][]string {
	lines := [][]string{{"TIME (UTC)", "KEY", "FAMILY"}}
	for _, r := range s.rows {
		lines = append(lines, []string{time.Unix(0, r.at).UTC().Format("2006-01-02 15:04:05.000"), r.key, r.family})
	}
	for i, c := range recordColumns {
		if !c.always && s.found&(1<<i) == 0 {
			continue
		}
		lines[0] = append(lines[0], c.heading)
		for j, r := range s.rows {
			lines[j+1] = append(lines[j+1], r.cells[i])
		}
	}
	return lines
}
