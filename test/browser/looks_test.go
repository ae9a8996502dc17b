//go:build integration

package browser

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/web/page"
)

func TestALoadBarIsFullOnlyWhenThereIsNoRoomLeft(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "cache")
		s.changePolicy(func(p *policy.Policy) {
			testkit.Must(t, p.Sources[0].CollectFrom(policy.Collect{URL: "redis://127.0.0.1:1"}))
		})
		show := func(cpus ...*float64) {
			redis := calmWith("cache")
			redis.Capacity, redis.Partitions, redis.PartitionCount = measure.Rates{}, nil, len(cpus)
			for i, cpu := range cpus {
				rates := measure.Rates{measure.Requests: redis.Total[measure.Requests] / float64(len(cpus))}
				redis.Partitions = append(redis.Partitions, status.Partition{Name: "10.0.0." + string(rune('1'+i)) + ":6379", Rates: rates, CPU: cpu, LatencyMS: new(0.2)})
			}
			s.put(redis)
			b.open(s.URL)
		}
		wantBar := func(share float64) {
			t.Helper()
			if got := b.box(".load .plain").Width / b.box(".load .track").Width; math.Abs(got-share) > 0.01 {
				t.Errorf("the bar fills %.2f of its track, want %.2f", got, share)
			}
		}

		show(new(0.01))
		wantBar(0.01)
		b.wantText("#partitions-0", "CPU", "1%")
		b.wantText(".timeline", "peak 1% CPU", "Probes' latency")
		if b.count(".heat rect") == 0 || b.count(".heat rect:not(.h0)") > 0 {
			t.Error("an idle node is not drawn in the coolest colour")
		}
		b.wantSound()
		b.screenshot("overview-redis")

		show(new(0.95), new(0.1))
		wantBar(0.95)
		show(nil, nil, nil, nil)
		wantBar(0.25)
		b.wantText("#partitions-0", "of all requests", "unknown")
		if show(nil); b.count(".load") > 0 {
			t.Error("a lone node whose CPU is unknown has a bar")
		}
	})
}

func TestAReportShowsHarmAndLeadsNowhereButToItself(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		board, o := status.NewReportBoard(), outage{"o1", time.Date(2026, 5, 4, 12, 5, 0, 0, time.UTC)}
		for at := o.began.Add(-5 * time.Minute); at.Sub(o.began) < 6*time.Minute; at = at.Add(time.Second) {
			board.Put(o.window(at))
		}
		board.Put(statustest.Costly("db", o.began, o.began.Add(time.Minute)))
		s := newSite(t, "shop")
		s.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			return page.WriteReport(w, board, page.Input{Files: []string{"access.log"}}) == nil
		})
		b.open(s.URL)
		b.wantText("#timeline-1", "p99 peak 850 ms", "Failures peak 50%")
		if links := b.texts(`a:not([href^="#"], [href^="https:"]), form`); len(links) > 0 {
			t.Errorf("with no server, these lead nowhere: %q", links)
		}
		b.wantSound()
		b.screenshot("report")
		b.click("#bar-o1")
		if !b.onScreen("#incident-o1 h2") {
			t.Error("the incident's bar has not led to its card")
		}
	})
}
