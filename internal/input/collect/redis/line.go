package redis

import (
	"context"
	"errors"
	"sync"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/keyheat/keyheat/internal/input/collect"
)

// mostProbes is how many a second all nodes get between them.
const mostProbes = 2000

// probeEvery goes in steps, so that it seldom changes as a cluster grows.
func probeEvery(nodes int) time.Duration {
	every := collect.ProbeEvery
	for time.Duration(nodes)*time.Second > mostProbes*every {
		every *= 2
	}
	return every
}

// A standing is how a node met its last poll.
type standing int

const (
	absent standing = iota // it is out of reach, refuses the login, or is loading
	serving
	heldUp // by a script
)

var errAbsent = errors.New("the node does not answer its polls")

// probing is what a node's polls and its probes know of each other.
type probing struct {
	mutex    sync.Mutex
	standing standing
	lines    means

	// Only a line that is opening uses these.
	pings    means
	failures int // in a row
}

func (p *probing) stand(now standing) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.standing = now
}

func (p *probing) state() (now standing, offered bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.standing, p.lines.offered()
}

func (p *probing) refuse() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.lines.refuse()
}

// open waits until a poll has been answered, so that probes try no login that is known to fail.
func (p *probing) open(ctx context.Context, e endpoint, dial collect.Dialer) (collect.Line, error) {
	for now, offered := p.state(); ctx.Err() == nil && (now == absent || !offered); now, offered = p.state() {
		collect.Pause(ctx, collect.Period/8)
	}
	l, err := p.connect(ctx, e, dial)
	const mostFailures = 3 // one may be a restart that the polls have yet to show
	if p.failures++; err == nil || hasCode(err, "LOADING") {
		p.failures = 0
	} else if isRefusal(err) || p.failures >= mostFailures {
		p.refuse()
	}
	return l, err
}

func (p *probing) connect(ctx context.Context, e endpoint, dial collect.Dialer) (collect.Line, error) {
	ctx, cancel := context.WithTimeout(ctx, collect.Timeout)
	defer cancel()
	socket, err := dial(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	l := &line{conn: redigo.NewConn(e.wrap(socket), 0, 0), meter: e.meter, node: p}
	defer context.AfterFunc(ctx, l.Close)()
	if err = e.logIn(l.conn); err == nil {
		err = l.chooseProbe()
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// A line is the connection that a node is probed on.
type line struct {
	conn  redigo.Conn
	meter *meter
	node  *probing
	hello bool // stands in for PING, since it needs no right
}

// chooseProbe sends the first, which may have a handshake in it and so is not timed.
func (l *line) chooseProbe() error {
	l.hello = !l.node.pings.offered()
	err := l.Ask()
	if !l.hello && (hasCode(err, "NOPERM") || hasCode(err, "ERR")) {
		l.node.pings.refuse()
		return l.chooseProbe()
	}
	if errors.Is(err, collect.ErrUnserved) {
		return nil
	}
	return err
}

func (l *line) Ask() (err error) {
	l.meter.probes.Add(1)
	if !l.hello {
		if _, err = l.conn.Do("PING"); hasCode(err, "BUSY") {
			return collect.ErrUnserved
		}
		return err
	}
	// A server answers HELLO even while it loads or a script holds it, so only its polls show those.
	_, err = l.conn.Do("HELLO", 2)
	switch now, _ := l.node.state(); {
	case err != nil, now == serving:
		return err
	case now == heldUp:
		return collect.ErrUnserved
	}
	return errAbsent
}

func (l *line) Close() { _ = l.conn.Close() } // nothing is waiting to be written
