package wording

import (
	"fmt"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// Onset says when the incident began and which changes came before.
func Onset(in *alert.Incident) string {
	began := beginning(in)
	if in.Kind == alert.NoData {
		return began + "."
	}
	if len(in.Changes) == 0 {
		return began + ". No known change matches."
	}
	first := in.Changes[0]
	name := phrase.Name(first.Kind) + ` "` + phrase.Name(first.Title) + `"`
	if first.Link != correlate.Evidence {
		return fmt.Sprintf("%s. No change is tied to it by evidence; the nearest in time is %s.", began, name)
	}
	when := "with"
	if gap := SinceChange(in, first.At).Round(time.Second); gap > 0 {
		when = gap.String() + " after"
	} else if gap < 0 {
		when = gap.Abs().String() + " before"
	}
	return fmt.Sprintf("%s, %s %s. %s", began, when, name, phrase.Line(first.Why))
}
