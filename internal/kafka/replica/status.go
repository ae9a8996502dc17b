package replica

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/state/status"
)

var statusFormat = status.Format

// publishStatus sends a snapshot if it can. The next one makes up for one that is lost.
func (d *detection) publishStatus(snapshot status.Snapshot) {
	value, err := stored.Pack(statusFormat, &snapshot)
	for err == nil && len(value) > pieceBytes {
		d.metrics.LimitsReached.WithLabelValues(snapshot.Source, "status_bytes").Inc()
		halve(&snapshot)
		value, err = stored.Pack(statusFormat, &snapshot)
	}
	if err != nil {
		d.warn("publishing the status", err)
		return
	}
	d.publisher.publish("publishing the status", &kgo.Record{Topic: d.names.Status(), Key: []byte(snapshot.Source), Value: value})
}

// halve shortens a snapshot whose names are too long for one record.
func halve(s *status.Snapshot) {
	for m, keys := range s.Keys {
		s.Keys[m] = keys[:len(keys)/2]
	}
	s.WorkKeys, s.Spells, s.Usual.Classes = s.WorkKeys[:len(s.WorkKeys)/2], s.Spells[:len(s.Spells)/2], s.Usual.Classes[:len(s.Usual.Classes)/2]
	s.Groups = s.GroupsByShare()[:len(s.Groups)/2]
	firing := s.Firing()
	if len(firing) == len(s.Incidents) {
		firing = firing[:len(firing)/2]
	}
	s.Incidents, s.Changes = firing, s.Changes[:len(s.Changes)/2]
}
