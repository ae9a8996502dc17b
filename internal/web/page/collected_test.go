package page

import (
	"fmt"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func TestAnUnreachableNodeIsSaidFirstAndIsNotGreen(t *testing.T) {
	s := statustest.Calm("shop", second(60))
	s.Unreachable = []status.Unreachable{{Node: "10.0.0.5:6379", Since: second(20), Problem: "connection refused"}}
	document := live(t, second(61), "", s)
	reads(t, document, "1 node unreachable keyheat has not been able to read 10.0.0.5:6379 on shop since 12:00:20", "connection refused", "!Nothing is firing")
	if !strings.Contains(document, `<header id="top" class="unknown">`) {
		t.Error("the page is not marked as unknown")
	}
	reads(t, live(t, second(200), "", s), "Nobody is known to be watching", "!unreachable")

	for i := range 9 {
		s.Unreachable = append(s.Unreachable, status.Unreachable{Node: fmt.Sprint("node-", i), Since: second(30)})
	}
	reads(t, live(t, second(61), "", s), "10 nodes unreachable", "7 more", "node-8")
}

func TestACollectedSourceSaysWhatIsUnknown(t *testing.T) {
	s := statustest.Calm("shop", second(60))
	s.BlindSpots, s.Partitions = []string{"the CPU, which the server hides"}, []status.Partition{{Name: "n1", Rates: s.Total, LatencyMS: new(0.25)}}
	board, p := status.NewBoard(), policy.Default("shop")
	board.Put(s)
	if err := p.Sources[0].CollectFrom(policy.Collect{URL: "redis://127.0.0.1:1"}); err != nil {
		t.Fatal(err)
	}
	document := overview(t, liveOver(board, p, second(61)), Overview{})
	reads(t, document, "Nothing is firing", "It cannot see the CPU, which the server hides.", "probes' mean ms CPU", "0.25 unknown")
	if !strings.Contains(document, `class="more"><summary>What the collector cannot see`) {
		t.Error("the blind spots are not folded away")
	}
	reads(t, live(t, second(61), "", statustest.Calm("shop", second(60))), "!probes", "!unknown", "!cannot see")
}
