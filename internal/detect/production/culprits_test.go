package production

import "github.com/keyheat/keyheat/alert"

// These causes have someone to blame.

// A product goes viral. Each read of it costs what any other does.
func keyByVolume(w *world) {
	viral := *w.routeOf("product:{id}")
	viral.key, viral.ids = string(w.spell(viral.key, 500+w.rng.IntN(5000))), 0
	w.floodRoute(w.newCause(2*minute, byKey), &viral)
}

// A few requests a second sort a huge set.
func rareCostlyKey(w *world) {
	w.floodRoute(w.newCause(usualLength, byKey), &route{op: "SORT", key: "ranking:global", work: 400 * ms, bytes: 3000})
}

func costlyPage(w *world) {
	w.floodRoute(w.newCause(usualLength, byKey), &route{op: "GET", key: "/v1/boards/77/summary", work: 700 * ms, bytes: 3000})
}

func lockedRow(w *world) { w.lockRow(w.newCause(usualLength, byKey)) }

// lockRow leaves a transaction open on a row that is always busy. Its writers wait, each holding a connection.
func (w *world) lockRow(c *cause) {
	row := &route{op: "UPDATE", key: "accounts:7", work: 8 * ms, bytes: 60}
	w.stream(0, c.ends+hour, 8, func() {
		r := w.requestFor(row)
		if c.activeAt(w.Now) {
			r.cause, r.LockedUntil, r.LockTimeout = c, c.ends, 5
		}
		w.send(r)
	})
}

func busyTenant(w *world) { w.floodAsTenant(w.newCause(2*minute, byTenant)) }

// floodAsTenant has a middling tenant send a great many ordinary requests.
func (w *world) floodAsTenant(c *cause) {
	tenant := w.tenants[5+w.rng.IntN(20)]
	w.flood(c, w.meanWork(), func() *request {
		r := w.ordinary()
		r.Tenant = tenant
		return r
	})
}

// The largest tenant's searches lose their index. Its other requests, and others' searches, are innocent.
func tenantOnOneFamily(w *world) {
	searches := w.routeOf("/v1/search/{id}")
	share := dominantShare * w.shareOf(func(rt *route) bool { return rt == searches })
	w.burden(w.newCause(usualLength, byTenant, byFamily), share, func(r *request) bool {
		return r.route == searches && string(r.Tenant) == string(w.tenants[0])
	})
}

// A new trigger makes deletes from every table slow.
func slowDeletes(w *world) {
	deletes := func(rt *route) bool { return rt.op == "DELETE" }
	w.burden(w.newCause(usualLength, byOp), w.shareOf(deletes), func(r *request) bool { return deletes(r.route) })
}

// Everyone reads articles, whose paths have no number in them.
func familyOfSlugs(w *world) {
	w.floodRoute(w.newCause(usualLength, byFamily), w.routeOf("/articles/{slug}"))
}

// One address walks through old pages of every kind, which no cache holds.
func scraper(w *world) {
	const work = 80 * ms
	archive := []route{
		{op: "GET", key: "/news/{id}/print", work: work, bytes: 50_000},
		{op: "GET", key: "/topics/{id}", work: work, bytes: 40_000},
		{op: "GET", key: "/authors/{id}", work: work, bytes: 30_000},
	}
	page := 100_000
	w.flood(w.newCause(usualLength, byCaller), work, func() *request {
		page++
		r := w.requestFor(&archive[page%len(archive)])
		r.Key, r.Caller = w.spell(r.route.key, page), []byte("198.51.100.77")
		return r
	})
}

// A costly version of one client rolls out over a minute, and is rolled back.
func badVersion(w *world) {
	c, bad := w.newCause(4*minute, byVersion), []byte("4.2.0")
	w.while(c, func(r *request) {
		if string(r.Client) == string(w.clients[checkout].name) && w.rng.Float64() < w.progress(c, minute) {
			r.Version = bad
		}
	})
	w.burden(c, checkoutShare, func(r *request) bool { return string(r.Version) == string(bad) })
}

