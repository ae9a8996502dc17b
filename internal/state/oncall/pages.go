package oncall

import (
	"context"
	"fmt"
	"slices"
	"time"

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

// SilencePage silences the incidents of one message, each with a silence of its own. The first leads it, and one that goes to
// another team is left out. So is one that is silenced already, so that a second tap does nothing.
func (d Actions) SilencePage(ctx context.Context, ids []string, by, reason string, lasts time.Duration, now time.Time) error {
	if len(ids) == 0 || len(ids) > grouping.MaxMembers {
		return refuse(ErrInvalid, "a page has from 1 to %d incidents", grouping.MaxMembers)
	}
	lead, err := d.firing(ids[0])
	if err != nil {
		return err
	}
	for _, id := range ids {
		member, err := d.firing(id)
		if err != nil || d.Decisions.Annotate(member, now).Silenced != nil || !d.Policy.Get().Notify.SendsAlike(&lead, &member) {
			continue
		}
		s, err := d.checked(alert.Silence{Incident: member.ID, By: by, Reason: reason}, lasts, now)
		if err != nil {
			return err
		}
		// Presses that reach two replicas make the same id, whoever they are by.
		earlier := d.Decisions.Silences(func(s *alert.Silence) bool { return s.Incident == member.ID })
		s.ID = d.freeID(fmt.Sprint(member.ID, " ", len(earlier)))
		if err := d.record(ctx, Entry{Silence: &s}); err != nil {
			return err
		}
	}
	return nil
}
