package wording_test

import (
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

func TestATerminalIsToldThatAnIncidentCameBackAndWhen(t *testing.T) {
	began := time.Date(2026, 5, 4, 3, 10, 0, 0, time.UTC)
	first := alert.Incident{State: alert.Firing, Severity: alert.Page, Kind: alert.HotKey, Key: "k", Source: "shop", Summary: "Hot key k on shop", StartedAt: began}
	back := first
	back.ReopenedAt, back.At = began.Add(5*time.Minute), began.Add(6*time.Minute)
	for want, got := range map[string]string{
		"Back again: Hot key k on shop":                       wording.Text(&back),
		"Came back at 03:15:00 UTC. First began 03:10:00 UTC": wording.Update(&first, &back),
		"UPDATE":                 wording.Update(&back, &back),
		"Lasted 6m0s on and off": wording.Lasted(&back),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
}
