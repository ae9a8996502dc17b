package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/heatmap"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// Every replica exports the same series for a source, so each query here takes
// their max, never their sum.
const (
	ofSource    = `source="$source"`
	ofPartition = ofSource + `,partition=~"$partition"`
	// A key is a stranger's text, and none of Grafana's other formats escapes both
	// quotes and backslashes. It matches as a prefix, so that an empty one matches all.
	chosenKeys = ` and on (key) keyheat_key_info{` + ofPartition + `,encoded=~"${key:percentencode}.*"}`

	capacity = `max by (measure) (keyheat_partition_capacity{` + ofSource + `})`
)

func hotKeys() cog.Builder[model] {
	d := newDashboard("keyheat-hot-keys", "Hot keys").
		WithVariable(labelVariable("source", "Source", "keyheat_source_watched")).
		WithVariable(anyOf(labelVariable("partition", "Partition", "keyheat_partition_rate{"+ofSource+"}"))).
		WithVariable(dashboard.NewTextBoxVariableBuilder("key").Label("Key starts with").
			DefaultValue(dashboard.StringOrMap{String: new("")}).Current(option("", ""))).
		WithVariable(dashboard.NewCustomVariableBuilder("measure").Label("Compare partitions by").
			Values(dashboard.StringOrMap{String: new("requests,reads,writes,bytes,misses,throttles")}).Current(option("requests", "requests"))).
		Annotation(dashboard.NewAnnotationQueryBuilder().Name("Changes").Datasource(datasource()).Enable(true).IconColor("purple").
			Expr(`1000 * max by (id, kind, title) (keyheat_change_timestamp_seconds{` + ofSource + `})`).
			UseValueForTime(true).TitleFormat("{{kind}}").TextFormat("{{title}}").TagKeys("kind").Step("15s"))

	d.WithPanel(figure("Open pages", "Incidents that should wake someone.", units.Number,
		`max(keyheat_incidents{`+ofSource+`,severity="page"})`, thresholds("text", 1, "red"))).
		WithPanel(figure("Open notices", "Incidents that can wait.", units.Number,
			`max(keyheat_incidents{`+ofSource+`,severity="notice"})`, thresholds("text", 1, "orange"))).
		WithPanel(figure("Hottest partition", "Its share of the declared capacity, in the measure where that is highest.", units.PercentUnit,
			`max(max by (measure) (keyheat_partition_rate{`+ofSource+`}) / `+capacity+`)`, thresholds("text", 0.8, "red"))).
		WithPanel(watched(ofSource)).
		WithPanel(incidents()).
		WithPanel(hottestAgainstAverage()).
		WithPanel(partitionHeatmap())

	d.WithRow(dashboard.NewRowBuilder("Harm and remedies")).
		WithPanel(harm("Harm: latency", "What other requests wait", units.Seconds, "seconds")).
		WithPanel(harm("Harm: errors, throttles, capacity and CPU", "The share", units.PercentUnit, "ratio")).
		WithPanel(absorbed()).
		WithPanel(graph(half, "Mitigated", "1 while a remedy keeps an incident's harm away.", units.BoolYesNo,
			series("{{id}}", `max by (id) (keyheat_incident_mitigated{`+ofSource+`})`)).Max(1))

	d.WithRow(dashboard.NewRowBuilder("Keys"))
	for _, measure := range []string{"requests", "reads", "writes", "bytes", "misses", "throttles"} {
		d.WithPanel(topKeys(measure))
	}
	d.WithPanel(ranked(graph(half, "Top keys by work", "What each costs the store, in milliseconds a second. Blame goes by this.", units.Short,
		series("{{key}}", `max by (key) (keyheat_key_work_rate{`+ofSource+`})`+chosenKeys))))
	d.WithPanel(ranked(graph(half, "Top keys by time with waiting", "Milliseconds a second, with any wait in a queue. A victim can come first.", units.Short,
		series("{{key}}", `max by (key) (keyheat_key_rate{`+ofSource+`,measure="time"})`+chosenKeys)))).
		WithPanel(topFamilies("requests", "requests", units.RequestsPerSecond)).
		WithPanel(topFamilies("time with waiting", "time", units.Short))
	d.WithPanel(graph(half, "Keys in incidents", "Their load at each update, even when they are not among the source's top keys.", units.CountsPerSecond,
		series("{{key}} {{measure}}", `max by (key, measure) (keyheat_incident_rate{`+ofSource+`})`+chosenKeys))).
		WithPanel(graph(half, "Distinct keys and tenants", "Estimated, in one window.", units.Short,
			series("keys", `max(keyheat_distinct_keys{`+ofSource+`})`),
			series("tenants", `max(keyheat_distinct_tenants{`+ofSource+`})`)))

	return d.WithRow(dashboard.NewRowBuilder("Partitions")).
		WithPanel(byPartition("Requests", units.RequestsPerSecond, `keyheat_partition_rate{%s,measure="requests"}`)).
		WithPanel(byPartition("Throttles", units.CountsPerSecond, `keyheat_partition_rate{%s,measure="throttles"}`)).
		WithPanel(byPartition("Bytes", units.BytesPerSecondSI, `keyheat_partition_rate{%s,measure="bytes"}`)).
		WithPanel(byPartition("p99 latency", units.Seconds, `keyheat_partition_latency_p99_seconds{%s}`)).
		WithPanel(byPartition("CPU", units.PercentUnit, `keyheat_partition_cpu_ratio{%s}`)).
		WithPanel(byPartition("Hit ratio", units.PercentUnit, `keyheat_partition_hit_ratio{%s}`))
}

