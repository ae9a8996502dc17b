//go:build integration

package stores

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/goredis"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

// A service is one process's use of the client library.
type service struct {
	*client.Client
	redis         *redis.Client
	values, cents *client.Cache[string, string]
}

func startService(t *testing.T, s *redisServer, keyheatURL string) *service {
	rdb := redis.NewClient(&redis.Options{Addr: s.address(), ReadTimeout: testkit.Patience})
	t.Cleanup(func() { _ = rdb.Close() })
	c, err := client.New(client.Config{URL: keyheatURL, Source: "shop"})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	goredis.Instrument(c, rdb)
	get := func(ctx context.Context, key string) (string, error) { return rdb.Get(ctx, key).Result() }
	hget := func(ctx context.Context, key string) (string, error) { return rdb.HGet(ctx, key, "cents").Result() }
	return &service{c, rdb, client.NewCache(c, get), client.NewCache(c, hget)}
}

// get and hget use different commands, so that Redis counts two keys apart.
func (s *service) get(ctx context.Context, key string) error {
	_, err := s.values.Get(ctx, key)
	return err
}

func (s *service) hget(ctx context.Context, key string) error {
	_, err := s.cents.Get(ctx, key)
	return err
}

// A demand makes calls at a steady rate, and counts those that succeed and those that are refused.
type demand struct {
	served, refused atomic.Int64
	stop            func()
}

func startDemand(t *testing.T, perSecond int, call func(context.Context) error) *demand {
	ending, end := context.WithCancel(t.Context())
	d, done := &demand{}, make(chan struct{})
	d.stop = func() {
		end()
		<-done
	}
	go func() {
		defer close(done)
		for due := time.Now(); ending.Err() == nil; due = due.Add(time.Second / time.Duration(perSecond)) {
			time.Sleep(time.Until(due))
			switch err := call(context.Background()); {
			case err == nil:
				d.served.Add(1)
			case errors.As(err, new(*client.LimitError)):
				d.refused.Add(1)
			default:
				t.Errorf("a request failed: %v", err)
				return
			}
		}
	}()
	t.Cleanup(d.stop)
	return d
}

// reaching returns the part of some calls that reaches Redis as a command.
func (d *demand) reaching(t *testing.T, s *redisServer, command string, calls int64) float64 {
	made := func() int64 { return d.served.Load() + d.refused.Load() }
	commandsBefore, before := s.calls(command), made()
	testkit.Eventually(t, testkit.Patience, func() error {
		if made()-before < calls {
			return errors.New("too few calls have been made")
		}
		return nil
	})
	after := made()
	return float64(s.calls(command)-commandsBefore) / float64(after-before)
}

func (d *demand) awaitReaching(t *testing.T, s *redisServer, command string, least, most float64) {
	t.Helper()
	testkit.Eventually(t, testkit.Patience, func() error {
		if part := d.reaching(t, s, command, 500); part < least || part > most {
			return fmt.Errorf("%.3f of the calls reach Redis as %s, want %v to %v", part, command, least, most)
		}
		return nil
	})
}

func shopRedis(t *testing.T) *redisServer {
	s := startRedis(t, oldRedis)
	s.do("mset product:1 shoes session:" + private + " someone")
	s.do("hset balance:1 cents 100")
	return s
}

func TestAProductIsCachedAndABalanceNever(t *testing.T) {
	t.Parallel()
	takeCores(t, 1)
	s, address := shopRedis(t), testkit.FreeAddr(t)
	policy := testkit.WriteFile(t, "keyheat.yaml", `
sources:
  - name: shop
    capacity: {requests: 500}
    keys:
      - {match: "product:*", data: mutable, apply: [local_cache]}
      - {match: "balance:*", data: transactional}
`+quickly)
	cmd := keyheat(t, "watch", "--output", "json", "--listen", address, "--config", policy)
	_, err := cmd.StdinPipe() // open and idle
	testkit.Must(t, err)
	w := &watcher{testkit.Start(t, cmd), t}
	w.AwaitListening(address)

	shop, began := startService(t, s, "http://"+address), time.Now()
	products := startDemand(t, 2000, func(ctx context.Context) error { return shop.get(ctx, "product:1") })
	balances := startDemand(t, 2000, func(ctx context.Context) error { return shop.hget(ctx, "balance:1") })
	products.awaitReaching(t, s, "get", 0, 0.01)
	t.Log("the product's reads had fallen by 99% after", time.Since(began))

	const fourTimesResolveAfter = 24_000
	part := products.reaching(t, s, "get", fourTimesResolveAfter)
	t.Logf("%.3f%% of them then reached Redis", 100*part)
	if part > 0.01 {
		t.Error("they did not stay down")
	}
	page := w.await("is mitigated", func(in alert.Incident) bool { return in.Mitigated })
	testkit.ExpectParts(t, page.Summary, "product:1", "mitigated: local_cache answers", "the harm that is left comes from balance:1")
	for _, in := range w.updates() {
		if in.Key == "product:1" && (in.ID != page.ID || in.State != alert.Firing) {
			t.Errorf("the one incident should have gone on: %s", in.Summary)
		}
	}

	products.stop()
	ended := w.await("resolves", func(in alert.Incident) bool { return in.ID == page.ID && in.State == alert.Resolved })
	if len(ended.Switches) != 2 || len(ended.Apply) != 0 {
		t.Errorf("it ended with %v, after %+v", ended.Apply, ended.Switches)
	}
	balances.stop()
	if reached := s.calls("hget"); int64(reached) != balances.served.Load() {
		t.Errorf("%d of %d reads of the balance reached Redis", reached, balances.served.Load())
	}
}

