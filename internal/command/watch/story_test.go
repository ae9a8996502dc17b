package watch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/status"
)

// serve logs 100 requests a second, of which so many fail and the rest take so long.
func (w *watched) serve(seconds, failing, latencyMS int) {
	w.write(seconds, func() string {
		var log strings.Builder
		for i := range 100 {
			code := 200
			if i < failing {
				code = 500
			}
			fmt.Fprintf(&log, `{"ts":%d,"key":"item:%d","status":%d,"latency_ms":%d}`+"\n", time.Now().UnixMilli()+int64(10*i), i, code, latencyMS)
		}
		return log.String()
	})
}

func TestAnOutageThatEndsAsSlownessIsRememberedAtItsWorst(t *testing.T) {
	watching(t, func(w *watched) {
		w.serve(90, 0, 5)
		w.serve(20, 80, 5)
		w.serve(20, 97, 5) // too small a rise for an update of its own
		w.serve(100, 0, 200)
		w.serve(90, 0, 5)
		synctest.Wait()
		updates, _ := w.seen()
		last := updates[len(updates)-1]
		if slices.ContainsFunc(updates, func(in alert.Incident) bool { return in.ID != last.ID || in.Harm.Now == 0.97 }) || last.Harm.Signal != alert.SignalLatency {
			t.Fatalf("the updates are %+v", updates)
		}
		if last.State != alert.Resolved || last.Worst.Harm.Now != 0.97 || !strings.Contains(last.Summary, "Failing requests on shop: 97% of requests fail.") {
			t.Errorf("it ends as %q, with %+v", last.Summary, last.Worst)
		}
		story := w.history.Stories.Of(last.ID, nil)
		readings := story.Course.Readings
		peaked := slices.ContainsFunc(readings, func(r status.Reading) bool { return r.Signal == alert.SignalErrors && r.Harm == 0.97 })
		if end := readings[len(readings)-1]; !peaked || end.Harm != 5 || end.Load != 100 || story.Gravest.Harm.Signal != alert.SignalErrors || story.Seq != last.Seq {
			t.Errorf("its stored story is %+v", story)
		}
	})
}
