package ingest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
)

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"key":"a","x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	padded := func(name string, n int) string { return `{"key":"a","` + name + `":"` + strings.Repeat("x", n) + `"}` }
	for name, c := range map[string]struct {
		line string
		want error
	}{
		"deepest":       {nested(jsontext.MaxNesting), nil},
		"too deep":      {nested(jsontext.MaxNesting + 1), Oversized},
		"far too deep":  {nested(100_000), Oversized},
		"longest key":   {padded("key", MaxKeyBytes), nil},
		"long key":      {padded("key", MaxKeyBytes+1), Oversized},
		"long tenant":   {padded("tenant", MaxLabelBytes+1), Oversized},
		"long caller":   {padded("caller", MaxLabelBytes+1), nil},
		"longest line":  {padded("x", linesize.Max-len(padded("x", 0))), nil},
		"long line":     {padded("x", linesize.Max), Oversized},
		"long OTLP":     {`{"resourceLogs":[],"x":"` + strings.Repeat("x", linesize.Max) + `"}`, nil},
		"largest count": {fmt.Sprintf(`{"key":"a","count":%d}`, int64(MaxCount)), nil},
	} {
		p, _ := NewParser(Config{})
		if _, err := p.Parse([]byte(c.line), nil); fmt.Sprint(err) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestKeysKeepBytesThatAreNotUTF8(t *testing.T) {
	got := transcript(Config{}, []string{"{\"key\":\"\xff\\n\xfe\"}", "{\"key\":\"\xff\"}"})
	if want := []string{"json:", `"\xff\n\xfe"`, `"\xff"`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEndlessNamesAreNotRemembered(t *testing.T) {
	p, _ := NewParser(Config{})
	for i := range 3 * maxMembers {
		records, err := p.Parse(fmt.Appendf(nil, `{"n%d":1,%*s"key":"a"}`, i, i%300, ""), nil)
		if err != nil || string(records[0].Key) != "a" {
			t.Fatal(i, records, err)
		}
	}
	if n := len(p.current.reader.(*jsonReader).root.byLead); n > maxMembers {
		t.Errorf("remembers %d members", n)
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	escaped := [][]byte{[]byte(`{"key":"a\/b","op":"GetItem","ts":1772373727000,"x":{"y":[1]},"cache":"STALE"}`)}
	summed := [][]byte{[]byte(`{"rest":true,"caller":"cart/get.go:42","failed":"twice","count":9,"absorbed":2,"cost_ms":"high","total_cost_ms":7,"span_ms":1000}`)}
	retried := [][]byte{[]byte(`{"request_uri":"/shop.Cart/Get","http_host":"Shop.example:80","method":"POST","status":499,"upstream_response_time":"1.5, 0.2","size":"n/a"}`)}
	squid := [][]byte{[]byte("1772373727.120     10 192.0.2.1 TCP_HIT/200 900 GET http://shop.example/a - HIER_NONE/- text/html")}
	for _, lines := range [][][]byte{nativeLines(), combinedLines(), escaped, summed, retried, squid} {
		p, _ := NewParser(Config{})
		var records []Record
		allocs := testing.AllocsPerRun(2, func() {
			for _, line := range lines {
				records, _ = p.Parse(line, records[:0])
				p.Release()
			}
		})
		if allocs > 0 || len(records) != 1 {
			t.Errorf("%v allocations and %d records for lines like %s", allocs, len(records), lines[0])
		}
	}
}
