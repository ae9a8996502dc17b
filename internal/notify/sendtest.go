package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/policy"
)

// SendTest sends a test alert to every destination, muted or not. It returns a
// line for each, and an error if any failed or there is none.
func SendTest(ctx context.Context, p *policy.Policy) (lines []string, err error) {
	var tried []*destination
	failures := 0
	for _, s := range sinks(p.Notify, nil) {
		for _, r := range s.routes {
			if slices.Contains(tried, r.to) {
				continue
			}
			tried = append(tried, r.to)
			outcome := "sent"
			if err := sendTest(ctx, r.to, p.Sources[0].Name); err != nil {
				outcome = "FAILED: " + err.Error()
				failures++
			}
			lines = append(lines, fmt.Sprintf("%s (%s): %s", s.name, r.to.label, outcome))
		}
	}
	switch {
	case len(tried) == 0:
		return nil, errors.New("the policy has nowhere to send alerts: set notify.slack or notify.webhook")
	case failures > 0:
		return lines, fmt.Errorf("%d of %d test alerts failed", failures, len(tried))
	}
	return lines, nil
}

func sendTest(ctx context.Context, to *destination, source string) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	now := time.Now()
	// It is born resolved, so that no receiver opens an incident that nothing will close.
	in := &alert.Incident{
		Schema: alert.Schema, ID: fmt.Sprintf("test-%d", now.UnixMilli()), Seq: 1, State: alert.Resolved, Severity: alert.Notice,
		Source: source, Kind: "test", Measure: "requests", StartedAt: now.UTC(), At: now.UTC(),
		Summary: "Test alert from keyheat check --notify. Nothing is wrong.",
		Changes: []correlate.Suspect{}, Remedies: []alert.Remedy{}, WontHelp: []alert.Remedy{},
	}
	_, err := to.send(ctx, &job{act: test, to: to, records: []*record{{Latest: in}}}, now)
	return err
}