// incidents covers the whole time range, so that a link from an old alert still shows its incident.
func incidents() cog.Builder[dashboard.Panel] {
	inRange := func(aggregate, overTime, metric string) string {
		return fmt.Sprintf(`%s by (id) (%s(%s{%s}[$__range]))`, aggregate, overTime, metric, ofSource)
	}
	column := func(byID string) query {
		return prometheus.NewDataqueryBuilder().Instant().Format(prometheus.PromQueryFormatTable).Expr(fmt.Sprintf(
			`max by (id, severity, kind, key, partition) (max_over_time(keyheat_incident_firing{%s}[$__range]))`+
				` * on (id) group_left () (%s)`, ofSource, byID))
	}
	// The present comes first, since a replica that has gone may last have seen a reopened incident resolved.
	state := column(`max by (id) (keyheat_incident_open{` + ofSource + `}) or ` + inRange("min", "last_over_time", "keyheat_incident_open"))
	began := column(inRange("1000 * max", "last_over_time", "keyheat_incident_start_timestamp_seconds"))
	type organize struct {
		Exclude map[string]bool   `json:"excludeByName"`
		Index   map[string]int    `json:"indexByName"`
		Rename  map[string]string `json:"renameByName"`
	}
	states := dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: map[string]dashboard.ValueMappingResult{
		"1": {Text: new("open"), Color: new("red")}, "0": {Text: new("resolved"), Color: new("text")},
	}}
	return table.NewPanelBuilder().Title("Incidents").Span(whole).Height(6).NoValue("-").
		Description("Open ones first, then others in this time range. One whose verdict sharpened has a row for each.").
		Datasource(datasource()).
		Targets(lettered(state, began, column(inRange("max", "max_over_time", "keyheat_incident_rate")))).
		WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: organize{
			Exclude: map[string]bool{"Time": true},
			Index:   map[string]int{"Value #A": 0, "severity": 1, "kind": 2, "key": 3, "partition": 4, "Value #C": 5, "Value #B": 6, "id": 7},
			Rename:  map[string]string{"Value #A": "state", "Value #B": "began", "Value #C": "peak load"},
		}}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName("state").Desc(true)}).
		OverrideByName("state", []dashboard.DynamicConfigValue{
			{Id: "mappings", Value: []dashboard.ValueMap{states}}, {Id: "custom.cellOptions", Value: map[string]string{"type": "color-text"}},
		}).
		OverrideByName("began", []dashboard.DynamicConfigValue{{Id: "unit", Value: units.DatetimeISO}}).
		OverrideByName("peak load", []dashboard.DynamicConfigValue{{Id: "unit", Value: units.CountsPerSecond}})
}

