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
