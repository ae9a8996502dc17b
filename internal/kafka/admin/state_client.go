package admin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

// A StateClient is a command's way to the on-call decisions, the status and the history. It joins no group.
type StateClient struct {
	admin  Client
	client *kgo.Client
	names  Names
	// Unreadable counts the records that it has passed over.
	Unreadable int
}

// ConnectState connects to the cluster.
func ConnectState(ctx context.Context, c *conn.Cluster) (*StateClient, error) {
	client, err := c.Connect(ctx, kgo.DisableIdempotentWrite(), kgo.FetchMaxWait(50*time.Millisecond))
	return &StateClient{admin: NewClient(c, client), client: client, names: NamesOf(c.Config())}, err
}

// Close disconnects.
func (s *StateClient) Close() { s.client.Close() }

// HasRun reports that some replica has made the group's topics, unless Kafka will not say.
func (s *StateClient) HasRun(ctx context.Context) bool {
	_, problems, _ := s.admin.Describe(ctx, []string{s.names.Incidents()})
	return !errors.Is(problems[s.names.Incidents()], ErrNoTopic)
}

// Decisions reads the on-call decisions, which are empty until their topic exists.
func (s *StateClient) Decisions(ctx context.Context) (*oncall.Decisions, error) {
	decisions := oncall.NewDecisions()
	err := s.read(ctx, s.names.Oncall(), func(record *kgo.Record) error {
		entry, err := oncall.Decode(record.Value)
		if err == nil {
			decisions.Add(entry)
		}
		return err
	})
	if errors.Is(err, ErrNoTopic) {
		return decisions, nil
	}
	return decisions, err
}

// Incidents reads the incidents, and keeps as much of them as a replica does.
func (s *StateClient) Incidents(ctx context.Context) (*history.Incidents, error) {
	incidents := history.New().Incidents
	return incidents, s.read(ctx, s.names.Incidents(), func(record *kgo.Record) error {
		in, ok, err := ReadIncident(record)
		if ok {
			incidents.Add(in, WrittenAt(record))
		}
		return err
	})
}

func (s *StateClient) partitionsOf(ctx context.Context, topic string) (int32, error) {
	found, problems, err := s.admin.Describe(ctx, []string{topic})
	return found[topic].Partitions, cmp.Or(err, problems[topic])
}

func (s *StateClient) read(ctx context.Context, topic string, take func(*kgo.Record) error) error {
	partitions, err := s.partitionsOf(ctx, topic)
	for partition := int32(0); err == nil && partition < partitions; partition++ {
		_, err = conn.Scan(ctx, s.client, topic, partition, func(record *kgo.Record) {
			if record.Value != nil && take(record) != nil {
				s.Unreadable++
			}
		})
	}
	return err
}

// Store returns once Kafka has an entry of the on-call decisions. It creates the topic, so that a silence can come before the first replica.
func (s *StateClient) Store(ctx context.Context, entry oncall.Entry) error {
	_, err := s.admin.Open(ctx, s.names.OncallTopic())
	if err != nil {
		return err
	}
	return s.admin.StoreDecision(ctx, entry)
}
