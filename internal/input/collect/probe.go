package collect

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ProbeEvery is the usual time from one probe to the next, which shows a stall of a twentieth of each second.
	ProbeEvery = 40 * time.Millisecond
	// After a silence this long, a second connection tells a stalled server from a fault in the network.
	doubtAfter = time.Second
	// A server whose CPU is this busy may keep every probe waiting.
	busyCPU = 0.8
)

// ErrUnserved is a probe's error when the server answers that it serves nobody.
var ErrUnserved = errors.New("the server serves nobody")

// A Probe is one cheap request, or one that a stall kept from being sent.
type Probe struct {
	At     time.Time
	Waited time.Duration // beyond the network's round trip, so that a distant server is not a slow one
	Failed bool
}

// A Dialer opens the one connection that probes are timed on.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// A Line asks a server something cheap. Ask waits for as long as it must, and sets no deadline.
type Line interface {
	Ask() error
	Close()
}

// A SelfTimedLine is one whose server says how long it kept the last request waiting, which counts even if keyheat was kept waiting too.
type SelfTimedLine interface{ Delay() time.Duration }

// A Prober makes the collector its own bystander: it measures how long a request waits that has done nothing to deserve it.
type Prober struct {
	Node  string
	Every time.Duration
	// Open connects, logs in and waits for an answer, unless ctx ends.
	Open func(ctx context.Context, dial Dialer) (Line, error)

	dial    Dialer // the network's, if nil
	mutex   sync.Mutex
	pending []Probe
	cpu     atomic.Pointer[float64] // nil until it is known
}

// NoteCPU says how busy the server is, from 0 to 1. It may be called during Run.
func (p *Prober) NoteCPU(busy float64) { p.cpu.Store(&busy) }

// A distance tells the network's part of a line's round trips from the server's.
type distance struct {
	handshake time.Duration // which the server's kernel answers, however long its queue
	quickest  time.Duration
	metCalm   bool
}

// after takes one more round trip, and returns the network's part. That is the quickest one, since a proxy may answer the
// handshake. But if the server has been busy all along, even the quickest may have waited.
func (d *distance) after(roundTrip time.Duration, cpu *float64) time.Duration {
	d.quickest = min(cmp.Or(d.quickest, roundTrip), roundTrip)
	d.metCalm = d.metCalm || cpu != nil && *cpu < busyCPU
	if cpu == nil || d.metCalm {
		return d.quickest
	}
	return min(d.quickest, d.handshake)
}

// Run emits polls that have only probes, until ctx ends. A node that cannot be reached has none: its other polls say why.
func (p *Prober) Run(ctx context.Context, emit func(Poll)) {
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		for ctx.Err() == nil {
			rest := Period
			if p.askOnOneLine(ctx) == 0 { // a login that fails is not tried often
				rest *= 4
			}
			Pause(ctx, rest)
		}
	})
	for Pause(ctx, Period/2); ctx.Err() == nil; Pause(ctx, Period/2) {
		p.mutex.Lock()
		probes := p.pending
		p.pending = nil
		p.mutex.Unlock()
		if len(probes) > 0 {
			emit(Poll{Node: p.Node, Until: time.Now(), Probes: probes})
		}
	}
}

func (p *Prober) note(probe Probe) {
	const most = 10_000 // which wait only while emit does
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.pending) < most {
		p.pending = append(p.pending, probe)
	}
}

func (p *Prober) connect(ctx context.Context, network, address string, limit time.Duration) (net.Conn, error) {
	if p.dial != nil {
		return p.dial(ctx, network, address)
	}
	return (&net.Dialer{Timeout: limit}).DialContext(ctx, network, address)
}

// open returns a line with the connection that it is timed on.
func (p *Prober) open(ctx context.Context, connectWithin time.Duration) (line Line, watch *stopwatch, err error) {
	line, err = p.Open(ctx, func(ctx context.Context, network, address string) (net.Conn, error) {
		began := time.Now()
		conn, err := p.connect(ctx, network, address, connectWithin)
		if err != nil {
			return nil, err
		}
		watch = &stopwatch{Conn: conn, handshake: max(time.Since(began), 1)}
		return watch, nil
	})
	return line, watch, err
}

func (p *Prober) askOnOneLine(ctx context.Context) (answers int) {
	line, watch, err := p.open(ctx, Timeout)
	if err != nil {
		return 0
	}
	defer line.Close()
	var roundTrip time.Duration
	network := distance{handshake: watch.handshake}
	for ; ctx.Err() == nil; answers++ {
		// At an even pace, probes could always fall between the stalls that a timer brings.
		began := time.Now()
		due := began.Add(p.Every/2 + rand.N(p.Every))
		took, err := p.ask(ctx, line, watch, cmp.Or(roundTrip, doubtAfter))
		if err != nil && !errors.Is(err, ErrUnserved) {
			break
		}
		roundTrip = network.after(max(time.Since(began), 1), p.cpu.Load())
		waited := max(took-roundTrip, 0)
		if timed, ok := line.(SelfTimedLine); ok {
			waited = max(waited, timed.Delay())
		}
		p.note(Probe{At: time.Now(), Waited: waited, Failed: err != nil})
		Pause(ctx, max(time.Until(due), p.Every/4))
	}
	return answers
}

// ask also counts the probes that an unanswered one keeps from being sent, each with the wait so far.
func (p *Prober) ask(ctx context.Context, line Line, watch *stopwatch, roundTrip time.Duration) (time.Duration, error) {
	var second sync.WaitGroup
	defer second.Wait()
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	next, doubted := roundTrip+p.Every, false
	return watch.time(line.Ask, func(sent time.Time, silent time.Duration) error {
		if silent >= doubtAfter && !doubted {
			doubted = true
			// A stalled server takes a connection, and answers nothing on it. Any other outcome means that the silence is not its doing.
			second.Go(func() {
				defer giveUp()
				if other, _, err := p.open(ctx, doubtAfter); err == nil {
					defer other.Close()
				}
			})
		}
		for ; next <= silent; next += p.Every {
			p.note(Probe{At: sent.Add(next), Waited: next - roundTrip})
		}
		return ctx.Err()
	})
}

// Pause waits for so long, or until ctx ends.
func Pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
