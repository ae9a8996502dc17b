//go:build integration

package browser

import (
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

const hostileKey = "<img src=x>\"'%41\u202e*"

// firing returns the present status of a source in which one key has been hot since a time.
func firing(source, id, key string, began time.Time) status.Snapshot {
	s := statustest.Hot(source, began, time.Now(), key, 900)
	s.Incidents[0].ID, s.Incidents[0].Rule = id, nil
	return s
}

// ended returns the update that resolves an incident.
func ended(in alert.Incident, at time.Time) alert.Incident {
	in.Seq, in.State, in.At, in.EndedAt, in.Evidence.PeakRate = in.Seq+1, alert.Resolved, at, at, in.Rate.Low
	return in
}

// calmWith returns the present status of a source with an even load, which lists some incidents.
func calmWith(source string, incidents ...alert.Incident) status.Snapshot {
	s := statustest.Calm(source, time.Now())
	s.Incidents = incidents
	return s
}
