package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/test/rig"
)

func deleteTopics(t *testing.T, r *rig.Rig, topics ...string) {
	t.Helper()
	deleted, err := r.Admin.DeleteTopics(r.Context(), topics...)
	testkit.Must(t, cmp.Or(err, deleted.Error()))
}

// awaitEndInSlack waits for a message that says that the hot key's incident is over.
func awaitEndInSlack(r *rig.Rig) {
	r.Eventually(func() error {
		messages := r.Slack.Messages()
		ends := func(m slacktest.Message) bool {
			return strings.Contains(m.Body(), hotKey) && strings.Contains(m.Body(), "✅")
		}
		if !slices.ContainsFunc(messages, ends) {
			return fmt.Errorf("no message ends the incident: %+v", messages)
		}
		return nil
	})
}

func requireOneUnbrokenIncident(t *testing.T, updates []alert.Incident) {
	t.Helper()
	for i, update := range updates {
		if update.ID != updates[0].ID || update.Seq != i+1 {
			t.Errorf("update %d is number %d of %s, and the first was of %s", i+1, update.Seq, update.ID, updates[0].ID)
		}
	}
}

func checkpointsDeleted(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	replica, incidents := r.Start(1)[0], r.Incidents()
	traffic := r.Traffic(rig.Load{})
	traffic.Heat(hot, overloaded)
	r.AwaitMessages(1)
	deleteTopics(t, r, r.Own("checkpoints"))
	replica.AwaitOutput(r.Own("checkpoints") + " was deleted")
	r.AwaitMessages(2) // the sink no longer knows that it has posted
	traffic.Cool()
	incidents.AwaitState(alert.Resolved)
	requireOneUnbrokenIncident(t, incidents.Updates())
	awaitEndInSlack(r)
}

// With the summaries gone too, as they are after an hour, nothing shows what became of the incident.
func allStateDeleted(t *testing.T, site *rig.Site) {
	r, traffic := interrupted(t, site)
	sent, replica := traffic.Stop(), r.Start(1)[0]
	r.RequireCountedOnce(sent) // so that no hot record is left unread
	replica.Stop()
	deleteTopics(t, r, r.Own("checkpoints"), r.Own("summaries"))
	r.Start(1)
	incidents := r.Incidents()
	testkit.ExpectParts(t, incidents.AwaitState(alert.Resolved).Summary, hotKey, "checkpoint was lost")
	requireOneUnbrokenIncident(t, incidents.Updates())
	awaitEndInSlack(r)
}

func partitionAddedUnseen(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Send(r.Access, `{"key":"from before the group"}`)
	r.Start(1)[0].Stop()
	added, err := r.Admin.UpdatePartitions(r.Context(), 3, r.Access)
	testkit.Must(t, cmp.Or(err, added.Error()))
	traffic := r.Traffic(rig.Load{})
	r.Eventually(func() error {
		ends, err := r.Admin.ListEndOffsets(r.Context(), r.Access)
		if err == nil && ends[r.Access][2].Offset <= 0 {
			return fmt.Errorf("the access topic ends at %v", ends)
		}
		return err
	})
	r.Start(1)
	r.RequireCountedOnce(traffic.Stop())
}

// Deleting the group is one way to skip a backlog, and Kafka itself does so after a week without members.
func deletedGroupStartsAfresh(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	first, checkpoints := r.Start(1)[0], r.Follow("checkpoints")
	r.Eventually(func() error {
		deletesMark := func(record *kgo.Record) bool { return string(record.Key) == "start."+r.Access && record.Value == nil }
		if !slices.ContainsFunc(checkpoints(), deletesMark) {
			return errors.New("the access topic's mark has outlived its first commit")
		}
		return nil
	})
	first.Stop()
	r.Send(r.Access, `{"key":"backlog"}`, `{"key":"backlog"}`)
	deleted, err := r.Admin.DeleteGroups(r.Context(), r.Group)
	testkit.Must(t, cmp.Or(err, deleted.Error()))
	second := r.Start(1)
	r.Send(r.Access, `{"key":"new"}`)
	if got := r.AwaitMetric(second, 1, recordsTotal); got != 1 {
		t.Errorf("counted %v records, want the new one", got)
	}
}