func TestAFleetFollowsThePolicyThroughTwoReplicas(t *testing.T) {
	t.Parallel()
	takeCores(t, 1)
	const (
		session = "session:" + private
		sources = `{name: shop, capacity: {requests: 500}, keys: [
			{match: "session:*", redact: true, data: mutable, apply: [%s]},
			{match: "balance:*", data: transactional, apply: [limit_key]},
			{match: "likes:*", data: counter, apply: [split_key, batch_writes]}]}`
	)
	s := shopRedis(t)
	r := rig.NewSite(t, kafkatest.Broker(t).Addr).Rig(t, 1)
	r.Policy.Sources = strings.Join(strings.Fields(fmt.Sprintf(sources, "local_cache")), " ")
	r.Policy.Top, r.Policy.Slack = "redact_secret: a-secret-of-some-length", r.BotToken()
	replicas := r.Start(2)
	incidents := r.Incidents()

	var sessions, balances, likes []*demand
	var counters []*goredis.Counter
	for i, replica := range replicas {
		shop, rate := startService(t, s, replica.URL), 300+600*i
		counter := goredis.NewCounter(shop.Client, shop.redis)
		counters = append(counters, counter)
		sessions = append(sessions, startDemand(t, rate, func(ctx context.Context) error { return shop.get(ctx, session) }))
		balances = append(balances, startDemand(t, rate, func(ctx context.Context) error { return shop.hget(ctx, "balance:1") }))
		likes = append(likes, startDemand(t, rate, func(ctx context.Context) error { return counter.Add(ctx, "likes:1", 1) }))
	}
	for _, prefix := range []string{"session:~", "balance:1", "likes:1"} {
		t.Log(incidents.Await("mitigates "+prefix, func(in alert.Incident) bool { return in.Mitigated && strings.HasPrefix(in.Key, prefix) }).Summary)
	}
	began, before := time.Now(), s.calls("hget")
	balances[1].reaching(t, s, "hget", 4000)
	rate := float64(s.calls("hget")-before) / time.Since(began).Seconds()
	var limit float64 // the highest so far, since it grows as the other remedies make room
	for _, in := range incidents.Updates() {
		if i := slices.IndexFunc(in.Remedies, func(r alert.Remedy) bool { return slices.Contains(in.Apply, r.Action) }); i >= 0 {
			limit = max(limit, in.Remedies[i].Rate)
		}
	}
	t.Logf("under a limit of %v, the fleet read the balance %.0f times a second", limit, rate)
	if rate > 1.5*limit || balances[0].refused.Load() == 0 {
		t.Error("the two processes did not share the limit")
	}
	// The three share one page, and any of them may lead it.
	leadsRemedy := regexp.MustCompile("Mitigated: (local_cache answers|limit_key refuses|batch_writes merges)")
	r.Eventually(func() error {
		for _, message := range r.Slack.Messages() {
			if leadsRemedy.MatchString(message.Body()) {
				return nil
			}
		}
		return errors.New("Slack has not heard of a remedy")
	})

	r.Policy.Sources = strings.Join(strings.Fields(fmt.Sprintf(sources, "")), " ")
	began = time.Now()
	r.Rewrite(replicas...)
	sessions[1].awaitReaching(t, s, "get", 1, 2)
	t.Log("the cache was off", time.Since(began), "after the policy was saved")
	incidents.Await("has the switch", func(in alert.Incident) bool { return strings.HasPrefix(in.Key, "session:~") && len(in.Switches) == 2 })

	var added int64
	for i, d := range likes {
		d.stop()
		added += d.served.Load()
		testkit.Must(t, counters[i].Flush(t.Context()))
	}
	if total, err := counters[0].Total(t.Context(), "likes:1"); err != nil || total != added {
		t.Errorf("the counter is at %d after %d adds (%v)", total, added, err)
	}
	hotlist, err := replicas[0].Get("/api/v1/hotlist")
	testkit.Must(t, err)
	testkit.ExpectParts(t, string(hotlist)+replicas[0].Stderr()+replicas[1].Stderr(), "!"+private)
}
