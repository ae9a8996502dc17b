package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/keyheat/keyheat/internal/base/clock"
	"github.com/keyheat/keyheat/internal/base/jsontext"
)

// fuzzExamples mutates the logs of one file of examples, each under its own config.
func fuzzExamples(f *testing.F, name string) {
	examples := readExamples(f, name)
	for i, e := range examples {
		f.Add(uint(i), []byte(strings.Join(e.lines, "\n")))
	}
	f.Fuzz(func(t *testing.T, which uint, text []byte) {
		config := examples[which%uint(len(examples))].config
		config.Lookahead = which%2 == 0
		p, err := NewParser(config)
		if err != nil {
			return
		}
		rejected := false
		for line := range bytes.Lines(text) {
			original := bytes.Clone(line)
			records, err := p.Parse(line, nil)
			if _, isReason := errors.AsType[Reason](err); err != nil && (!isReason || len(records) > 0) {
				t.Fatalf("%q gave %d records and %v", line, len(records), err)
			}
			if !bytes.Equal(line, original) {
				t.Fatalf("%q was changed", original)
			}
			for _, r := range records {
				checkRecord(t, r)
			}
			rejected = rejected || err != nil
			p.Unfinished(line)
		}
		if why := p.Explain(); (why != nil) != rejected || p.ExplainTime() == nil {
			t.Fatalf("a line was rejected: %t; the explanation is %v", rejected, why)
		}
	})
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

func checkRecord(t *testing.T, r Record) {
	if (len(r.Key) == 0) != r.Rest || (r.Count == 0 && r.Has&FieldCost == 0) || (r.Failed && (r.Throttled || r.Has&FieldFailed == 0)) ||
		(len(r.Caller) > 0) != (r.Has&FieldCaller != 0) || (r.Bypassed && r.Cache != CacheNone) || (r.Abandoned && !r.Failed) {
		t.Fatalf("at odds with itself: %+v", r)
	}
	if len(r.Caller) > MaxLabelBytes || r.Absorbed > r.Count || !(r.CostMS >= 0 && r.SpanMS >= 0) || len(r.Key) > MaxKeyBytes || r.Count > MaxCount || r.Bytes > MaxBytes ||
		r.UnixNano < 0 || r.UnixNano > clock.LatestSecond*1e9 || r.LatencyMS < 0 || r.Units < 0 || math.IsNaN(r.LatencyMS+r.Units) {
		t.Fatalf("out of range: %+v", r)
	}
	if len(r.Op) > MaxOpBytes || len(r.Route) > MaxRouteBytes || len(r.Op) > 0 && !plainName.Match(r.Op) {
		t.Fatalf("the operation %q, on the route %q", r.Op, r.Route)
	}
}

func FuzzJSON(f *testing.F)     { fuzzExamples(f, "json") }
func FuzzSums(f *testing.F)     { fuzzExamples(f, "sums") }
func FuzzCallers(f *testing.F)  { fuzzExamples(f, "callers") }
func FuzzWrappers(f *testing.F) { fuzzExamples(f, "wrappers") }
func FuzzCSV(f *testing.F)      { fuzzExamples(f, "csv") }
func FuzzCombined(f *testing.F) { fuzzExamples(f, "combined") }
func FuzzNginx(f *testing.F)    { fuzzExamples(f, "nginx") }
func FuzzProxies(f *testing.F)  { fuzzExamples(f, "proxies") }
func FuzzStores(f *testing.F)   { fuzzExamples(f, "stores") }
func FuzzBatches(f *testing.F)  { fuzzExamples(f, "batches") }
func FuzzPrefixes(f *testing.F) { fuzzExamples(f, "prefixes") }
func FuzzCache(f *testing.F)    { fuzzExamples(f, "cache") }
func FuzzLogfmt(f *testing.F)   { fuzzExamples(f, "logfmt") }
func FuzzW3C(f *testing.F)      { fuzzExamples(f, "w3c") }
func FuzzRoutes(f *testing.F)   { fuzzExamples(f, "routes") }
func FuzzRetries(f *testing.F)  { fuzzExamples(f, "retries") }
func FuzzEndings(f *testing.F)  { fuzzExamples(f, "endings") }
func FuzzHosts(f *testing.F)    { fuzzExamples(f, "hosts") }
func FuzzLayouts(f *testing.F)  { fuzzExamples(f, "layouts") }
func FuzzHints(f *testing.F)    { fuzzExamples(f, "hints") }
func FuzzPieces(f *testing.F)   { fuzzExamples(f, "pieces") }

func FuzzLogFormat(f *testing.F) {
	for _, e := range readExamples(f, "nginx") {
		for _, line := range e.lines {
			f.Add(e.config.LogFormat, []byte(line))
		}
	}
	f.Fuzz(func(t *testing.T, format string, line []byte) {
		if p, err := NewParser(Config{LogFormat: format}); err == nil {
			records, _ := p.Parse(line, nil)
			for _, r := range records {
				checkRecord(t, r)
			}
		}
	})
}

// FuzzScanner holds the scanner to encoding/json, on a line that follows another
// whose order of fields it has learnt.
func FuzzScanner(f *testing.F) {
	previous := `{"key":"a","in":{"tenant":"b"},"x":[1,2.5e-3,true,null]}`
	for _, e := range readExamples(f, "json") {
		for _, line := range e.lines {
			f.Add([]byte(previous), []byte(line))
			f.Add([]byte(line), []byte(previous))
			f.Add([]byte(line), []byte(line))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		p := &Parser{workspace: new(workspace)}
		r := newJSONReader([]source{{role: roleKey, names: "key"}, {role: roleTenant, names: "in.tenant"}}, new(settings))
		for _, line := range [][]byte{first, second, second} {
			if line = bytes.Trim(line, " \t\r\n"); len(line) == 0 {
				continue
			}
			err := r.scan(p, line)
			var object map[string]json.RawMessage
			valid := line[0] == '{' && json.Unmarshal(line, &object) == nil
			if errors.Is(err, Oversized) && bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) > jsontext.MaxNesting {
				continue
			}
			if valid != (err == nil) {
				t.Fatalf("%q: got %v, but valid is %v", line, err, valid)
			}
			if valid && utf8.Valid(line) {
				var inner map[string]json.RawMessage
				_ = json.Unmarshal(object["in"], &inner) // it need not be an object
				checkCell(t, &p.row, roleKey, object["key"])
				if object["in.tenant"] == nil {
					checkCell(t, &p.row, roleTenant, inner["tenant"])
				}
			}
		}
	})
}

func checkCell(t *testing.T, r *row, which role, raw json.RawMessage) {
	want := string(raw)
	if len(raw) == 0 || raw[0] == '{' || raw[0] == '[' || raw[0] == 'n' {
		return
	}
	if raw[0] == '"' && json.Unmarshal(raw, &want) != nil || want == "" || want == "-" {
		return
	}
	if !r.filled.has(which) || string(r.cells[which].text) != want {
		t.Fatalf("got %q, want %q", r.cells[which].text, want)
	}
}
