package core

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	maxQueuedProblems = 16
	repeatProblemsIn  = 10 * time.Second
	lastProblemsWait  = time.Second // how long Close waits for a slow OnError
)

// Problem hands err to Config.OnError on the client's own goroutine. It never
// waits: if OnError is behind, err is dropped. Its text must hold no key.
func (c *Client) Problem(err error) { c.problems.add(err) }

type problems struct {
	onError  func(error)
	queue    chan error
	stopping chan struct{}
	stopped  chan struct{}
}

func startProblems(onError func(error)) *problems {
	p := &problems{
		onError:  onError,
		queue:    make(chan error, maxQueuedProblems),
		stopping: make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	go p.run()
	return p
}

func (p *problems) add(err error) {
	if p.onError == nil || err == nil {
		return
	}
	select {
	case p.queue <- err:
	default:
	}
}

// throttled returns an add for a step that may fail every time that it runs.
func (p *problems) throttled() func(error) {
	sometimes := rate.Sometimes{Interval: repeatProblemsIn}
	return func(err error) {
		sometimes.Do(func() { p.add(err) })
	}
}

func (p *problems) run() {
	defer close(p.stopped)
	for {
		select {
		case err := <-p.queue:
			p.deliver(err)
		case <-p.stopping:
			for range len(p.queue) {
				p.deliver(<-p.queue)
			}
			return
		}
	}
}

func (p *problems) deliver(err error) {
	// The service has no way to recover a panic on this goroutine.
	defer func() { _ = recover() }()
	p.onError(err)
}

func (p *problems) stop() {
	close(p.stopping)
	select {
	case <-p.stopped:
	case <-time.After(lastProblemsWait):
	}
}
