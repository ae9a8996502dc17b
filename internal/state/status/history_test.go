package status_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/property"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func TestLiveHistoryKeepsAQuarterOfAnHour(t *testing.T) {
	board := status.NewBoard()
	for i := range 3600 {
		board.Put(statustest.Calm("shop", second(i+1)))
	}
	h := board.View("shop").History
	if first := h.Columns[0].End; len(h.Columns) != 120 || !first.Add(-h.Step).Equal(second(3600-16*60)) {
		t.Errorf("%d columns of %v, from %v", len(h.Columns), h.Step, first)
	}
}

func TestRepeatedWindowCountsOnce(t *testing.T) {
	board, s := status.NewBoard(), statustest.Calm("shop", second(1))
	for range 5 {
		s.Published = s.Published.Add(time.Second)
		board.Put(s)
	}
	if c := board.View("shop").History.Columns; len(c) != 1 || c[0].Requests != s.Total[0] {
		t.Errorf("got %+v", c)
	}
}

func TestLiveHistoryRecoversFromAWildTime(t *testing.T) {
	board := status.NewBoard()
	for i, at := range []time.Time{second(1), second(1e8), second(2), second(3)} {
		s := statustest.Calm("shop", second(i))
		s.At = at
		board.Put(s)
	}
	if h := board.View("shop").History; len(h.Columns) != 2 || h.Step != time.Second {
		t.Errorf("%d columns of %v", len(h.Columns), h.Step)
	}
}

func TestReportHistoryCoversAnySpanAndKeepsOneHotWindow(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		gaps := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(1, 5), rapid.IntRange(1, 1e7)), 1, 300).Draw(t, "gaps")
		hot := rapid.IntRange(0, len(gaps)-1).Draw(t, "hot")
		board, at := status.NewReportBoard(), second(0)
		var hotAt time.Time
		for i, gap := range gaps {
			at = at.Add(time.Duration(gap) * time.Second)
			s := statustest.Calm("shop", at)
			if i == hot {
				s, hotAt = statustest.Hot("shop", at, at, "k", 900), at
			}
			board.Put(s)
		}
		h := board.View("shop").History
		holds := func(c status.Column, at time.Time) bool { return !at.After(c.End) && at.After(c.End.Add(-h.Step)) }
		if len(h.Columns) > 120 || !holds(h.Columns[0], second(gaps[0])) || !holds(h.Columns[len(h.Columns)-1], at) {
			t.Fatalf("%d columns of %v do not fit the span", len(h.Columns), h.Step)
		}
		for _, c := range h.Columns {
			if c.Partitions["p3"].Strained != holds(c, hotAt) {
				t.Fatalf("hot at %v, but the column to %v has %+v", hotAt, c.End, c.Partitions["p3"])
			}
		}
	})
}

func TestEndlessPartitionsDoNotCrowdOutAStrainedOne(t *testing.T) {
	board := status.NewReportBoard()
	board.Put(statustest.Hot("shop", second(0), second(0), "k", 900))
	for i := range 5000 {
		s := statustest.Calm("shop", second(i))
		for j := range s.Partitions {
			s.Partitions[j].Name = fmt.Sprint(i, "-", j)
		}
		board.Put(s)
	}
	columns := board.View("shop").History.Columns
	for _, c := range columns {
		if len(c.Partitions) > 2*status.MaxPartitions {
			t.Fatalf("a column has %d partitions", len(c.Partitions))
		}
	}
	if !columns[0].Partitions["p3"].Strained {
		t.Error("the strained partition is gone")
	}
}
