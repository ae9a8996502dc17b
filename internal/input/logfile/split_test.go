package logfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSplitLinesAreJoinedThoughWorkersShareTheFile(t *testing.T) {
	const header, pieceBytes = "2026-03-01T14:02:07Z stdout ", 16 << 10
	var log strings.Builder
	var want []string
	lines := 0
	for i := range 3000 {
		if pieces := i % 13; i > 2500 && i%5 == 0 {
			fmt.Fprintf(&log, "%sP {\"note\":\"%s\n", header, strings.Repeat("x", pieceBytes))
			log.WriteString(strings.Repeat(header+"P "+strings.Repeat("x", pieceBytes)+"\n", pieces))
			fmt.Fprintf(&log, "%sF \",\"key\":%d}\n", header, i)
			lines += pieces + 2
		} else {
			fmt.Fprintf(&log, "%sF {\"note\":\"%100s\",\"key\":%d}\n", header, "", i)
			lines++
		}
		want = append(want, fmt.Sprintf("%d@%d", i, lines))
	}
	got, report, err := drain(t, save(t, log.String()), Options{})
	if err != nil || report != "" || !slices.Equal(got, want) {
		t.Errorf("got %d of %d records, with %q and %v", len(got), len(want), report, err)
	}
}

func TestAPieceAtTheEndOfAFileIsCounted(t *testing.T) {
	got := tell(t, "2026-03-01T14:02:07Z stdout F {\"key\":\"a\"}\n2026-03-01T14:02:07Z stdout P {\"key\n", Options{})
	if !strings.HasPrefix(got, "a@1 ") || !strings.Contains(got, "malformed") {
		t.Errorf("got %q", got)
	}
}
