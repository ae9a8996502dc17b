// Package demo plays a shop's traffic, with seven kinds of failure in it, to an
// embedded Kafka broker or a real one.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
)

//go:embed policy.yaml
var policyText []byte

// StartBroker starts an embedded broker on loopback.
func StartBroker() (address string, stop func(), err error) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return "", nil, fmt.Errorf("starting the embedded broker: %w", err)
	}
	return broker.ListenAddrs()[0], broker.Close, nil
}

// A Demo is the shop, connected to a cluster.
type Demo struct {
	// Policy is how keyheat should watch the shop.
	Policy *policy.Policy
	// Catalog is the token of the service that uses the client library. Without one, posts are taken only on loopback.
	Catalog policy.ClientToken
	cluster *conn.Cluster
	client  *kgo.Client
}

// New connects, and creates the shop's topics.
func New(ctx context.Context, brokers []string) (*Demo, error) {
	p, err := policy.Parse("policy.yaml", policyText, func(string) (string, bool) { return brokers[0], true })
	if err != nil {
		return nil, err
	}
	p.Kafka.Brokers = brokers
	d := &Demo{Policy: p, Catalog: policy.ClientToken{Token: rand.Text(), EverySource: true}}
	if d.cluster, err = conn.NewCluster(p.Kafka, nil); err != nil {
		return nil, err
	}
	d.client, err = d.cluster.Connect(ctx, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerLinger(time.Second), kgo.DisableIdempotentWrite())
	if err != nil {
		return nil, err
	}
	if err := admin.NewClient(d.cluster, d.client).EnsureTopics(ctx, topics()); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close disconnects.
func (d *Demo) Close() { d.client.Close() }

// Play sends traffic until ctx ends, and has say tell what the shop is doing.
// It plays only the scenario of that name, or all of them if that is empty.
// With no keyheatURL, it leaves out the service that uses the client library.
func (d *Demo) Play(ctx context.Context, scenario, keyheatURL string, say func(string)) (err error) {
	t := &traffic{deliver: d.deliver, shop: newShop(), ranks: NewRanks(1), say: say}
	if keyheatURL != "" {
		t.catalog, err = newCatalog(keyheatURL, d.Catalog.Token)
		if err != nil {
			return err
		}
		defer t.catalog.client.Close() // keyheat is stopping too, so its last post may fail
	}
	return t.play(ctx, scenario)
}

func (d *Demo) deliver(ctx context.Context, records []*kgo.Record) error {
	return d.client.ProduceSync(ctx, records...).FirstErr()
}

// Follow calls show with each update on the incidents topic, until ctx ends.
func (d *Demo) Follow(ctx context.Context, show func(alert.Incident) error) error {
	client, err := d.cluster.Connect(ctx, kgo.ConsumeTopics(admin.NamesOf(d.cluster.Config()).Incidents()))
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		for record := range client.PollFetches(ctx).RecordsAll() {
			in, ok, err := admin.ReadIncident(record)
			if ok {
				err = show(in)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