func hottestAgainstAverage() cog.Builder[dashboard.Panel] {
	const inMeasure = `{` + ofSource + `,measure="$measure"})`
	colour := func(name string) []dashboard.DynamicConfigValue {
		return []dashboard.DynamicConfigValue{{Id: "color", Value: dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: &name}}}
	}
	return graph(half, "Hottest partition against the average: $measure", "A wide gap is skew, which more partitions will not cure.", units.CountsPerSecond,
		series("hottest", `max(keyheat_partition_rate`+inMeasure),
		series("average", `max(keyheat_partition_mean_rate`+inMeasure),
		series("capacity", `max(keyheat_partition_capacity`+inMeasure)).Height(10).
		OverrideByName("hottest", colour("orange")).OverrideByName("average", colour("blue")).OverrideByName("capacity", colour("red"))
}

func partitionHeatmap() cog.Builder[dashboard.Panel] {
	return heatmap.NewPanelBuilder().Title("Partitions: $measure").Span(half).Height(10).MaxDataPoints(120).
		Description("All exported partitions, whichever is chosen above. A hot key is one bright row.").
		Datasource(datasource()).
		Targets(lettered(series("{{partition}}", `max by (partition) (keyheat_partition_rate{`+ofSource+`,measure="$measure"})`))).
		Calculate(false).RowsFrame(heatmap.NewRowsHeatmapOptionsBuilder().Layout(common.HeatmapCellLayoutUnknown)).
		Color(heatmap.NewHeatmapColorOptionsBuilder().Mode(heatmap.HeatmapColorModeScheme).Scheme("Oranges").Steps(64).Fill("dark-orange").Exponent(0.5).Min(0)).
		CellValues(heatmap.NewCellValuesBuilder().Unit(units.CountsPerSecond)).
		YAxis(heatmap.NewYAxisConfigBuilder().AxisPlacement(common.AxisPlacementLeft)).
		Tooltip(heatmap.NewHeatmapTooltipBuilder().Mode(common.TooltipDisplayModeSingle)).ShowLegend()
}

func topKeys(measure string) cog.Builder[dashboard.Panel] {
	unit := units.CountsPerSecond
	if measure == "bytes" {
		unit = units.BytesPerSecondSI
	}
	return ranked(graph(third, "Top keys by "+measure, "Lower bounds. A line breaks while its key is outside the top ten.", unit,
		series("{{key}}", `max by (key) (keyheat_key_rate{`+ofSource+`,measure="`+measure+`"})`+chosenKeys)))
}

func topFamilies(title, measure, unit string) cog.Builder[dashboard.Panel] {
	return ranked(graph(half, "Top families by "+title, "Estimated from a sample. Time is in milliseconds a second.", unit,
		series("{{name}}", `max by (name) (keyheat_group_rate{`+ofSource+`,of="family",measure="`+measure+`"})`)))
}

func harm(title, what, unit, suffix string) cog.Builder[dashboard.Panel] {
	return graph(half, title, what+" at each incident's latest update, beside the usual value.", unit,
		series("{{id}} {{signal}}", `max by (id, signal) (keyheat_incident_harm_`+suffix+`{`+ofSource+`})`),
		series("{{id}} usual", `max by (id, signal) (keyheat_incident_harm_usual_`+suffix+`{`+ofSource+`})`))
}

func absorbed() cog.Builder[dashboard.Panel] {
	return graph(half, "Demand, and what remedies absorb", "For the keys in incidents. The gap is what still reaches the store.", units.RequestsPerSecond,
		series("{{key}} demand", `max by (key) (keyheat_incident_demand_rate{`+ofSource+`})`+chosenKeys),
		series("{{key}} {{action}}", `max by (key, action) (keyheat_incident_absorbed_rate{`+ofSource+`})`+chosenKeys))
}

func byPartition(title, unit, selector string) cog.Builder[dashboard.Panel] {
	return ranked(graph(third, title, "Of the strained and the busiest partitions.", unit,
		series("{{partition}}", `max by (partition) (`+fmt.Sprintf(selector, ofPartition)+`)`)))
}
