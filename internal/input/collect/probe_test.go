package collect

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// A world is a server and the way to it, on virtual time. Its functions take the time since it began.
type world struct {
	answerAfter func(at time.Duration) time.Duration
	// suspended is how long keyheat is kept from running, once a read has ended.
	suspended func(at time.Duration) time.Duration
	cutOff    func(at time.Duration) bool
	handshake time.Duration
	cpu       []float64 // as the polls give it, one after another
	began     time.Time
}

type slowReader struct {
	net.Conn
	*world
}

func (r slowReader) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	if r.suspended != nil {
		time.Sleep(r.suspended(time.Since(r.began)))
	}
	return n, err
}

type echoLine struct{ conn net.Conn }

func (l echoLine) Ask() error {
	_, err := l.conn.Write([]byte{0})
	if err == nil {
		_, err = l.conn.Read([]byte{0})
	}
	return err
}

func (l echoLine) Close() { _ = l.conn.Close() }

func (w *world) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if w.cutOff != nil && w.cutOff(time.Since(w.began)) {
		return nil, errors.New("no route")
	}
	time.Sleep(w.handshake)
	ours, theirs := net.Pipe()
	go func() {
		for _, err := theirs.Read([]byte{0}); err == nil; _, err = theirs.Read([]byte{0}) {
			Pause(ctx, w.answerAfter(time.Since(w.began)))
			_, _ = theirs.Write([]byte{0}) // the next read fails too
		}
	}()
	return slowReader{ours, w}, nil
}

// probe returns all of a minute's probes, and those that a caller would mind.
func (w *world) probe(t *testing.T) (all, slow float64) {
	virtualtime.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		w.began = time.Now()
		p := Prober{Every: ProbeEvery, dial: w.dial, Open: func(ctx context.Context, dial Dialer) (Line, error) {
			conn, err := dial(ctx, "pipe", "")
			if err != nil {
				return nil, err
			}
			line := echoLine{conn}
			defer context.AfterFunc(ctx, line.Close)()
			return line, line.Ask()
		}}
		p.Run(ctx, func(poll Poll) {
			if len(w.cpu) > 0 {
				p.NoteCPU(w.cpu[0])
				w.cpu = w.cpu[1:]
			}
			for _, probe := range poll.Probes {
				if all++; probe.Waited > 10*time.Millisecond {
					slow++
				}
			}
		})
	})
	return all, slow
}

func always(length time.Duration) func(time.Duration) time.Duration {
	return func(time.Duration) time.Duration { return length }
}

// restOf returns what is left of a pause at the end of each second.
func restOf(pause time.Duration) func(time.Duration) time.Duration {
	return func(at time.Duration) time.Duration {
		if left := time.Second - at%time.Second; left <= pause {
			return left
		}
		return 0
	}
}

func TestProbesAreSlowForAsMuchOfTheTimeAsTheServerStalls(t *testing.T) {
	frozen := func(at time.Duration) time.Duration {
		if at > 30*time.Second {
			return time.Hour
		}
		return 0
	}
	var lost atomic.Bool
	lostOnce := func(at time.Duration) time.Duration {
		if at < 30*time.Second || lost.Swap(true) {
			return 0
		}
		return time.Hour
	}
	for name, c := range map[string]struct {
		world
		low, high float64
	}{
		"a quick server":            {world{answerAfter: always(200 * time.Microsecond)}, 0, 0},
		"a distant one":             {world{answerAfter: always(120 * time.Millisecond)}, 0, 0},
		"a stall from the start":    {world{answerAfter: always(70 * time.Millisecond), cpu: []float64{1}}, 0.95, 1},
		"a busy and distant server": {world{answerAfter: always(120 * time.Millisecond), handshake: 120 * time.Millisecond, cpu: []float64{1}}, 0, 0},
		"one behind a near proxy":   {world{answerAfter: always(120 * time.Millisecond), cpu: []float64{0.3, 1}}, 0, 0},
		"a stall in each second":    {world{answerAfter: restOf(300 * time.Millisecond)}, 0.24, 0.34},
		"one that never ends":       {world{answerAfter: frozen}, 0.45, 0.55},
		"keyheat itself is starved": {world{answerAfter: always(3 * time.Millisecond), suspended: restOf(600 * time.Millisecond)}, 0, 0},
		"one connection is lost":    {world{answerAfter: lostOnce}, 0, 0.05},
		"the network is cut":        {world{answerAfter: frozen, cutOff: func(at time.Duration) bool { return at > 30*time.Second }}, 0, 0.05},
	} {
		t.Run(name, func(t *testing.T) {
			if all, slow := c.probe(t); all < 300 || slow < c.low*all || slow > c.high*all {
				t.Errorf("%v of %v probes were slow", slow, all)
			}
		})
	}
}
