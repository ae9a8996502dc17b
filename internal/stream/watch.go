package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/policy"
)

// watchTopics says plainly when Kafka or a topic is missing, which a consumer only
// waits out. It returns an error once a topic has changed in a way that no client recovers from.
func (r *Replica) watchTopics(ctx context.Context, client *kgo.Client) error {
	known := maps.Clone(r.layout)
	for ; ctx.Err() == nil; pause(ctx, slowestRetry) {
		found, problems, err := r.cluster.describe(ctx, client, r.cluster.Topics(r.policy))
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			r.warn("checking topics", err)
		}
		if err := r.replaced(known, found, problems); err != nil {
			r.health.set(err)
			return err
		}
		maps.Copy(known, found)
		for _, topic := range slices.Sorted(maps.Keys(problems)) {
			r.warn("waiting for "+topic, problems[topic])
			if slices.ContainsFunc(r.policy.Sources, func(s *policy.Source) bool { return slices.Contains(s.Access.Topics, topic) }) {
				err = problems[topic]
			}
		}
		r.health.set(err)
	}
	return nil
}

func (r *Replica) replaced(known, found layout, problems map[string]error) error {
	for name, now := range found {
		if was, ok := known[name]; ok && was.id != now.id {
			return fmt.Errorf("topic %s was deleted and made anew", name)
		}
	}
	for _, topic := range r.cluster.OwnTopics() {
		if _, ok := found[topic.Name]; ok && found.spread(topic.Name) != known.spread(topic.Name) {
			return fmt.Errorf("topic %s has gained Kafka partitions, so what it holds is no longer where keyheat looks", topic.Name)
		}
		if errors.Is(problems[topic.Name], ErrNoTopic) {
			return fmt.Errorf("topic %s was deleted, and what it held is lost", topic.Name)
		}
	}
	return nil
}
