//go:build integration

package goredis

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

// An addSet is a sum of adds. Each add of a round is another power of 4, so a total says how often each has counted.
type addSet int64

const addsARound = 28

type counterModel struct {
	*world
	key string

	mu        sync.Mutex
	adds      int
	begun     addSet
	held      map[*process]addSet // acknowledged, but perhaps in a batch
	inRedis   addSet              // acknowledged without a batch, flushed, or seen in a total
	erasable  addSet              // begun before a reset ended
	erased    addSet              // in Redis before a reset that succeeded began
	resetting int
}

func (m *counterModel) entry(random *rand.Rand) keyheattest.Entry {
	batches := pick(random, quickBatches, slowBatches)
	remedies := pick(random, nil, []remedy{split(2)}, []remedy{split(4)}, []remedy{split(8)}, []remedy{batches}, []remedy{batches, split(4)})
	return hot(m.key, "counter", remedies...)
}

func (m *counterModel) step(random *rand.Rand, p *process) {
	switch chance := random.IntN(200); {
	case chance < 1:
		m.reset(p)
	case chance < 10:
		m.succeeded("Flush", m.sendBatches(p, func() error { return p.counter.Flush(m.t.Context()) }))
	case chance < 70:
		m.total(p)
	default:
		m.add(p)
	}
}

func (m *counterModel) add(p *process) {
	m.mu.Lock()
	if m.adds == addsARound {
		m.mu.Unlock()
		return
	}
	add := addSet(1) << (2 * m.adds)
	m.adds, m.begun = m.adds+1, m.begun|add
	m.mu.Unlock()

	switch err := p.counter.Add(m.t.Context(), m.key, int64(add)); {
	case !m.succeeded("Add", err):
		m.count("adds in doubt")
	case m.wasOffered(m.key, core.BatchWrites):
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.held == nil {
			m.held = map[*process]addSet{}
		}
		m.held[p] |= add
	default:
		m.arrived(add)
	}
}

func (m *counterModel) heldBy(p *process) addSet {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.held[p]
}

func (m *counterModel) arrived(adds addSet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inRedis |= adds
}

func (m *counterModel) reset(p *process) {
	m.mu.Lock()
	m.resetting++
	doomed := m.inRedis | m.held[p]
	m.mu.Unlock()
	err := p.counter.Reset(m.t.Context(), m.key)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resetting--
	m.erasable |= m.begun
	if m.succeeded("Reset", err) {
		m.erased |= doomed
		m.count("resets")
	}
}

func (m *counterModel) total(p *process) (total int64, isAnswered bool) {
	m.mu.Lock()
	needed, erased := m.inRedis, m.erased
	m.mu.Unlock()
	total, err := p.counter.Total(m.t.Context(), m.key)
	if !m.succeeded("Total", err) {
		return 0, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if needed &^= m.erasable; m.resetting > 0 {
		needed = 0
	}
	got := addSet(total)
	for fault, adds := range map[string]addSet{"twice or from nowhere": got &^ m.begun, "missing": needed &^ got, "back after a reset": got & erased} {
		if adds != 0 {
			m.t.Errorf("-model.seed=%d: %s has adds %s: %s, in base 4", *modelSeed, m.key, fault, strconv.FormatInt(int64(adds), 4))
		}
	}
	m.inRedis |= got
	return total, true
}

func (m *counterModel) calmTotal(p *process) int64 {
	total, isAnswered := m.total(p)
	want(m.t, "Total answers while nothing fails", isAnswered, true)
	return total
}

// settle takes the counter back to 0 with an add, so that its split lasts into the next round.
func (m *counterModel) settle(_ *rand.Rand, p *process) {
	testkit.Must(m.t, p.counter.Add(m.t.Context(), m.key, -m.calmTotal(p)))
	testkit.Must(m.t, p.counter.Flush(m.t.Context()))
	m.adds, m.begun, m.held, m.inRedis, m.erasable, m.erased = 0, 0, nil, 0, 0, 0
	m.calmTotal(p)
}

// A priceKey is one tenant's field of a hash that all tenants share.
type priceKey struct{ tenant string }

const pricesKey = "prices"

func (priceKey) StoreKey() string { return pricesKey }

var (
	tenants     = []string{"a", "b"}
	shortCache  = remedy{Action: core.LocalCache, TTL: 100 * time.Millisecond}
	shortlyLate = remedy{Action: core.StaleWhileRevalidate, TTL: 100 * time.Millisecond}
)

// A priceModel has each write of a price store the tenant's name and a higher version.
type priceModel struct {
	*world
	writing sync.Mutex

	mu     sync.Mutex
	latest map[string]int // begun, by tenant
	writes map[string][]priceWrite
}

type priceWrite struct {
	version int
	by      *process
	endedAt time.Time
}

func newPriceModel(w *world) *priceModel {
	for _, tenant := range tenants {
		testkit.Must(w.t, w.admin.HSet(w.t.Context(), pricesKey, tenant, tenant+":0").Err())
	}
	return &priceModel{world: w, latest: map[string]int{}, writes: map[string][]priceWrite{}}
}

func (m *priceModel) entry(random *rand.Rand) keyheattest.Entry {
	early, jitter := remedy{Action: core.EarlyRefresh}, remedy{Action: core.TTLJitter}
	remedies := pick(random, nil, []remedy{shortCache}, []remedy{shortCache, early, jitter}, []remedy{shortCache, shortlyLate})
	return hot(pricesKey, "mutable", remedies...)
}

func (m *priceModel) step(random *rand.Rand, p *process) {
	if tenant := pick(random, tenants...); random.IntN(8) == 0 {
		m.write(p, tenant)
	} else {
		m.read(p, tenant)
	}
}

func (m *priceModel) write(p *process, tenant string) {
	m.writing.Lock()
	defer m.writing.Unlock()
	m.mu.Lock()
	m.latest[tenant]++
	version := m.latest[tenant]
	m.mu.Unlock()
	if m.succeeded("HSET", p.redis.HSet(m.t.Context(), pricesKey, tenant, fmt.Sprint(tenant, ":", version)).Err()) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.writes[tenant] = append(m.writes[tenant], priceWrite{version: version, by: p, endedAt: time.Now()})
	}
}

