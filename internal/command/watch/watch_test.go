package watch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/command/watch"
	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/logtest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// A watched is a Watcher at the end of a pipe, on virtual time.
type watched struct {
	*testing.T
	*watch.Watcher
	began   time.Time
	input   *io.PipeWriter
	metrics *telemetry.Metrics
	history history.History
	stop    context.CancelFunc
	ended   chan error

	mutex     sync.Mutex
	updates   []alert.Incident
	firstAt   time.Duration
	emitError error
}

func watching(t *testing.T, script func(*watched)) {
	virtualtime.Test(t, func(t *testing.T) {
		p := logtest.PolicyOf(t, logtest.WithCapacity)
		ctx, stop := context.WithCancel(t.Context())
		stdin, input := io.Pipe()
		log, err := logfile.Open(ctx, []string{"-"}, logfile.Options{Config: p.Sources[0].Access.Config, Stdin: stdin, Live: true})
		if err != nil {
			t.Fatal(err)
		}
		w := &watched{T: t, began: time.Now(), input: input, metrics: telemetry.New(), history: history.New(), stop: stop, ended: make(chan error, 1)}
		w.Watcher = watch.New(p, p.Sources[0], watch.Setup{
			Board: status.NewBoard(), History: w.history, Reporter: instrument.NewSource(w.metrics, "shop", slog.New(slog.DiscardHandler)), Emit: w.emit,
		})
		go func() {
			err := w.Watcher.Run(ctx, log, stop)
			w.ended <- errors.Join(err, log.Close(), stdin.Close())
		}()
		script(w)
		stop()
	})
}

func (w *watched) emit(in alert.Incident) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.updates = append(w.updates, in); len(w.updates) == 1 {
		w.firstAt = time.Since(w.began)
	}
	return w.emitError
}

func (w *watched) seen() ([]alert.Incident, time.Duration) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.updates), w.firstAt
}

// write sends some text each second. A watcher that has ended takes no more.
func (w *watched) write(seconds int, text func() string) {
	for range seconds {
		_, _ = io.WriteString(w.input, text())
		time.Sleep(time.Second)
	}
}

func (w *watched) log(seconds, hot int) {
	w.write(seconds, func() string { return logtest.SecondOfLog(time.Now(), hot) })
}

func (w *watched) expect(want string) {
	w.Helper()
	synctest.Wait()
	if updates, _ := w.seen(); logtest.Story(updates, w.began) != want {
		w.Fatalf("got %q, want %q", logtest.Story(updates, w.began), want)
	}
}

func (w *watched) counted(name string) (total float64) {
	families, err := w.metrics.Registry.Gather()
	if err != nil {
		w.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name {
				total += m.GetCounter().GetValue()
			}
		}
	}
	return total
}

func TestWatchFiresByTheWallClockAndCountsEveryLine(t *testing.T) {
	watching(t, func(w *watched) {
		w.log(10, 0)
		if err := w.AddChange(t.Context(), correlate.Change{ID: "d1", Kind: "deploy", At: time.Now(), Keys: []string{"hot"}}); err != nil {
			t.Fatal(err)
		}
		w.log(10, 40)
		w.write(1, func() string { return "{broken\n" + logtest.SecondOfLog(time.Now().Add(time.Hour), 0) })
		w.log(70, 0)
		w.expect("hot begins 10, hot ends 20")
		if updates, at := w.seen(); at > 16*time.Second || updates[0].Partial || len(updates[0].Changes) != 1 {
			t.Errorf("at %v came %+v", at, updates[0])
		}
		if kept, rejected := w.counted("keyheat_records_total"), w.counted("keyheat_rejected_records_total"); kept != 90*4+10*40 || rejected != 5 {
			t.Errorf("it kept %v records and rejected %v", kept, rejected)
		}
	})
}

func TestWatchTimesLinesThatHaveNoTime(t *testing.T) {
	watching(t, func(w *watched) {
		w.write(6, func() string { return strings.Repeat(`{"key":"hot"}`+"\n", 40) })
		w.expect("hot begins 0")
	})
}

func TestWatchJudgesTheLastWindowsWhenLinesStop(t *testing.T) {
	watching(t, func(w *watched) {
		w.log(3, 40)
		time.Sleep(4 * time.Second)
		w.expect("hot begins 0")
		time.Sleep(10 * time.Minute)
		w.expect("hot begins 0, silent begins 2.125")
	})
}

