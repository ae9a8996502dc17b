package redis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
)

// A replica that cannot be read is tried less and less often, down to this.
const longestRetry = time.Minute

// A fleet is the nodes that one call of Collect watches.
type fleet struct {
	*Collector
	emit    func(collect.Poll)
	running sync.WaitGroup

	mutex    sync.Mutex
	layout   layout
	stops    map[member]context.CancelFunc
	unread   map[member]string // the replicas that cannot be read, and why
	interval time.Duration     // between one node's probes
}

// follow watches a layout's members, and no others.
func (f *fleet) follow(ctx context.Context, found layout) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	interval := max(probeEvery(len(found.members)), f.interval)
	for m, stop := range f.stops {
		if found.members[m] == 0 || interval != f.interval {
			stop()
			delete(f.stops, m)
		}
	}
	f.layout, f.interval = found, interval
	maps.DeleteFunc(f.unread, func(m member, _ string) bool { return found.members[m] != replica })
	for m := range found.members {
		if f.stops[m] != nil {
			continue
		}
		watching, stop := context.WithCancel(ctx)
		f.stops[m] = stop
		w := &watcher{fleet: f, member: m, node: f.nodeOf(m)}
		if !found.clustered && m.address == f.seed.address { // its polls list its replicas, at no further cost
			w.answered = func(server info) { f.follow(ctx, loneLayout(server, m)) }
		}
		f.running.Go(func() { w.run(watching, interval) })
	}
}

func (f *fleet) currentLayout() layout {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.layout
}

// noteReplica takes an empty problem for one that has been read.
func (f *fleet) noteReplica(m member, problem string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if delete(f.unread, m); problem != "" && f.layout.members[m] == replica {
		f.unread[m] = problem
	}
}

func (f *fleet) unseenNodes() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.layout.unseenNodes(f.unread)
}

// A watcher polls and probes one member.
type watcher struct {
	fleet    *fleet
	member   member
	node     *node
	probing  probing
	answered func(info) // if it is not nil
	retryIn  time.Duration
}

func (w *watcher) run(ctx context.Context, interval time.Duration) {
	defer w.node.client.close()
	var probes sync.WaitGroup
	defer probes.Wait()
	open := func(ctx context.Context, dial collect.Dialer) (collect.Line, error) {
		return w.probing.open(ctx, w.node.client.endpoint, dial)
	}
	prober := collect.Prober{Node: w.member.address, Every: interval, Open: open}
	probes.Go(func() {
		prober.Run(ctx, func(p collect.Poll) {
			w.node.bystander.note(p.Probes)
			w.fleet.emit(p)
		})
	})
	collect.Loop(ctx, w.member.address, w.poll, func(p collect.Poll) {
		if busy, known := p.Gauges[series.CPU]; known {
			prober.NoteCPU(busy)
		}
		// A replica that is out of reach is a blind spot, and no outage. One that is only slow to answer is still watched.
		if now, _ := w.probing.state(); p.Err == nil || now != absent || w.fleet.currentLayout().members[w.member] != replica {
			w.fleet.emit(p)
		}
	})
}

func (w *watcher) poll(ctx context.Context) (collect.Poll, error) {
	collect.Pause(ctx, w.retryIn)
	n := w.node
	p, err := w.read(ctx)
	found := w.fleet.currentLayout()
	isReplica := found.members[w.member] == replica
	if err != nil {
		w.probing.stand(absent)
		w.fleet.noteReplica(w.member, w.fleet.problem(err))
		if isReplica && !found.clustered { // a cluster's may be promoted at any moment
			w.retryIn = min(cmp.Or(2*w.retryIn, collect.Period), longestRetry)
		}
		return p, w.fleet.explain(w.member.address, err)
	}
	w.retryIn = 0
	w.fleet.noteReplica(w.member, "")
	if n.client.busy {
		w.probing.stand(heldUp)
	} else {
		w.probing.stand(serving)
		n.copied.discount(&p)
	}
	if w.answered != nil {
		w.answered(n.server)
	}
	if isReplica { // its primary counts the same keys
		p.Lost = alert.LostKeys{}
	}
	_, probed := w.probing.state()
	p.BlindSpots = slices.Concat(n.sight(probed).Misses, w.fleet.unseenNodes())
	return p, nil
}

// read makes sure of a replica before it begins anything there.
func (w *watcher) read(ctx context.Context) (collect.Poll, error) {
	found := w.fleet.currentLayout()
	if now, _ := w.probing.state(); now == absent && !found.clustered && found.members[w.member] == replica {
		if err := found.checkReplica(ctx, w.node.client); err != nil {
			return collect.Poll{}, err
		}
	}
	return w.node.poll(ctx)
}
