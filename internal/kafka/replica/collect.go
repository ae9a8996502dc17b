package replica

import (
	"context"

	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/collect/stores"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// A collectTask polls one store. Nothing fences it: while a task moves, two replicas may poll
// for a moment, and the store's CPU and queues are gauges that do not add up.
type collectTask struct {
	*supervisor
	name     string // of the source
	config   *policy.Collect
	inForce  func() *policy.Policy
	reporter *instrument.Source
	records  *recordsWriter
}

func (t collectTask) run(ctx context.Context) error {
	collector, err := stores.New(t.config)
	if err != nil {
		return err
	}
	survey, err := collector.Survey(ctx)
	if err == nil { // otherwise the first poll says why
		t.reporter.Surveyed(survey)
	}
	collector.Collect(ctx, func(poll collect.Poll) {
		t.reporter.Polled(&poll)
		p := t.inForce()
		source, _ := p.Source(t.name) // a policy without it has another shape
		// A poll that is on its way when the task moves should still arrive.
		t.records.send(context.WithoutCancel(ctx), t.name, poll.Pack(place.NewPlacer(source, p.Secret())), func(err error) {
			if err != nil {
				t.reporter.PollUnsent()
				t.warn("storing collected records", err)
			}
		})
	})
	return nil
}