func (m *priceModel) read(p *process, tenant string) {
	began := time.Now()
	price, err := p.prices.Get(m.t.Context(), priceKey{tenant})
	if !m.succeeded("Get", err) {
		return
	}
	var staleness time.Duration
	for _, r := range []remedy{shortCache, shortlyLate} {
		if m.wasOffered(pricesKey, r.Action) {
			staleness += r.TTL
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	oldest := 0
	for _, write := range m.writes[tenant] {
		if age := began.Sub(write.endedAt); age > staleness || (age > 0 && write.by == p) {
			oldest = write.version
		}
	}
	version, err := strconv.Atoi(strings.TrimPrefix(price, tenant+":"))
	if err != nil || version < oldest || version > m.latest[tenant] {
		m.t.Errorf("-model.seed=%d: tenant %s got %q, and not a version from %d to %d", *modelSeed, tenant, price, oldest, m.latest[tenant])
	}
}

func (m *priceModel) settle(random *rand.Rand, p *process) { m.read(p, pick(random, tenants...)) }

var accounts = []string{"balance:a", "balance:b", "balance:c"}

// A bankModel moves units between accounts with pipelines, each of which is sent whole or refused whole.
type bankModel struct {
	*world
	mu       sync.Mutex
	balances map[string]int64
}

func newBankModel(w *world) *bankModel { return &bankModel{world: w, balances: map[string]int64{}} }

func (m *bankModel) entry(random *rand.Rand) keyheattest.Entry {
	return hot(pick(random, accounts...), "transactional", pick(random, nil, []remedy{{Action: core.LimitKey, Rate: 10}}, []remedy{oneEver})...)
}

func (m *bankModel) step(random *rand.Rand, p *process) {
	ctx, from, to, amount := m.t.Context(), pick(random, accounts...), pick(random, accounts...), random.Int64N(100)
	cmds, err := p.steady.Pipelined(ctx, func(pipeline redis.Pipeliner) error {
		pipeline.DecrBy(ctx, from, amount)
		pipeline.IncrBy(ctx, to, amount)
		return nil
	})
	for _, cmd := range cmds {
		want(m.t, "a command is refused as its pipeline is", isRefusal(cmd.Err()), isRefusal(err))
	}
	if isRefusal(err) {
		return
	}
	want(m.t, "a transfer's error", err, nil)
	if m.wasOffered(from, core.LimitKey) {
		m.count("transfers under a limit")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.balances[from] -= amount
	m.balances[to] += amount
}

func (m *bankModel) settle(*rand.Rand, *process) {
	var sum int64
	for _, account := range accounts {
		balance, _ := strconv.ParseInt(m.get(account), 10, 64) // a key that does not exist is 0
		want(m.t, account, balance, m.balances[account])
		sum += balance
	}
	want(m.t, "the sum of the balances", sum, 0)
}
