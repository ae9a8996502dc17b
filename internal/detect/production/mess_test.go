package production

import (
	"fmt"
	"math"
)

// deploys restart each node in turn. It answers 502 for a few seconds, and is then slow while it warms up.
func deploys(w *world) {
	const stagger, warmUp, coldest = 45.0, 25.0, 2.2
	backUp := make([]float64, w.nodes)
	for node := range backUp {
		backUp[node] = math.Inf(-1)
	}
	w.every(25*minute, func() {
		for node := range backUp {
			w.After(float64(node)*stagger, func() { backUp[node] = w.Now + w.between(2, 4) })
		}
	})
	w.effects = append(w.effects, func(r *request) {
		switch up := w.Now - backUp[r.node]; {
		case up < 0:
			r.faulty = true
		case up < warmUp:
			r.Work *= coldest - (coldest-1)*up/warmUp
		}
	})
}

// pauses stop each node now and then, as a garbage collector, a fork or a checkpoint does.
func pauses(w *world) {
	for _, server := range w.servers {
		w.every(3*minute, func() { server.Stall(w.Now, w.between(0.05, 0.4)) })
		w.every(40*minute, func() { server.Stall(w.Now, w.between(1, 1.5)) })
	}
}

// releases replace the busiest client's version with one that behaves the same.
func releases(w *world) {
	const rollout = 4 * minute
	current := &w.clients[storefront]
	var previous []byte
	number, began := 100, math.Inf(-1)
	w.every(20*minute, func() {
		number++
		previous, current.version, began = current.version, fmt.Append(nil, "v", number), w.Now
	})
	w.effects = append(w.effects, func(r *request) {
		if done := (w.Now - began) / rollout; done < 1 && string(r.Client) == string(current.name) && w.rng.Float64() > done {
			r.Version = previous
		}
	})
}

// cron sends a burst on each minute, and a batch for a minute of each hour.
func cron(op, key string, work float64) func(*world) {
	const burstLoad, batchLoad = 0.35, 0.15 // of all the workers
	job := &route{op: op, key: key, ids: 5000, work: work, bytes: 5000}
	return func(w *world) {
		fullRate := float64(w.nodes*w.workers) / work
		send := func() {
			r := w.requestFor(job)
			r.Client, r.Version, r.Caller, r.Tenant = []byte("cron"), []byte("1.0"), []byte("10.0.0.9"), []byte("system")
			w.send(r)
		}
		for at := minute; at < w.ends; at += minute {
			w.stream(at, at+1.5, burstLoad*fullRate, send)
		}
		for at := 6 * minute; at < w.ends; at += hour {
			w.stream(at, at+minute, batchLoad*fullRate, send)
		}
	}
}

// bots ask for more than their quota, and are refused the rest. One never stops, and the other comes and goes.
func bots(w *world) {
	bot := func(name string, rate float64) func() {
		gap, allowedAt := 3/rate, 0.0
		return func() {
			r := w.ordinary()
			r.Caller, r.Tenant, r.Client, r.Version = []byte(name), []byte("free-"+name), []byte(name), []byte("1.0")
			if r.Throttled = w.Now < allowedAt; !r.Throttled {
				allowedAt = w.Now + gap
			}
			w.send(r)
		}
	}
	steady, visiting := 0.06*w.rate, 0.12*w.rate
	w.stream(0, w.ends, steady, bot("pricebot", steady))
	visit := bot("linkbot", visiting)
	w.every(35*minute, func() { w.stream(w.Now, w.Now+w.between(3, 8)*minute, visiting, visit) })
}

// burstyUsers open a heavy page, or run a script, for a second or two.
func burstyUsers(w *world) {
	w.every(25, func() {
		tenant, caller := w.tenants[w.rng.IntN(len(w.tenants))], w.callers[w.rng.IntN(len(w.callers))]
		w.stream(w.Now, w.Now+w.between(0.5, 2), 6+w.rate*w.between(0.1, 0.6), func() {
			r := w.ordinary()
			r.Tenant, r.Caller = tenant, caller
			w.send(r)
		})
	})
}
