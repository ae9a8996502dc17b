package replay_test

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/command/replay"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/logtest"
)

func at(second int) time.Time { return time.Date(2026, 5, 4, 3, 0, second, 0, time.UTC) }

func logOf(from, to, hot int) string {
	var text strings.Builder
	for second := from; second < to; second++ {
		text.WriteString(logtest.SecondOfLog(at(second), hot))
	}
	return text.String()
}

func feedOf[T any](items []T, then error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
		if then != nil {
			yield(*new(T), then)
		}
	}
}

type replayed struct {
	replay.Result
	updates []alert.Incident
	err     error
}

func run(t *testing.T, source string, log io.Reader, job replay.Job) (r replayed) {
	t.Helper()
	job.Policy = logtest.PolicyOf(t, source)
	job.Source = job.Policy.Sources[0]
	reader, err := logfile.Open(t.Context(), []string{"-"}, logfile.Options{Config: job.Source.Access.Config, Stdin: log, Horizon: job.Source.Horizon})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	job.Log = reader
	job.Emit = func(in alert.Incident) error {
		r.updates = append(r.updates, in)
		return nil
	}
	r.Result, r.err = replay.Run(job)
	return r
}

func TestReplayTimelines(t *testing.T) {
	var quiet, rejected strings.Builder
	for second := 0; second < 7200; second += 150 {
		fmt.Fprintf(&quiet, `{"ts":%d,"key":"rare"}`+"\n", at(second).Unix())
	}
	for second := 60; second < 180; second++ {
		rejected.WriteString(logOf(second, second+1, 0) + strings.Repeat("{broken\n", 1000))
	}
	for name, c := range map[string]struct {
		log, want      string
		pages, notices int
	}{
		"a hot key":                     {logOf(0, 10, 0) + logOf(10, 20, 40) + logOf(20, 90, 0), "hot begins 10, hot ends 20", 1, 0},
		"the end resolves nothing":      {logOf(0, 10, 40), "hot begins 0", 1, 0},
		"minutes out of order":          {logOf(20, 200, 0) + logOf(0, 20, 40), "hot begins 0, hot ends 20", 1, 0},
		"a gap resolves nothing":        {logOf(0, 100, 40) + logOf(1000, 1200, 40), "hot begins 0, silent begins 100, silent ends 1001", 1, 1},
		"a short gap":                   {logOf(0, 100, 0) + logOf(150, 300, 0), "", 0, 0},
		"a quiet source":                {quiet.String(), "", 0, 0},
		"a timestamp from next century": {logOf(0, 10, 0) + logOf(3e9, 3e9+1, 0) + logOf(10, 200, 40), "hot begins 10", 1, 0},
	} {
		r := run(t, logtest.WithCapacity, strings.NewReader(c.log), replay.Job{})
		if got := logtest.Story(r.updates, at(0)); got != c.want || r.err != nil || r.Pages != c.pages || r.Notices != c.notices || r.NeededHorizon != 0 {
			t.Errorf("%s: got %q, %+v, %v; want %q", name, got, r.Result, r.err, c.want)
		}
	}

	const period = 15 * time.Second // over which rejections are counted
	r := run(t, logtest.WithCapacity, strings.NewReader(logOf(0, 60, 0)+rejected.String()+logOf(180, 2000, 0)), replay.Job{})
	if u := r.updates; len(u) != 2 || u[0].Evidence.Reason != "rejected" || u[0].StartedAt.Sub(at(60)).Abs() > period || u[1].EndedAt.Sub(at(180)).Abs() > 2*period {
		t.Errorf("two minutes of broken lines: got %q", logtest.Story(r.updates, at(0)))
	}
}

func TestReplayOfALogThatStopsApartFromAHealthCheck(t *testing.T) {
	var log strings.Builder
	for second := range 700 {
		switch stopped := 100 <= second && second < 500; {
		case !stopped:
			log.WriteString(strings.Repeat(logtest.SecondOfLog(at(second), 8), 5))
		case second%5 == 0:
			fmt.Fprintf(&log, `{"ts":%d,"key":"/healthz","partition":"p1"}`+"\n", at(second).Unix())
		}
	}
	r := run(t, logtest.WithCapacity, strings.NewReader(log.String()), replay.Job{})
	if got := logtest.Story(r.updates, at(0)); r.Pages != 1 || !strings.HasPrefix(got, "hot begins 0, thin begins 10") || strings.Contains(got, "hot ends") {
		t.Errorf("got %q", got)
	}
}

func TestReplaySaysWhatHorizonWouldKeepLateRecords(t *testing.T) {
	log := logOf(0, 600, 0) + logOf(100, 110, 40) + logOf(600, 700, 0)
	first := run(t, logtest.WithCapacity, strings.NewReader(log), replay.Job{})
	if first.Pages > 0 || first.NeededHorizon < 500*time.Second || first.NeededHorizon > 510*time.Second {
		t.Fatalf("got %+v", first)
	}
	second := run(t, logtest.WithCapacity+", horizon: "+first.NeededHorizon.String(), strings.NewReader(log), replay.Job{})
	if got := logtest.Story(second.updates, at(0)); got != "hot begins 100, hot ends 110" || second.NeededHorizon != 0 {
		t.Errorf("with that horizon: %q, %+v", got, second.Result)
	}
}

