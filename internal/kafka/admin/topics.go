package admin

import (
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/policy"
)

// sharedPartitions is over how many replicas the detection of sources can spread.
const sharedPartitions = 8

// Compaction never touches the newest segment.
const smallSegment = "16777216"

// In milliseconds, as a topic's settings are.
const tenMinutes, hour, halfDay, day, eightDays, month, twoMonths = "600000", "3600000", "43200000", "86400000", "691200000", "2592000000", "5184000000"

// A Topic is one of keyheat's own, as it creates it.
type Topic struct {
	Name       string
	Partitions int32
	Settings   map[string]string
}

// OwnTopics lists the topics that keyheat writes, and cannot work without.
func (n Names) OwnTopics(p *policy.Policy) []Topic {
	return []Topic{
		{n.Summaries(), sharedPartitions, map[string]string{"cleanup.policy": "delete", "retention.ms": fmt.Sprint(summariesRetention(p).Milliseconds()), "segment.ms": tenMinutes}},
		{n.Checkpoints(), sharedPartitions, map[string]string{"cleanup.policy": "compact", "segment.ms": tenMinutes, "segment.bytes": smallSegment}},
		n.IncidentsTopic(),
		{n.Status(), 1, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": hour, "segment.ms": tenMinutes, "segment.bytes": smallSegment}},
	}
}

// IncidentsTopic keeps every update for a day, and the last of each incident for a month.
func (n Names) IncidentsTopic() Topic {
	return Topic{n.Incidents(), 1, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": month, "min.compaction.lag.ms": day, "segment.ms": day}}
}

// OptionalTopics lists those without which keyheat still detects in logs, and delivers.
func (n Names) OptionalTopics(p *policy.Policy) []Topic {
	topics := []Topic{n.OncallTopic(), n.HistoryTopic()}
	if UsesRecordsTopic(p) {
		topics = append(topics, n.RecordsTopic())
	}
	return topics
}

// OncallTopic outlasts the longest silence, and then the incidents that it covered.
func (n Names) OncallTopic() Topic {
	return Topic{n.Oncall(), 1, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": twoMonths, "segment.ms": day}}
}

// HistoryTopic keeps the roll-ups for eight days.
func (n Names) HistoryTopic() Topic {
	return Topic{n.History(), 1, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": eightDays, "segment.ms": hour, "segment.bytes": smallSegment}}
}

// summariesRetention lets a new detector fold again every window that may still be open.
func summariesRetention(p *policy.Policy) time.Duration {
	retention := time.Hour
	for _, source := range p.Sources {
		retention = max(retention, (source.LongestLateness() + source.Horizon + time.Hour - 1).Truncate(time.Hour))
	}
	return retention
}

// InputTopics lists the user's topics that a policy reads, in order of name.
func InputTopics(p *policy.Policy) []string {
	topics := slices.Clone(p.Changes.Topics)
	for _, source := range p.Sources {
		topics = slices.Concat(topics, source.Access.Topics, source.Metrics.Topics)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Topics lists the topics that a policy reads, and then keyheat's own.
func (n Names) Topics(p *policy.Policy) []string {
	names := n.ConsumedTopics(p)
	for _, topic := range n.OwnTopics(p) {
		names = append(names, topic.Name)
	}
	return names
}

// AllTopics is Topics, and then the optional ones.
func (n Names) AllTopics(p *policy.Policy) []string {
	names := n.Topics(p)
	for _, topic := range n.OptionalTopics(p) {
		if !slices.Contains(names, topic.Name) {
			names = append(names, topic.Name)
		}
	}
	return names
}

// RecordsTopic holds batches under their source's name. It lasts long enough to replay a night's incident.
func (n Names) RecordsTopic() Topic {
	return Topic{n.records(), sharedPartitions, map[string]string{"cleanup.policy": "delete", "retention.ms": halfDay, "segment.ms": hour}}
}

// UsesRecordsTopic reports that some source's records are collected or posted.
func UsesRecordsTopic(p *policy.Policy) bool {
	return slices.ContainsFunc(p.Sources, (*policy.Source).TakesPosts)
}

// TopicsOf lists the topics that a source's records come through.
func (n Names) TopicsOf(source *policy.Source) []string {
	if source.Logged() {
		return source.Access.Topics
	}
	return []string{n.records()}
}

// ConsumedTopics are those of the main consumer group, in order of name.
func (n Names) ConsumedTopics(p *policy.Policy) []string {
	topics := InputTopics(p)
	if UsesRecordsTopic(p) {
		topics = append(topics, n.records())
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// AccessTopics lists the topics that the records of all sources come through, in order of name.
func (n Names) AccessTopics(p *policy.Policy) (topics []string) {
	for _, source := range p.Sources {
		topics = append(topics, n.TopicsOf(source)...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