// A dashboard is left open in more and more browsers.
func slowRamp(w *world) {
	c := w.newCause(15*minute, byKey)
	c.gradual = true
	dashboard := &route{op: "SELECT", key: "sales_totals:all", work: 250 * ms, bytes: 9000}
	w.flood(c, dashboard.work, func() *request {
		if w.rng.Float64() > w.progress(c, 13*minute) {
			return nil
		}
		return w.requestFor(dashboard)
	})
}

// A tenant's export runs for 30 s, seven times over.
func pulsingTenant(w *world) {
	const period, pulse, work = 140, 30, 300 * ms
	c := w.newCause(6*period+pulse, byTenant)
	c.pulses = true
	w.flood(c, work, func() *request {
		if int(w.Now-c.begins)%period >= pulse {
			return nil
		}
		r := w.ordinary()
		r.Tenant, r.Work = w.tenants[11], w.noisy(work)
		return r
	})
}

// Two unrelated keys fill two shards.
func twoAtOnce(w *world) {
	first := w.newCause(4*minute, byKey)
	w.floodRoute(first, &route{op: "SORT", key: "ranking:global", work: 200 * ms, bytes: 3000})
	other := &route{op: "HGETALL", key: "catalog:all", work: 30 * ms, bytes: 2e6}
	for w.ownerOf([]byte(other.key)) == first.node {
		other.key += ":v2"
	}
	w.floodRoute(w.newCauseAt(first.begins+20, 4*minute, byKey), other)
}

// The second cause comes soon enough to be mistaken for the first one's return.
func oneAfterAnother(w *world) {
	first := w.newCause(usualLength, byKey)
	w.lockRow(first)
	w.floodAsTenant(w.newCauseAt(first.ends+6*minute, 2*minute, byTenant))
}

// After one long pause, a client's eager retries keep the queue full, until someone turns them off.
func retryStorm(w *world) {
	const patience, retryEvery, mostRetries = 0.5, 40 * ms, 70
	c := w.newCause(2*minute, byClient)
	w.At(c.begins, func() { w.servers[0].Stall(w.Now, 4) })
	w.while(c, func(r *request) {
		if r.cause != nil || string(r.Client) != string(w.clients[checkout].name) {
			return
		}
		r.cause = c
		first, then, answered, retries := *r, r.done, false, 0
		r.done = func() {
			answered = true
			if then != nil {
				then()
			}
		}
		var retry func()
		retry = func() {
			if retries++; answered || retries > mostRetries || !c.activeAt(w.Now) {
				return
			}
			again := first
			again.done = nil
			w.send(&again)
			w.After(retryEvery, retry)
		}
		w.After(patience, retry)
	})
}

// A backfill's threads each wait for one answer before asking again. So do the ordinary clients, whose traffic falls.
func closedLoop(w *world) {
	const threads = 300
	c := w.newCause(usualLength, byClient)
	w.connections = 50
	var ask func()
	ask = func() {
		if !c.activeAt(w.Now) {
			return
		}
		r := w.ordinary()
		r.Client, r.Version, r.Work, r.cause, r.done = []byte("backfill"), []byte("0.3"), w.noisy(70*ms), c, ask
		w.send(r)
	}
	for range threads {
		w.At(c.begins+w.between(0, 5), ask)
	}
}

// The home page is purged, and a stray header keeps it out of the cache.
func stampede(w *world) {
	c, home := w.newCause(usualLength, byKey), w.routeOf("/")
	c.kind = alert.Stampede
	w.while(c, func(r *request) {
		if r.route == home {
			delete(w.expiries, home.key)
			r.cause, r.noFill = c, true
		}
	})
}

// Every call on one small route fails, which adds no more than the steady errors are.
func smallFamilyFails(w *world) {
	c, payouts := w.newCause(6*minute, byFamily), w.routeOf("/v1/payouts/{id}/confirm")
	c.harmless = true
	w.while(c, func(r *request) {
		if r.route == payouts {
			r.cause, r.faulty = c, true
		}
	})
}
