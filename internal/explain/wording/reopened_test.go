package wording_test

import (
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

func TestATerminalIsToldThatAnIncidentCameBackAndWhen(t *testing.T) {
	began := time.Date(2026, 5, 4, 3, 10, 0, 0, time.UTC)
	first := alert.Incident{State: alert.Firing, Severity: alert.Page, Kind: alert.HotKey, Key: "k", Source: "shop", Summary: "Hot key k on shop", StartedAt: began}
	back := first
	back.ReopenedAt, back.At = began.Add(5*time.Minute), began.Add(6*time.Minute)
	sale := back
	sale.Changes = []correlate.Suspect{{Kind: "campaign", Title: "Sale", At: back.ReopenedAt.Add(-6 * time.Second), Link: correlate.Evidence}}
	for want, got := range map[string]string{
		`Came back at 03:15:00 UTC, 6 s after campaign "Sale"`: wording.Onset(&sale),
		"Back again: Hot key k on shop":                        wording.Text(&back),
		"First began 03:10:00 UTC. Came back at 03:15:00 UTC":  wording.Update(&first, &back),
		"UPDATE":                 wording.Update(&back, &back),
		"Lasted 6m0s on and off": wording.Lasted(&back),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
}
