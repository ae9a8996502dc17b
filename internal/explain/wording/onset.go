package wording

import (
	"cmp"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A change's title may be a commit's whole subject.
const wholeTitleRunes, shortTitleRunes = 100, 40

// Onset says when the incident began, which change came then, and what ties the two.
func Onset(in *alert.Incident) string {
	return strings.TrimSpace(onset(in, wholeTitleRunes) + " " + why(in))
}

func onset(in *alert.Incident, titleRunes int) string {
	began := beginning(in)
	switch {
	case in.Kind == alert.NoData:
		return began + "."
	case len(in.Changes) == 0:
		return began + ". No known change matches."
	}
	first := in.Changes[0]
	const blur = 5 * time.Second // an onset is only its window's start, and clocks differ
	when := "around"
	if gap := SinceChange(in, first.At).Round(time.Second); gap > 0 {
		when = phrase.Duration(gap) + " after"
	} else if gap < -blur {
		when = phrase.Duration(-gap) + " before"
	}
	text := began + ", " + when + " " + phrase.Name(first.Kind) + ` "` + phrase.Printable(first.Title, titleRunes) + `"`
	if alertinfo.BlamedChange(in) == nil {
		return text + ", which may be unrelated."
	}
	return text + "."
}

// why says what ties the incident to the change that it blames. It is empty if there is none.
func why(in *alert.Incident) string {
	if change := alertinfo.BlamedChange(in); change != nil {
		return phrase.Line(change.Why)
	}
	return ""
}

// Undo advises undoing a change, which name stands for.
func Undo(change *correlate.Suspect, name string) string {
	verb := cmp.Or(map[string]string{correlate.Deploy: "Roll back", "campaign": "Pause"}[change.Kind], "Stop or undo")
	if change.Link != correlate.Evidence {
		return verb + " " + name + ", though the only evidence is timing."
	}
	return verb + " " + name + "."
}
