package detect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect"
)

// In each case the first owner publishes until lostAt. The next has the summaries from keptFrom to foundAt, and then carries on.
func TestRecoveryFromALostCheckpoint(t *testing.T) {
	t.Parallel()
	line := timeline{source: roomy, detect: "resolve_after: 5s", seconds: 60, flows: calm(hot("a", 10, 30), hot("b", 42, 46))}
	flushes, p := slices.Collect(line.flushes(t, 0)), line.policy(t)
	fold := func(d *detect.Detector, from, to int64) {
		for offset := from; offset < to; offset++ {
			d.Apply(flushes[offset], detect.Span{First: offset, Last: offset})
		}
	}
	for name, c := range map[string]struct {
		lostAt, keptFrom, foundAt int64
		want                      string // how each incident ends, in order of firing
	}{
		"all the summaries remain":      {20, 0, 20, "a over, b over"},
		"its first summaries are gone":  {25, 15, 25, "a over, b over"},
		"it ended meanwhile":            {20, 0, 40, "a over, b over"},
		"another came and went as well": {20, 0, 58, "a over, b over"},
		"another is open":               {20, 0, 48, "a over, b over"},
		"it had ended before":           {40, 0, 40, "a over, b over"},
		"nothing shows it":              {20, 35, 40, "a closed, b over"},
		"no summary remains":            {20, 20, 20, "a closed, a over, b over"},
	} {
		t.Run(name, func(t *testing.T) {
			first := detect.New(p.Sources[0], p.DetectFor(p.Sources[0]), detect.Options{})
			fold(first, 0, c.lostAt)
			published := first.Take().Updates

			next := detect.New(p.Sources[0], p.DetectFor(p.Sources[0]), detect.Options{})
			recovery := next.Recover(published[len(published)-1:])
			fold(next, c.keptFrom, c.foundAt)
			recovery.Finish(instant(float64(c.foundAt)))
			fold(next, c.foundAt, int64(len(flushes)))
			published = append(published, next.Take().Updates...)
			if got := endings(t, published); got != c.want {
				t.Errorf("got %q, want %q:\n%s", got, c.want, outline(published))
			}
		})
	}
}

// endings also requires that each incident's updates are numbered in a row, and that only a reopening follows its end.
func endings(t *testing.T, updates []alert.Incident) string {
	var ids, ends []string
	latest := map[string]alert.Incident{}
	for _, in := range updates {
		last, known := latest[in.ID]
		if in.Seq != last.Seq+1 || (last.State == alert.Resolved && !in.ReopenedAt.After(last.At)) {
			t.Errorf("update %d of %s follows update %d, which was %s", in.Seq, in.ID, last.Seq, last.State)
		}
		if !known {
			ids = append(ids, in.ID)
		}
		latest[in.ID] = in
	}
	for _, id := range ids {
		how := "over"
		switch in := latest[id]; {
		case in.State == alert.Firing:
			how = "firing"
		case strings.Contains(in.Summary, "checkpoint was lost"):
			how = "closed"
		}
		ends = append(ends, fmt.Sprint(latest[id].Key, " ", how))
	}
	return strings.Join(ends, ", ")
}
