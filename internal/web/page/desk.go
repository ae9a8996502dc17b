package page

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A desk has the forms for a firing incident.
type desk struct {
	Off              string // why there are none
	Incident, Source string
	Subject          *keyScope
}

// A keyScope is the choice to silence an incident's key, or the family or prefix in its place.
type keyScope struct {
	ID, Label string
	Key       string // percent-encoded
}

func (l Live) deskFor(in *alert.Incident) *desk {
	const maxLabelRunes = 40
	d := &desk{Incident: in.ID, Source: in.Source}
	if key := alertinfo.KeyOrFamily(in); key != "" {
		noun := "key "
		if in.Key == "" {
			noun = "keys "
		}
		d.Subject = &keyScope{rowID("scope", key), noun + phrase.Printable(key, maxLabelRunes), encoded(key)}
	}
	if !l.TakesWrites {
		d.Off = "To acknowledge or silence from here, set http.tokens in the policy. Until then, use keyheat ack and keyheat silence."
	}
	if err := l.Loading.Decisions.Problem(); err != nil {
		d.Off = "Silences and acknowledgements are not available: " + phrase.Line(err.Error())
	}
	return d
}
