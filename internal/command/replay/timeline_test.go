package replay_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/command/replay"
	"github.com/keyheat/keyheat/internal/testkit"
)

func itemsOf(t *testing.T, timeline *replay.Timeline[string]) (items []string) {
	t.Helper()
	testkit.Must(t, timeline.Each(func(item string) error {
		items = append(items, item)
		return nil
	}))
	return items
}

func TestATimelineMergesByTimeAndKeepsEachSourceInOrder(t *testing.T) {
	timeline := replay.NewTimeline[string](1 << 20)
	for source, seconds := range [][]int{{5, 9, 7}, {}, {1, 5, 8, 20}} {
		timeline.NextSource()
		for _, second := range seconds {
			testkit.Must(t, timeline.Add(at(second), fmt.Sprintf("%c%d", 'a'+source, second)))
		}
		testkit.Must(t, timeline.Add(replay.Last, fmt.Sprintf("%c", 'A'+source)))
	}
	timeline.NextSource()
	if got, want := strings.Join(itemsOf(t, timeline), " "), "c1 a5 c5 c8 a9 a7 c20 A B C"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFullTimelineGivesWhatItTook(t *testing.T) {
	const maxBytes, leastBytesAnItem = 100_000, 16
	timeline := replay.NewTimeline[string](maxBytes)
	timeline.NextSource()
	taken := 0
	for ; !errors.Is(timeline.Add(at(taken), rand.Text()), replay.ErrTimelineFull); taken++ {
		if taken > 2*maxBytes/leastBytesAnItem {
			t.Fatal("it never fills")
		}
	}
	if given := len(itemsOf(t, timeline)); given != taken || taken == 0 {
		t.Errorf("it took %d, and gives %d", taken, given)
	}
}