func TestWatchKeepsUpWithAStreamThatNeverWaits(t *testing.T) {
	watching(t, func(w *watched) {
		for range 600 {
			_, _ = io.WriteString(w.input, logtest.SecondOfLog(time.Now(), 1))
			time.Sleep(10 * time.Millisecond)
		}
		if updates, _ := w.seen(); len(updates) == 0 || updates[0].Partial {
			t.Errorf("got %+v", updates)
		}
	})
}

func TestWatchReadsOldLinesAndCompletesEveryWindowAtTheEnd(t *testing.T) {
	watching(t, func(w *watched) {
		for second := -600; second < -500; second++ {
			hot := 0
			if second < -590 {
				hot = 40
			}
			_, _ = io.WriteString(w.input, logtest.SecondOfLog(w.began.Add(time.Duration(second)*time.Second), hot))
		}
		if err := errors.Join(w.input.Close(), <-w.ended); err != nil {
			t.Fatal(err)
		}
		w.expect("hot begins -600, hot ends -590")
	})
}

func TestWatchEnds(t *testing.T) {
	broken := errors.New("broken pipe")
	for name, c := range map[string]struct {
		cause func(*watched)
		want  error
	}{
		"when told to":         {func(w *watched) { w.stop() }, nil},
		"when its input fails": {func(w *watched) { w.input.CloseWithError(broken) }, broken},
		"when its output fails": {func(w *watched) {
			w.mutex.Lock()
			w.emitError = broken
			w.mutex.Unlock()
			w.log(3, 40)
		}, broken},
	} {
		watching(t, func(w *watched) {
			w.log(2, 0)
			c.cause(w)
			select {
			case err := <-w.ended:
				if !errors.Is(err, c.want) {
					t.Errorf("%s: got %v", name, err)
				}
			case <-time.After(5 * time.Second):
				t.Errorf("%s: it is still running", name)
			}
		})
	}
}

func TestWatchRefusesAFloodOfChanges(t *testing.T) {
	watching(t, func(w *watched) {
		add := func() error { return w.AddChange(t.Context(), correlate.Change{ID: "d", At: time.Now()}) }
		taken := 0
		for taken < 10_000 && add() == nil {
			taken++
		}
		if time.Sleep(time.Second); taken != 500 || add() != nil {
			t.Errorf("it took %d at once, and a second later says %v", taken, add())
		}
	})
}

func TestMetricsAreFollowedThroughGrowthAndRotation(t *testing.T) {
	const sample = `{"partition":"p1","cpu":0.5}` + "\n"
	path, metrics := testkit.WriteFile(t, "metrics.jsonl", sample), telemetry.New()
	p := logtest.PolicyOf(t, "")
	watcher := watch.New(p, p.Sources[0], watch.Setup{Board: status.NewBoard(), History: history.New(), Reporter: instrument.NewSource(metrics, "shop", slog.New(slog.DiscardHandler))})
	testkit.Must(t, watcher.FollowMetrics(t.Context(), path))
	await := func(want float64) {
		t.Helper()
		testkit.Eventually(t, testkit.Patience, func() error {
			var counter dto.Metric
			err := metrics.FeedRecords.WithLabelValues("metrics", "ok").Write(&counter)
			if got := counter.GetCounter().GetValue(); err != nil || got != want {
				return fmt.Errorf("it has read %v, want %v", got, want)
			}
			return nil
		})
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	testkit.Must(t, err)
	fmt.Fprint(file, sample, sample)
	await(3)
	testkit.Must(t, file.Truncate(0))
	fmt.Fprint(file, sample)
	await(4)
	testkit.Must(t, errors.Join(file.Close(), os.Rename(testkit.WriteFile(t, "next.jsonl", sample+sample), path)))
	await(6)
}

func TestOldMetricsWaitForALogThatIsSlowToBegin(t *testing.T) {
	watching(t, func(w *watched) {
		then := time.Now().Add(-time.Hour)
		var samples, log string
		for second := range 10 {
			at := then.Add(time.Duration(second) * time.Second)
			log += logtest.SecondOfLog(at, 5000)
			for partition := range 16 {
				samples += fmt.Sprintf(`{"ts":%d,"partition":"p%d","cpu":0.97}`+"\n", at.UnixMilli(), partition)
			}
		}
		testkit.Must(t, w.FollowMetrics(w.Context(), testkit.WriteFile(t, "metrics.jsonl", samples)))
		time.Sleep(3 * time.Second)
		w.write(1, func() string { return log })
		time.Sleep(10 * time.Second)
		if updates, _ := w.seen(); len(updates) == 0 || !strings.Contains(wording.Text(&updates[0]), "97%") {
			t.Errorf("no update shows the CPU: %v", updates)
		}
	})
}
