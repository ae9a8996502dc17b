//go:build integration

package stores

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

const cachedProducts = `keys: [{match: "product:*", data: mutable, apply: [local_cache]}]`

func TestARemedyOutlastsARestartOfKeyheat(t *testing.T) {
	t.Parallel()
	takeCores(t, 1)
	s, address := shopRedis(t), testkit.FreeAddr(t)
	policy := testkit.WriteFile(t, "keyheat.yaml", "sources: [{name: shop, capacity: {requests: 500}, "+cachedProducts+"}]\n"+quickly)
	start := func() *testkit.Process {
		cmd := keyheat(t, "watch", "--listen", address, "--config", policy)
		_, err := cmd.StdinPipe() // open and idle
		testkit.Must(t, err)
		process := testkit.Start(t, cmd)
		process.AwaitListening(address)
		return process
	}
	first := start()
	shop := startService(t, s, "http://"+address)
	products := startDemand(t, 1500, func(ctx context.Context) error { return shop.get(ctx, "product:1") })
	products.awaitReaching(t, s, "get", 0, 0.01)

	first.Kill()
	start()
	if part := products.reaching(t, s, "get", 10_000); part > 0.01 {
		t.Errorf("after the restart, %.1f%% of the reads reached Redis", 100*part)
	}
}

// A proxyLog writes each command that reaches Redis to a topic, as a proxy's log would.
type proxyLog struct {
	producer *kgo.Client
	topic    string
}

func (proxyLog) DialHook(next redis.DialHook) redis.DialHook { return next }

func (proxyLog) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (l proxyLog) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "get" {
			l.producer.Produce(context.WithoutCancel(ctx), &kgo.Record{Topic: l.topic, Value: fmt.Appendf(nil, `{"key":%q,"op":"read"}`, cmd.Args()[1])}, nil)
		}
		return next(ctx, cmd)
	}
}

func TestASourceWithALogTakesWhatItsClientsAbsorb(t *testing.T) {
	t.Parallel()
	takeCores(t, 1)
	s := shopRedis(t)
	r := rig.NewSite(t, kafkatest.Broker(t).Addr).Rig(t, 1)
	r.Policy.Source = "lateness: 3s, " + cachedProducts
	replica, incidents := r.Start(1)[0], r.Incidents()
	shop := startService(t, s, replica.URL)
	shop.redis.AddHook(proxyLog{r.Client(), r.Access})
	products := startDemand(t, 2*rig.Capacity, func(ctx context.Context) error { return shop.get(ctx, "product:1") })

	page := incidents.Await("is mitigated", func(in alert.Incident) bool { return in.Mitigated })
	if demand := page.Mitigation.Demand; demand > 3*rig.Capacity {
		t.Errorf("the demand is given as %v, so the log and the posts have both counted it", demand)
	}
	const fourTimesResolveAfter = 16 * 2 * rig.Capacity
	if part := products.reaching(t, s, "get", fourTimesResolveAfter); part > 0.01 {
		t.Errorf("%.1f%% of the reads reached Redis", 100*part)
	}
	for _, in := range incidents.Updates() {
		if in.Key != "" && (in.ID != page.ID || in.State != alert.Firing) {
			t.Errorf("the one incident should have gone on: %s", in.Summary)
		}
	}
}

func TestOneReplicaRefusesNoPostOf200Clients(t *testing.T) {
	t.Parallel()
	takeCores(t, 1)
	const clients, rounds, keys = 200, 5, 20
	r := rig.NewSite(t, kafkatest.Broker(t).Addr).Rig(t, 1)
	r.Policy.Sources = "{name: shop, lateness: 30s}"
	replicas := r.Start(1)
	var timedOut [clients]atomic.Bool // as any request can on a starved machine
	hear := func(i int, err error) {
		if errors.Is(err, context.DeadlineExceeded) {
			timedOut[i].Store(true)
		} else if err != nil {
			t.Error(err)
		}
	}
	var fleet []*client.Client
	for i := range clients {
		c, err := client.New(client.Config{URL: replicas[0].URL, Source: "shop", OnError: func(err error) { hear(i, err) }})
		testkit.Must(t, err)
		fleet = append(fleet, c)
	}
	for round := range rounds { // with new keys, since a client sums the reports of one key in one record
		for i := range clients * keys {
			fleet[i%clients].Report(t.Context(), client.Request{Key: fmt.Sprintf("item:%d:%d", round, i/clients)})
		}
		time.Sleep(time.Second)
	}
	var closing sync.WaitGroup
	for i, c := range fleet {
		closing.Go(func() { hear(i, c.Close()) })
	}
	closing.Wait()
	answered := 0
	for i := range timedOut {
		if !timedOut[i].Load() {
			answered++
		}
	}
	t.Log(answered, "clients had every answer in time")
	if got := r.AwaitMetric(replicas, float64(max(answered, 1)*rounds*keys), "keyheat_records_total"); got > clients*rounds*keys {
		t.Errorf("%v records were counted, of %d", got, clients*rounds*keys)
	}
}
