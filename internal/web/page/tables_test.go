package page

import (
	"regexp"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func TestTablesShowTimeErrorsGroupsAndUsualLatency(t *testing.T) {
	s := statustest.Costly("shop", second(1), second(9))
	for _, document := range []string{live(t, second(10), "", s), report(t, s)} {
		reads(t, document, "board:7 p3 800", "item:3 p3 3", "errors/s 3",
			"family requests time with waiting (ms) errors item:* 3,512 880 3 board:* 8 800 –",
			"client requests time with waiting (ms) errors ranks v2 8 800 – web v41", "!tenant requests", "!caller requests",
			"hit ratio mean ms usual ms p99 ms", "905 94% 41 0.3 190")
		if strings.Count(document, `class="page"><th>`) != 1 || !regexp.MustCompile(`class="page"><th>(<a [^>]*>)?<code>ranks v2<`).MatchString(document) {
			t.Error("want the group that the incident names to be coloured, and no other")
		}
	}
}

func TestWhatTheLogLacksHasNoColumn(t *testing.T) {
	reads(t, live(t, second(10), "", statustest.Calm("shop", second(9))), "p99 ms", "!time with waiting (ms)", "!errors", "!mean ms", "!usual ms", "!Top groups")
}

func TestGroupsNamesStayText(t *testing.T) {
	s := statustest.Calm("shop", second(9))
	for _, text := range statustest.AwkwardKeys() {
		s.Groups = append(s.Groups, status.Group{Of: status.OfCaller, Name: text, Rates: measure.Rates{measure.Requests: 1}})
	}
	document := live(t, second(10), "", s)
	reads(t, document, "<script>alert(1)</script>")
	for _, raw := range []string{"<img", "<script>alert", "<!channel", `"b"`, "\x1b", "\xff", "\u202e"} {
		if strings.Contains(document, raw) {
			t.Errorf("the document has %q", raw)
		}
	}
}
