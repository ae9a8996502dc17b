package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/keyheat/keyheat/test/rig"
)

// A node uses half a core, and a tenth of its requests take 100 to 200 ms. Its totals also hold a long and quick past.
const runningTotals = `{"resourceMetrics":[{"resource":{"attributes":[{"key":"host.name","value":{"stringValue":"p3"}}]},"scopeMetrics":[{"metrics":[
{"name":"process.cpu.time","unit":"s","sum":{"aggregationTemporality":2,"isMonotonic":true,"dataPoints":[{"timeUnixNano":"%[1]d","asDouble":%[2]f}]}},
{"name":"duration","unit":"s","histogram":{"aggregationTemporality":2,"dataPoints":[{"timeUnixNano":"%[1]d","explicitBounds":[0.1,0.2],"bucketCounts":[%[3]d,%[4]d,0]}]}}]}]}]}`

func postedMetricsMeetTheLog(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Sources = fmt.Sprintf("{name: shop, lateness: 1s, access: {topics: [%s]}, metrics: {format: otlp, partition: host.name, "+
		"series: [{name: process.cpu.time, as: cpu}, {name: duration, as: latency_p99}]}}", r.Access)
	replicas := r.Start(2)
	r.Traffic(rig.Load{}).Heat(hot, rig.Capacity/2) // so that its partition is among those that are exported
	began, exports := time.Now(), 0
	r.Eventually(func() error {
		now := time.Now()
		exports++
		replicas[exports%2].Post("/otlp/shop/v1/metrics", fmt.Sprintf(runningTotals, now.UnixNano(), 5000+now.Sub(began).Seconds()/2, 1e9+900*exports, 100*exports))
		time.Sleep(500 * time.Millisecond)
		cpu := replicas[0].Metric("keyheat_partition_cpu_ratio", rig.HotPartition)
		p99 := replicas[0].Metric("keyheat_partition_latency_p99_seconds", rig.HotPartition)
		if got := fmt.Sprintf("%.2f %.2f", cpu, p99); got != "0.50 0.19" {
			return fmt.Errorf("the CPU and the p99 are %s", got)
		}
		return nil
	})
}
