//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/telemetry/outlet"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// fullPipe returns a pipe to which any write blocks. It is full of zero bytes.
func fullPipe(t *testing.T) (from, to *os.File) {
	from, to, err := os.Pipe()
	testkit.Must(t, err)
	t.Cleanup(func() {
		from.Close()
		to.Close()
	})
	raw, err := to.SyscallConn() // it is not yet in blocking mode
	testkit.Must(t, err)
	testkit.Must(t, raw.Control(func(fd uintptr) {
		for err == nil {
			_, err = syscall.Write(int(fd), make([]byte, 512))
		}
	}))
	return from, to
}

func keyheat(args ...string) *exec.Cmd {
	cmd := exec.Command("keyheat", args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func awaitMetrics(process *testkit.Process, address string) {
	process.Await(func() error {
		response, err := (&http.Client{Timeout: testkit.Patience}).Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// A watching is a keyheat watch whose webhook never answers.
type watching struct {
	*testkit.Process
	t       *testing.T
	slack   *slacktest.Server
	input   *os.File
	address string
}

func startWatch(t *testing.T, stdout, stderr *os.File) *watching {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	w := &watching{t: t, slack: slacktest.Start(t), address: testkit.FreeAddr(t)}
	config := testkit.WriteFile(t, "keyheat.yaml", fmt.Sprintf(`
sources: [{name: shop, capacity: {requests: 1000}, lateness: 1s}]
detect: {fire_after: 1s}
notify: {slack: {webhook_url: %q}, webhook: {url: %q, secret: a-secret-of-16-bytes}}`, w.slack.WebhookURL("oncall"), silent.URL))
	cmd := keyheat("watch", "--config", config, "--listen", w.address, "--log-level", "info")
	if stdout != nil {
		cmd.Stdout = stdout
	}
	if stderr != nil {
		cmd.Stderr = stderr
	}
	stdin, input, err := os.Pipe()
	testkit.Must(t, err)
	defer stdin.Close()
	t.Cleanup(func() { input.Close() })
	testkit.Must(t, input.SetWriteDeadline(time.Now().Add(2*testkit.Patience))) // one that stops reading must fail the test
	cmd.Stdin, w.input = stdin, input
	w.Process = testkit.Start(t, cmd)
	return w
}

func (w *watching) heat(key string) { fmt.Fprintf(w.input, `{"key":%q,"count":5000}`+"\n", key) }

// page heats a key until Slack has heard of it.
func (w *watching) page(key string) {
	w.t.Helper()
	w.Await(func() error {
		w.heat(key)
		for _, message := range w.slack.Messages() {
			if strings.Contains(message.Title(), key) {
				return nil
			}
		}
		return fmt.Errorf("no message names %s", key)
	})
}

// A service manager gives it /dev/null, as exec does here.
func TestWatchTakesPostsWhenNothingIsPiped(t *testing.T) {
	t.Parallel()
	config := testkit.WriteFile(t, "keyheat.yaml", "sources: [{name: shop}]")
	address := testkit.FreeAddr(t)
	watch := testkit.Start(t, keyheat("watch", "--config", config, "--listen", address))
	watch.AwaitOutput("Watching shop (posts).")
	answer, err := http.Post("http://"+address+"/api/v1/records?source=shop", "", strings.NewReader(`{"key":"a"}`))
	testkit.Must(t, err)
	defer answer.Body.Close()
	if code := watch.Stop(); answer.StatusCode != http.StatusNoContent || code != 0 {
		t.Errorf("the post got %s, and it exited with %d", answer.Status, code)
	}
}

func TestWatchGoesOnWhenNobodyReadsIt(t *testing.T) {
	t.Parallel()
	for _, blocked := range []string{"stdout", "stderr", "both"} {
		t.Run(blocked, func(t *testing.T) {
			t.Parallel()
			_, full := fullPipe(t)
			streams := map[string][2]*os.File{"stdout": {full, nil}, "stderr": {nil, full}, "both": {full, full}}[blocked]
			w := startWatch(t, streams[0], streams[1])
			w.page("first-key")
			w.page("second-key")
			awaitMetrics(w.Process, w.address)
			if code := w.Stop(); code != 0 {
				t.Errorf("it exited with %d", code)
			}
			if blocked == "stdout" && !strings.Contains(w.Stderr(), "standard output unread") {
				t.Error("it does not say that output is lost")
			}
		})
	}
}

func TestWatchWaitsForASlowReaderAtTheEndOfItsInput(t *testing.T) {
	t.Parallel()
	from, full := fullPipe(t)
	w := startWatch(t, full, nil)
	full.Close()
	w.page("first-key")
	w.input.Close()
	w.AwaitOutput("stopping with updates undelivered") // the webhook's, and the last thing before it waits
	time.Sleep(outlet.Grace + time.Second)
	printed, err := io.ReadAll(from)
	testkit.Must(t, err)
	if code := w.Wait(); code != 0 || !bytes.Contains(printed, []byte("first-key")) {
		t.Errorf("it exited with %d, and printed %q", code, bytes.Trim(printed, "\x00"))
	}
}

func TestAClosedPipeEndsWatch(t *testing.T) {
	t.Parallel()
	from, full := fullPipe(t)
	w := startWatch(t, full, nil)
	w.page("first-key")
	from.Close()
	if code := w.Wait(); code != -1 {
		t.Errorf("it exited with %d, and not by SIGPIPE", code)
	}
}

func TestRunAndDemoServeAndStopWhenNobodyReadsThem(t *testing.T) {
	t.Parallel()
	config := testkit.WriteFile(t, "keyheat.yaml", fmt.Sprintf("kafka: {brokers: [%q]}\nsources: [{name: shop, access: {topics: [access]}}]", testkit.FreeAddr(t)))
	for _, args := range [][]string{{"run", "--config", config}, {"demo"}} {
		_, full := fullPipe(t)
		address := testkit.FreeAddr(t)
		cmd := keyheat(append(args, "--listen", address)...)
		cmd.Stdout, cmd.Stderr = full, full
		process := testkit.Start(t, cmd)
		awaitMetrics(process, address)
		if code := process.Stop(); code != 0 {
			t.Errorf("%s exited with %d", args[0], code)
		}
	}
}

func TestDroppedOutputIsCountedAndSaid(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		queue, metrics := outlet.New(to), telemetry.New()
		live := console{queue, queue}.live(logFlags{"warn", "text"}, metrics)
		_, err := live.out.Write(make([]byte, outlet.MaxQueuedBytes))
		testkit.Must(t, err)
		show := live.printer(outputFlag{"json"})
		for range 3 {
			testkit.Must(t, show(alert.Incident{ID: "dropped"}))
		}
		live.log.Warn("dropped")
		time.Sleep(time.Minute) // the first reports find no room either

		_, err = io.CopyN(io.Discard, from, outlet.MaxQueuedBytes)
		testkit.Must(t, err)
		synctest.Wait()
		testkit.Must(t, show(alert.Incident{ID: "printed"}))
		go func() { to.CloseWithError(live.close(t.Context())) }()
		printed, err := io.ReadAll(from)
		testkit.Must(t, err)
		for _, want := range []string{`"printed"`, "stream=stdout messages=3", "stream=stderr messages=1"} {
			if !bytes.Contains(printed, []byte(want)) {
				t.Errorf("no %s in %s", want, printed)
			}
		}
		families, err := metrics.Registry.Gather()
		testkit.Must(t, err)
		var counts []float64
		for _, family := range families {
			for _, series := range family.GetMetric() {
				if family.GetName() == "keyheat_dropped_output_total" {
					counts = append(counts, series.GetCounter().GetValue())
				}
			}
		}
		if fmt.Sprint(counts) != "[1 3]" {
			t.Errorf("the counts of stderr and stdout are %v", counts)
		}
	})
}
