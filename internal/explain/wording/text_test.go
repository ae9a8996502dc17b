package wording_test

import (
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

func TestLoad(t *testing.T) {
	for want, in := range map[string]alert.Incident{
		"48,900-50,100 writes/s": {Measure: "writes", Rate: alert.Rate{Low: 48_900, High: new(50_100.0)}},
		"120 reads/s":            {Measure: "reads", Rate: alert.Rate{Low: 119.9, High: new(120.2)}},
		"at least 2.5 misses/s":  {Measure: "misses", Rate: alert.Rate{Low: 2.5}},
		"12 MB/s":                {Measure: "bytes", Rate: alert.Rate{Low: 12e6, High: new(12e6)}},
		"900 write units/s":      {Measure: "writes", Unit: "write units", Rate: alert.Rate{Low: 900, High: new(900.0)}},
		"":                       {Kind: alert.HotPartition, Measure: "requests", Evidence: alert.Evidence{MetricsOnly: true}},
	} {
		if got := wording.Load(&in); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnsetCallsOnlyEvidenceACause(t *testing.T) {
	began := time.Date(2026, 5, 4, 9, 0, 0, 0, time.UTC)
	deploy := func(link correlate.Link, before time.Duration) []correlate.Suspect {
		return []correlate.Suspect{{Kind: "deploy", Title: "v2", At: began.Add(-before), Link: link, Why: "Why."}}
	}
	for want, changes := range map[string][]correlate.Suspect{
		`. No known change matches.`:                       nil,
		`, 1 s after deploy "v2", which may be unrelated.`: deploy(correlate.Timing, time.Second),
		`, 41 s after deploy "v2". Why.`:                   deploy(correlate.Evidence, 41*time.Second),
		`, around deploy "v2". Why.`:                       deploy(correlate.Evidence, -time.Second),
		`, 20 s before deploy "v2". Why.`:                  deploy(correlate.Evidence, -20*time.Second),
	} {
		if got := wording.Onset(&(alert.Incident{StartedAt: began, Changes: changes})); got != "Began 09:00:00 UTC"+want {
			t.Errorf("got %q, want it to end %q", got, want)
		}
	}
}
