package ingest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/keyheat/keyheat/internal/base/cachewords"
)

// An example is a block of a file in testdata/cases: a "== title", then an
// optional "config" line in YAML, lines of the log after "< ", and what they
// give after "> ". A line after "<< " is quoted as in JSON.
type example struct {
	title  string
	config Config
	lines  []string
	want   []string
}

func readExamples(t testing.TB, pattern string) (examples []example) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("testdata", "cases", pattern+".txt"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		for line := range strings.Lines(string(text)) {
			mark, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			if mark == "==" {
				examples = append(examples, example{title: filepath.Base(path) + "/" + rest})
			}
			switch e := &examples[len(examples)-1]; mark {
			case "config":
				err = yaml.Unmarshal([]byte(rest), &e.config)
			case "<<":
				err = json.Unmarshal([]byte(rest), &rest)
				fallthrough
			case "<":
				e.lines = append(e.lines, rest)
			case ">":
				e.want = append(e.want, rest)
			}
			if err != nil {
				break
			}
		}
		if err != nil {
			t.Fatal(path, err)
		}
	}
	if len(examples) == 0 {
		t.Fatal("no examples match", pattern)
	}
	return examples
}

func show(r Record) string {
	parts := []string{fmt.Sprintf("%q", r.Key)}
	add := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	has := func(f Field) bool { return r.Has&f != 0 }
	add(has(FieldTime), "%s", strings.TrimPrefix(time.Unix(0, r.UnixNano).UTC().Format(time.RFC3339Nano), "2026-03-01T"))
	add(has(FieldOp) && !r.Write && !r.Internal, "read")
	add(r.Internal, "internal")
	add(r.Write, "write")
	add(has(FieldPartition), "partition=%s", r.Partition)
	add(has(FieldTenant), "tenant=%s", r.Tenant)
	add(has(FieldClient), "client=%s", r.Client)
	add(has(FieldVersion), "version=%s", r.Version)
	add(has(FieldCaller), "caller=%s", r.Caller)
	add(len(r.Route) > 0, "route=%s", r.Route)
	add(has(FieldBytes), "%dB", r.Bytes)
	add(has(FieldLatency), "%.6gms", r.LatencyMS)
	add(has(FieldCost), "cost=%.6gms", r.CostMS)
	add(r.SpanMS != 0, "span=%.6gms", r.SpanMS)
	add(has(FieldUnits), "%gu", r.Units)
	add(r.Count != 1, "x%d", r.Count)
	add(r.Absorbed != 0, "absorbed=%d", r.Absorbed)
	add(has(FieldCache), "%s", [...]string{"uncached", "hit", "miss"}[r.Cache])
	add(r.Bypassed, "bypassed")
	add(has(FieldThrottled) && !r.Throttled && !r.Failed, "served")
	add(has(FieldFailed) && !has(FieldThrottled) && !r.Failed, "succeeded")
	add(r.Failed && !r.Abandoned, "failed")
	add(r.Abandoned, "abandoned")
	add(r.Throttled, "throttled")
	add(r.Rest, "rest")
	add(r.Consistent, "consistent")
	add(r.Transaction, "transaction")
	return strings.Join(parts, " ")
}

// transcript parses lines and tells what came of them. It shows the records
// last of all, so that one which a later line has spoilt is noticed.
func transcript(cfg Config, lines []string) []string {
	cfg.Lookahead = true
	p, err := NewParser(cfg)
	if err != nil {
		return []string{"refused: " + err.Error()}
	}
	var told []string
	var records []Record
	var places []int
	format := ""
	for _, line := range lines {
		before := len(records)
		if records, err = p.Parse([]byte(line), records); len(records) > before && p.Format() != format {
			format = p.Format()
			told = append(told, format+":")
		}
		for range records[before:] {
			places, told = append(places, len(told)), append(told, "")
		}
		for _, why := range p.Skipped() {
			told = append(told, string(why))
		}
		if err != nil {
			told = append(told, err.Error())
		}
	}
	for records = p.Flush(records); len(places) < len(records); told = append(told, "") {
		places = append(places, len(told))
	}
	for i, r := range records {
		told[places[i]] = show(r)
	}
	if len(records) == 0 {
		return append(told, p.Explain().Error())
	}
	for _, field := range p.Unmatched() {
		told = append(told, "unmatched "+field)
	}
	for _, field := range p.Ignored() {
		told = append(told, "ignored "+field)
	}
	words := cachewords.Counts{}
	p.TakeUnknownCacheWords(words.Add)
	if len(words) > 0 {
		told = append(told, fmt.Sprint("unknown ", words))
	}
	return told
}

func TestExamples(t *testing.T) {
	for _, e := range readExamples(t, "*") {
		t.Run(e.title, func(t *testing.T) {
			got, want := strings.Join(transcript(e.config, e.lines), "\n> "), strings.Join(e.want, "\n> ")
			if got != want {
				t.Errorf("got\n> %s\nwant\n> %s", got, want)
			}
		})
	}
}
