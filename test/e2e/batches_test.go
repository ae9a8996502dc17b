package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// albFile has a request every 10 s of the five minutes that ended a minute ago.
func albFile() (lines []string) {
	for i := range 30 {
		at := time.Now().Add(time.Duration(i)*10*time.Second - 6*time.Minute).UTC().Format(time.RFC3339Nano)
		lines = append(lines, "http "+at+` edge 192.0.2.1:4000 10.0.0.1:80 0.001 0.002 0.000 200 200 30 300 "GET http://shop.example.com:80/a HTTP/1.1" "curl" - -`)
	}
	return lines
}

// awaitMoreStatuses takes longer than a live log's windows wait, and than the detector takes to count what it rejects.
func awaitMoreStatuses(r *rig.Rig, statuses func() []*kgo.Record) {
	awaited := len(statuses()) + 4
	r.Eventually(func() error {
		if seen := len(statuses()); seen < awaited {
			return fmt.Errorf("%d statuses of %d", seen, awaited)
		}
		return nil
	})
}

func batchedFormatIsWaitedFor(t *testing.T, site *rig.Site) {
	testkit.SkipUnlessLong(t)
	r := site.Rig(t, 1)
	r.Policy.Source = "sample_rate: 1" // in place of the rig's lateness
	replicas, statuses := r.Start(1), r.Follow("status")
	for node := range 2 {
		r.Send(r.Access, albFile()...)
		r.AwaitMetric(replicas, float64(30*(node+1)), recordsTotal)
		awaitMoreStatuses(r, statuses)
	}
	if late := replicas[0].Metric("keyheat_rejected_records_total", "late"); late > 0 {
		t.Errorf("%v records were late", late)
	}
	testkit.ExpectParts(t, finish(t, r, 0, "check"), "as alb", "The lateness of 10m0s is enough")
	if kept := settingsOf(t, r, r.Own("summaries"))["retention.ms"]; kept != "14400000" {
		t.Errorf("summaries are kept for %s ms, want the 4 hours that S3's logs would need", kept)
	}
}