func TestFeedsJoinTheLogByTimeInAnyOrder(t *testing.T) {
	// No capacity is declared, so only the feed's CPU shows that the key does harm.
	log := logOf(0, 900, 0) + logOf(900, 1000, 40) + logOf(1000, 1100, 0)
	var samples []series.Sample
	for second := -3600; second < 4000; second += 10 {
		cpu := 0.1
		if 920 <= second && second < 960 {
			cpu = 0.95
		}
		samples = append(samples, series.Sample{UnixNano: at(second).UnixNano(), Partition: "p0", Kind: series.CPU, Value: cpu})
	}
	var changes []correlate.Change
	for id, second := range map[string]int{"long before": -7200, "just before": 880, "after": 990, "after the log": 5000} {
		changes = append(changes, correlate.Change{ID: id, Kind: "deploy", At: at(second), Keys: []string{"hot"}})
	}
	for name, reorder := range map[string]func(){
		"oldest first": func() { slices.SortFunc(changes, func(a, b correlate.Change) int { return a.At.Compare(b.At) }) },
		"shuffled": func() {
			rand.New(rand.NewPCG(1, 1)).Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		},
		"newest first": func() {
			slices.SortFunc(samples, func(a, b series.Sample) int { return int(b.UnixNano - a.UnixNano) })
			slices.SortFunc(changes, func(a, b correlate.Change) int { return b.At.Compare(a.At) })
		},
	} {
		slices.SortFunc(samples, func(a, b series.Sample) int { return int(a.UnixNano - b.UnixNano) })
		reorder()
		r := run(t, "", strings.NewReader(log), replay.Job{Samples: feedOf(samples, nil), Changes: feedOf(changes, nil)})
		i := slices.IndexFunc(r.updates, func(in alert.Incident) bool { return in.Severity == alert.Page })
		if i < 0 || r.Pages != 1 || r.Notices != 0 || r.err != nil {
			t.Fatalf("%s: got %+v", name, r)
		}
		page, end := r.updates[i], r.updates[len(r.updates)-1]
		if !page.At.Equal(at(923)) || page.Evidence.CPU != 0.95 || len(page.Changes) != 1 || page.Changes[0].ID != "just before" || !end.EndedAt.Equal(at(960)) {
			t.Errorf("%s: the page is %+v, and ends at %v", name, page, end.EndedAt)
		}
	}
}

func TestWhatCameBeforeABrokenInputIsStillJudged(t *testing.T) {
	broken, log := errors.New("the disk is gone"), logOf(0, 10, 40)
	for name, r := range map[string]replayed{
		"log":     run(t, logtest.WithCapacity, io.MultiReader(strings.NewReader(log), iotest.ErrReader(broken)), replay.Job{}),
		"metrics": run(t, logtest.WithCapacity, strings.NewReader(log), replay.Job{Samples: feedOf[series.Sample](nil, broken)}),
		"changes": run(t, logtest.WithCapacity, strings.NewReader(log), replay.Job{Changes: feedOf[correlate.Change](nil, broken)}),
	} {
		if !errors.Is(r.err, broken) || r.Pages != 1 {
			t.Errorf("%s: got %d pages and %v", name, r.Pages, r.err)
		}
	}
}

func TestOperationsAreRankedAmongTheGroups(t *testing.T) {
	line := func(op string) string { return fmt.Sprintf(`{"ts":%d,"key":"a","op":%q}`+"\n", at(0).Unix(), op) }
	board := status.NewReportBoard()
	run(t, logtest.WithCapacity, strings.NewReader(line("DELETE")+strings.Repeat(line("GET"), 3)), replay.Job{Board: board})
	var got []string
	for _, g := range new(board.View("shop").GroupsAt).TopGroups(status.OfOp, measure.Requests) {
		got = append(got, fmt.Sprint(g.Name, " ", g.Rates[measure.Requests]))
	}
	if want := []string{"GET 3", "DELETE 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACauseThatReturnsReopensItsIncident(t *testing.T) {
	log := logOf(0, 10, 0) + logOf(10, 20, 50) + logOf(20, 100, 0) + logOf(100, 110, 50) + logOf(110, 300, 0)
	r := run(t, logtest.WithCapacity, strings.NewReader(log), replay.Job{})
	if got, want := logtest.Story(r.updates, at(0)), "hot begins 10, hot ends 20, hot reopens 103, hot ends 110"; got != want || r.Pages != 1 || r.Reopenings != 1 {
		t.Errorf("got %q in %+v, want %q", got, r.Result, want)
	}
}
