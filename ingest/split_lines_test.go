package ingest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/base/linesize"
)

// runtimes write a line as each container runtime does.
var runtimes = map[string]func(line string) []string{
	"docker": func(line string) (pieces []string) {
		for piece := range slices.Chunk([]byte(line+"\n"), pieceBytes) {
			text, _ := json.Marshal(string(piece))
			pieces = append(pieces, fmt.Sprintf(`{"log":%s,"stream":"stdout"}`, text))
		}
		return pieces
	},
	"containerd": func(line string) (pieces []string) {
		for ; len(line) > pieceBytes; line = line[pieceBytes:] {
			pieces = append(pieces, "2026-03-01T14:02:07Z stdout P "+line[:pieceBytes])
		}
		return append(pieces, "2026-03-01T14:02:07Z stdout F "+line)
	},
}

func padded(key string, length int) string {
	end := `","key":"` + key + `"}`
	return `{"note":"` + strings.Repeat("é ", length)[:length-len(end)-len(`{"note":"`)] + end
}

func keysAndReasons(lines []string) (told []string) {
	p, _ := NewParser(Config{})
	tell := func(records []Record, err error) {
		for _, r := range records {
			told = append(told, string(r.Key))
		}
		for _, why := range p.Skipped() {
			told = append(told, string(why))
		}
		if p.Release(); err != nil {
			told = append(told, err.Error())
		}
	}
	for _, line := range lines {
		tell(p.Parse([]byte(line), nil))
		tell(p.Flush(nil), nil)
	}
	tell(p.End(nil), nil)
	return told
}

func TestSplitLinesOfAnyLengthAreJoined(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for name, split := range runtimes {
		var lines, want []string
		for i := range 60 {
			length := 100 + random.IntN(5*pieceBytes)
			if i < 20 {
				length = pieceBytes - 10 + i
			}
			want = append(want, fmt.Sprint(i))
			lines = append(lines, split(padded(want[i], length))...)
		}
		if got := keysAndReasons(lines); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestSplitLinesThatAreTooLongOrUnfinishedAreCounted(t *testing.T) {
	for name, split := range runtimes {
		lines := slices.Concat(split(padded("a", 100)), split(padded("b", 2*linesize.Max)), split(padded("c", 100)), split(padded("d", 2*pieceBytes))[:1])
		if got, want := keysAndReasons(lines), []string{"a", "oversized", "c", "malformed"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlySoManySplitLinesWait(t *testing.T) {
	p, _ := NewParser(Config{})
	dropped := 0
	for i := range 3 * maxSplitLines {
		if _, err := p.Parse(fmt.Appendf(nil, `{"container_id":"%d","logtag":"P","log":"{"}`, i), nil); err != nil {
			t.Fatal(err)
		}
		dropped += len(p.Skipped())
	}
	if len(p.splitLines) != maxSplitLines || dropped != 2*maxSplitLines {
		t.Errorf("%d wait, and %d were dropped", len(p.splitLines), dropped)
	}
}
