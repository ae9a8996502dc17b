package page

import (
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func presentTimelineOf(l Live, span time.Duration) *timeline {
	return l.presentTimeline(l.Sources[0], zoomFor(span, 0), "./")
}

func TestAnIncidentIsShownAsItStoodAndNotWhileItWasCalm(t *testing.T) {
	update := func(seq, at int, state alert.State, reopened, ended time.Time) alert.Incident {
		return alert.Incident{Seq: seq, State: state, StartedAt: second(0), At: second(at), ReopenedAt: reopened, EndedAt: ended}
	}
	var never time.Time
	updates := []alert.Incident{
		update(1, 9, alert.Firing, never, never), update(2, 40, alert.Firing, never, never), update(3, 90, alert.Resolved, never, second(60)),
		update(4, 209, alert.Firing, second(200), never), update(5, 300, alert.Resolved, second(200), second(240)),
	}
	for at, want := range map[int]int{0: 1, 39: 1, 40: 2, 60: 2, 61: 0, 199: 0, 200: 4, 240: 4, 241: 0} {
		if then, wasFiring := asOf(updates, second(at)); wasFiring != (want > 0) || wasFiring && then.Seq != want {
			t.Errorf("at %d s: update %d, firing %t; want update %d", at, then.Seq, wasFiring, want)
		}
	}
	if then, wasFiring := asOf(updates[4:], second(30)); !wasFiring || then.Seq != 5 {
		t.Errorf("with only its last update kept: update %d, firing %t", then.Seq, wasFiring)
	}
}

func TestRollUpsFillWhatTheBoardLacksAndLeaveRealGaps(t *testing.T) {
	type seconds struct{ from, to int }
	for name, c := range map[string]struct {
		recorded, onBoard []seconds
		every, runs       int
	}{
		"no status yet":    {[]seconds{{1, 600}}, nil, 1, 1},
		"a new replica":    {[]seconds{{1, 590}}, []seconds{{555, 600}}, 1, 1},
		"compacted":        {[]seconds{{1, 590}}, []seconds{{90, 90}, {555, 600}}, 1, 1},
		"nobody watched":   {[]seconds{{1, 200}, {400, 590}}, []seconds{{555, 600}}, 1, 2},
		"windows of 1 min": {[]seconds{{60, 540}}, []seconds{{540, 600}}, 60, 1},
	} {
		board, p := status.NewBoard(), policy.Default("shop")
		p.Detect.Window = time.Duration(c.every) * time.Second
		each := func(spans []seconds, take func(status.Snapshot)) {
			for _, s := range spans {
				for n := s.from; n <= s.to; n += c.every {
					take(statustest.Calm("shop", second(n)))
				}
			}
		}
		each(c.onBoard, board.Put)
		l := liveOver(board, p, second(601))
		recorder := history.NewRecorder("shop", l.Loads)
		each(c.recorded, func(s status.Snapshot) { recorder.Add(&s, l.Now) })
		records, err := recorder.Rest(l.Now)
		testkit.Must(t, err)
		for _, record := range records {
			testkit.Must(t, l.Loads.Put(record.Value, l.Now))
		}
		for _, z := range zooms[:2] {
			got := presentTimelineOf(l, z.span)
			cells := got.Heatmap[0].Cells
			if len(cells) != c.runs || cells[0].X != 0 || cells[len(cells)-1].end() < 0.999 || got.Note[:6] != "10 min" {
				t.Errorf("%s, over %s: %s, with %+v", name, z.label, got.Note, cells)
			}
		}
	}
}
