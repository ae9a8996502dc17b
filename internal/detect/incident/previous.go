package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
)

const (
	maxPast  = 1000
	pastSpan = 30 * 24 * time.Hour // as long as the incidents topic keeps them
)

// past holds the last incident of each subject, oldest first.
type past []pastIncident

type pastIncident struct {
	Subject uint64 `json:"subject"`
	alert.Previous
}

// subjectHash stands for what an incident blames, or else for where its trouble is. A key may be 16 KiB.
func subjectHash(in *alert.Incident) uint64 {
	culprits := in.Culprits()
	switch {
	case len(culprits) > 0:
		return xxh3.HashString(culprits[0].Field + ":" + cmp.Or(in.KeyBase64, culprits[0].Name))
	case in.Kind == alert.NoData:
		return xxh3.HashString(string(in.Kind) + ":" + in.Evidence.Reason)
	}
	return xxh3.HashString(string(in.Kind) + ":" + in.Partition)
}

// before returns the last incident that had this one's subject, or nil.
func (p past) before(in *alert.Incident) *alert.Previous {
	subject := subjectHash(in)
	for _, earlier := range p {
		if earlier.Subject == subject && earlier.ID != in.ID && in.At.Sub(earlier.StartedAt) < pastSpan {
			return &earlier.Previous
		}
	}
	return nil
}

func (p *past) add(done *alert.Incident) {
	subject := subjectHash(done)
	kept := slices.DeleteFunc(*p, func(earlier pastIncident) bool {
		return earlier.Subject == subject || done.At.Sub(earlier.StartedAt) >= pastSpan
	})
	kept = slices.Delete(kept, 0, max(len(kept)+1-maxPast, 0))
	kept = append(kept, pastIncident{subject, alert.Previous{ID: done.ID, StartedAt: done.StartedAt}})
	*p = kept
}
