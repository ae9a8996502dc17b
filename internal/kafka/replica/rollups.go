package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/state/history"
)

// recordSpells comes before the checkpoint that forgets them. If that fails, the next owner writes the same records again.
func (d *detection) recordSpells(spells []decision.Spell) {
	if dropped := d.harm.Add(spells); dropped > 0 {
		d.metrics.LimitsReached.WithLabelValues(d.source.Name, "stored_spells").Add(float64(dropped))
	}
	d.publishRollUps(d.harm.Due)
}

// publishRollUps sends what a recorder gives, once there is a history for it to build on.
// A coarser roll-up makes up for one that is lost.
func (d *detection) publishRollUps(take func(now time.Time) ([]history.Record, error)) {
	const activity = "recording the history"
	if d.loadsRead.Problem() != nil {
		return
	}
	rollUps, err := take(time.Now())
	if err != nil {
		d.warn(activity, err)
	}
	for _, rollUp := range rollUps {
		d.publisher.publish(activity, &kgo.Record{Topic: d.names.History(), Key: []byte(rollUp.Key), Value: rollUp.Value})
	}
}
