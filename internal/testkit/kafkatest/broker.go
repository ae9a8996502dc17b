// Package kafkatest starts brokers for tests. They listen on loopback, and end with their test.
package kafkatest

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/testkit"
)

// Kafka is a broker of one node that creates no topic by itself.
type Kafka struct {
	Addr string
	t    testing.TB
	node
}

// Broker starts a broker for this test: Apache Kafka under the build tag
// integration, and otherwise kfake. Only the former has Kill, Stop, Start and Restart.
func Broker(t testing.TB) *Kafka {
	t.Helper()
	k := &Kafka{t: t}
	k.create()
	return k
}

// InMemory starts kfake, whatever the build tags.
func InMemory(t testing.TB) *Kafka {
	t.Helper()
	k := &Kafka{t: t}
	k.createInMemory()
	return k
}

func (k *Kafka) createInMemory() {
	k.t.Helper()
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.BrokerConfigs(map[string]string{
			"group.consumer.session.timeout.ms":    "6000",
			"group.consumer.heartbeat.interval.ms": "500",
		}))
	testkit.Must(k.t, err)
	k.t.Cleanup(cluster.Close)
	k.Addr = cluster.ListenAddrs()[0]
}

// Client returns a client of the broker, which is closed when the test ends.
func (k *Kafka) Client(options ...kgo.Opt) *kgo.Client {
	k.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(k.Addr)}, options...)...)
	testkit.Must(k.t, err)
	k.t.Cleanup(client.Close)
	return client
}

// CreateTopics returns once each partition of the new topics can be used.
func (k *Kafka) CreateTopics(partitions int32, topics ...string) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), testkit.Patience)
	defer cancel()
	created, err := kadm.NewClient(k.Client()).CreateTopics(ctx, partitions, 1, nil, topics...)
	testkit.Must(k.t, err)
	testkit.Must(k.t, created.Error())
	testkit.Eventually(k.t, testkit.Patience, func() error { return k.serves(topics...) })
}

// serves reports why the broker cannot yet serve the topics, or all topics if none is named.
func (k *Kafka) serves(topics ...string) error {
	// A new client has no stale metadata and no backoff to wait out.
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(k.t.Context(), testkit.Patience)
	defer cancel()
	admin := kadm.NewClient(client)
	if brokers, err := admin.ListBrokers(ctx); err != nil {
		return err
	} else if len(brokers) == 0 {
		return fmt.Errorf("%s has not joined its cluster", k.Addr)
	}
	offsets, err := admin.ListEndOffsets(ctx, topics...)
	if err != nil {
		return err
	}
	return offsets.Error()
}
