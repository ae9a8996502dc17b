package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

const (
	ofSources = `source=~"$source"`
	ofKeyheat = ` and on (job, instance) keyheat_build_info`
)

// orNone draws a zero while keyheat is up and a counter has had nothing to count.
func orNone(label, expr string) string {
	return expr + ` or on () label_replace(0 * max(keyheat_build_info), "` + label + `", "none", "", "")`
}

// health sums what each replica counts for itself, and takes the max of what all export alike.
func health() cog.Builder[model] {
	return newDashboard("keyheat-health", "keyheat health").
		WithVariable(anyOf(labelVariable("source", "Source", "keyheat_source_watched"))).
		WithPanel(figure("Replicas", "Those that Prometheus can scrape.", units.Number, `count(keyheat_build_info) or vector(0)`, thresholds("red", 1, "text"))).
		WithPanel(watched(ofSources)).
		WithPanel(figure("Oldest data", "How far detection trails the clock.", units.Seconds,
			`max(keyheat_data_age_seconds{`+ofSources+`})`, thresholds("text", 120, "red"))).
		WithPanel(figure("Undelivered incidents", "Those whose latest update waits for Slack or the webhook.", units.Number,
			orNone("sink", `sum(keyheat_undelivered_incidents)`), thresholds("text", 1, "orange"))).
		WithRow(dashboard.NewRowBuilder("Summarize")).
		WithPanel(graph(third, "Records", "Access records summarized and committed.", units.CountsPerSecond,
			series("{{source}}", `sum by (source) (rate(keyheat_records_total{`+ofSources+`}[$__rate_interval]))`))).
		WithPanel(graph(third, "Lag", "Access records waiting in Kafka.", units.Short,
			series("{{source}}", `sum by (source) (keyheat_lag_records{`+ofSources+`})`))).
		WithPanel(graph(third, "Rejected records", "keyheat check shows how the latest records parse.", units.CountsPerSecond,
			series("{{source}} {{reason}}", orNone("reason", `sum by (source, reason) (rate(keyheat_rejected_records_total{`+ofSources+`}[$__rate_interval]))`)))).
		WithPanel(graph(half, "Metrics and changes read", "Any result but ok is a record that was dropped.", units.CountsPerSecond,
			series("{{feed}} {{result}}", orNone("result", `sum by (feed, result) (rate(keyheat_feed_records_total[$__rate_interval]))`)))).
		WithPanel(graph(half, "Transactions", "Aborts are normal during a rebalance, and lose nothing.", units.CountsPerSecond,
			series("{{stage}} {{result}}", `sum by (stage, result) (rate(keyheat_transactions_total[$__rate_interval]))`))).
		WithRow(dashboard.NewRowBuilder("Detect")).
		WithPanel(graph(third, "Data age", "Normally the source's lateness and a window or two.", units.Seconds,
			series("{{source}}", `max by (source) (keyheat_data_age_seconds{`+ofSources+`})`),
			series("{{source}} status", `max by (source) (keyheat_snapshot_age_seconds{`+ofSources+`})`))).
		WithPanel(graph(third, "Open windows", "They pile up behind a stalled Kafka partition.", units.Short,
			series("{{source}}", `max by (source) (keyheat_open_windows{`+ofSources+`})`))).
		WithPanel(graph(third, "Sketch error", "The most that a key missing from the summaries can have, as a share of a partition's declared capacity.", units.PercentUnit,
			series("{{source}} {{measure}}", `max by (source, measure) (keyheat_key_error_rate{`+ofSources+`}) / max by (source, measure) (keyheat_partition_capacity)`))).
		WithPanel(graph(third, "Limits reached", "Each costs some detail.", units.CountsPerSecond,
			series("{{source}} {{limit}}", orNone("limit", `sum by (source, limit) (rate(keyheat_limits_reached_total{`+ofSources+`}[$__rate_interval]))`)))).
		WithPanel(graph(third, "Unreadable records", "In keyheat's own topics, since each replica started.", units.Short,
			series("{{kind}} {{reason}}", orNone("reason", `sum by (kind, reason) (keyheat_unreadable_records_total)`)))).
		WithPanel(graph(third, "Offsets lost to retention", "Since each replica started.", units.Short,
			series("{{topic}}", orNone("topic", `sum by (topic) (keyheat_lost_offsets_total)`)))).
		WithRow(dashboard.NewRowBuilder("Notify, and the replicas")).
		WithPanel(graph(third, "Deliveries", "Attempts a minute to deliver an incident's update.", units.Short,
			series("{{sink}} {{result}}", orNone("result", `60 * sum by (sink, result) (rate(keyheat_deliveries_total[$__rate_interval]))`)))).
		WithPanel(graph(third, "CPU", "Cores in use.", units.Short,
			series("{{instance}}", `rate(process_cpu_seconds_total[$__rate_interval])`+ofKeyheat))).
		WithPanel(graph(third, "Memory", "Resident.", units.BytesIEC,
			series("{{instance}}", `process_resident_memory_bytes`+ofKeyheat)))
}
