package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

// sharedState is what every replica holds in full: the on-call decisions and the history.
type sharedState struct {
	*supervisor
	decisions *oncall.Decisions
	history   history.History
	loading   loading.States
}

// followers returns one for each topic of the state. Their features are off until they have read it.
func (s sharedState) followers(cluster *conn.Cluster, publisher *publisher) []*follower {
	names := admin.NamesOf(cluster.Config())
	followers := []*follower{
		{feature: "silences", topic: names.OncallTopic(), state: s.loading.Decisions, take: s.takeDecision, forget: s.decisions.Clear},
		{feature: "past_incidents", topic: names.IncidentsTopic(), state: s.loading.Incidents, take: s.takeIncident},
		{feature: "past_loads", topic: names.HistoryTopic(), state: s.loading.Loads, take: s.takeHistory},
	}
	for _, f := range followers {
		f.supervisor, f.cluster, f.publisher = s.supervisor, cluster, publisher
		s.metrics.FeatureAvailable.WithLabelValues(f.feature).Set(0)
	}
	return followers
}

func (s sharedState) takeDecision(record *kgo.Record) {
	if record.Value == nil {
		return
	}
	entry, err := oncall.Decode(record.Value)
	if err != nil {
		s.unreadable("oncall", err)
		return
	}
	s.decisions.Add(entry)
}

func (s sharedState) takeIncident(record *kgo.Record) {
	if in, ok, _ := admin.ReadIncident(record); ok { // sinks count the unreadable ones
		s.history.Incidents.Add(in, admin.WrittenAt(record))
	}
}

func (s sharedState) takeHistory(record *kgo.Record) {
	if record.Value == nil {
		return
	}
	err := s.history.Put(history.Record{Key: string(record.Key), Value: record.Value}, time.Now())
	if err != nil {
		s.unreadable("history", err)
	}
}
