package collect

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

const (
	// ProbeEvery is the usual time from one probe to the next, which shows a stall of a twentieth of each second.
	ProbeEvery = 40 * time.Millisecond
	// A server that is only stalled still takes connections. One that is silent for this long and takes none is out of reach.
	reachCheckAfter = time.Second
)

// ErrUnserved is a probe's error when the server answers that it serves nobody.
var ErrUnserved = errors.New("the server serves nobody")

// A Probe is one cheap request, or one that a stall kept from being sent.
type Probe struct {
	At     time.Time
	Waited time.Duration // beyond the quickest round trip, so that a distant server is not a slow one
	Failed bool
}

// A Dialer opens the one connection that probes are timed on.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// A Line asks a server something cheap. Ask waits for as long as it must, and sets no deadline.
type Line interface {
	Ask() error
	Close()
}

// A Prober makes the collector its own bystander: it measures how long a request waits that has done nothing to deserve it.
type Prober struct {
	Node  string
	Every time.Duration
	// Open connects and logs in.
	Open func(ctx context.Context, dial Dialer) (Line, error)

	mutex   sync.Mutex
	pending []Probe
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

func (p *Prober) askOnOneLine(ctx context.Context) (answers int) {
	var watch *stopwatch
	line, err := p.Open(ctx, func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: Timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		watch = &stopwatch{Conn: conn}
		return watch, nil
	})
	if err != nil {
		return 0
	}
	defer line.Close()
	var roundTrip time.Duration
	for ; ctx.Err() == nil; answers++ {
		// At an even pace, probes could always fall between the stalls that a timer brings.
		began := time.Now()
		due := began.Add(p.Every/2 + rand.N(p.Every))
		took, err := watch.time(line.Ask, p.whileSilent(ctx, watch.RemoteAddr(), cmp.Or(roundTrip, reachCheckAfter)))
		if err != nil && !errors.Is(err, ErrUnserved) {
			break
		}
		if all := max(time.Since(began), 1); roundTrip == 0 || all < roundTrip {
			roundTrip = all
		}
		p.note(Probe{At: time.Now(), Waited: max(took-roundTrip, 0), Failed: err != nil})
		Pause(ctx, max(time.Until(due), p.Every/4))
	}
	return answers
}

// whileSilent counts the probes that one which is unanswered keeps from being sent, each with the wait so far.
func (p *Prober) whileSilent(ctx context.Context, server net.Addr, roundTrip time.Duration) func(sent time.Time, silent time.Duration) error {
	next, checkAt := roundTrip+p.Every, reachCheckAfter
	return func(sent time.Time, silent time.Duration) error {
		if silent >= checkAt {
			checkAt = silent + min(silent, Timeout)
			conn, err := (&net.Dialer{Timeout: reachCheckAfter}).DialContext(ctx, server.Network(), server.String())
			if err != nil {
				return err
			}
			_ = conn.Close() // it has carried nothing
		}
		for ; next <= silent; next += p.Every {
			p.note(Probe{At: sent.Add(next), Waited: next - roundTrip})
		}
		return ctx.Err()
	}
}

// Pause waits for so long, or until ctx ends.
func Pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
