package oncall

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/grouping"
)

// sharingPage returns the other incidents of an incident's page. One that goes to another team is never among them.
func (d Actions) sharingPage(id string, now time.Time) []*alert.Incident {
	var firing []*alert.Incident
	for _, in := range d.Firing() {
		firing = append(firing, new(d.Decisions.Annotate(in, now)))
	}
	isIt := func(in *alert.Incident) bool { return in.ID == id }
	for _, group := range grouping.Pages(d.Policy.Get(), firing) {
		if slices.ContainsFunc(group, isIt) {
			return slices.DeleteFunc(group, isIt)
		}
	}
	return nil
}

// SilencePage silences a firing incident and those that share its page, each with a silence of its own.
// One that is silenced already stays as it is, so that a second tap does nothing.
func (d Actions) SilencePage(ctx context.Context, id, by, reason string, lasts time.Duration, now time.Time) error {
	in, err := d.firing(id)
	if err != nil || d.Decisions.Annotate(in, now).Silenced != nil {
		return err
	}
	for _, member := range append(d.sharingPage(id, now), &in) {
		// Two taps that reach two replicas make the same id.
		earlier := d.Decisions.Silences(func(s *alert.Silence) bool { return s.Incident == member.ID })
		letters := fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprint(member.ID, " ", len(earlier))))
		if _, err := d.silence(ctx, letters, alert.Silence{Incident: member.ID, By: by, Reason: reason}, lasts, now); err != nil {
			return err
		}
	}
	return nil
}
