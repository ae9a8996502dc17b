package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/notify/buttons"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
)

// SendTest sends a test alert to every destination, muted or not. It returns a
// line for each, and an error if any failed or there is none.
func SendTest(ctx context.Context, p *policy.Policy) (lines []string, err error) {
	failures := 0
	for _, name := range sink.Names {
		s := sink.New(name, p.Notify, nil)
		for _, to := range s.Destinations() {
			outcome := "sent"
			if err := sendTest(ctx, s, to.Key, p); err != nil {
				outcome = "FAILED: " + err.Error()
				failures++
			}
			lines = append(lines, fmt.Sprintf("%s (%s): %s", name, to.Label, outcome))
		}
	}
	if configured, err := buttons.Check(ctx, p); configured {
		outcome := "accepted"
		if err != nil {
			outcome = "FAILED: " + err.Error()
			failures++
		}
		lines = append(lines, "slack (notify.slack.app_token): "+outcome)
	}
	switch {
	case len(lines) == 0:
		return nil, errors.New("the policy has nowhere to send alerts: set notify.slack, pagerduty, alertmanager or webhook")
	case failures > 0:
		return lines, fmt.Errorf("%d of %d test alerts failed", failures, len(lines))
	}
	return lines, nil
}

func sendTest(ctx context.Context, s sink.Sink, to string, p *policy.Policy) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	now := time.Now()
	// It is born resolved, so that no receiver opens an incident that nothing will close.
	in := alert.Incident{
		Schema: alert.Schema, ID: fmt.Sprintf("test-%d", now.UnixMilli()), Seq: 1, State: alert.Resolved, Severity: alert.Notice,
		Source: p.Sources[0].Name, Kind: "test", Measure: "requests", StartedAt: now.UTC(), At: now.UTC(),
		Summary: "Test alert from keyheat check --notify. Nothing is wrong.",
		Changes: []correlate.Suspect{}, Remedies: []alert.Remedy{}, WontHelp: []alert.Remedy{},
		URL: p.Notify.StatusURL,
	}
	_, err := s.Send(ctx, to, sink.Call{Act: sink.Test, Items: []sink.Item{{AlertID: in.ID, Page: wording.Alone(&in)}}, Now: now})
	return err
}
