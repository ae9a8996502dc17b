package wording

import (
	"fmt"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/reason"
)

// Over words an incident that has ended.
func Over(in *alert.Incident, length time.Duration) string {
	text := fmt.Sprintf("%s: over after %v%s", Headline(in), length, onAndOff(in))
	if peak := in.Evidence.PeakRate; peak > 0 && !inTime(in) {
		text += ", having peaked at " + LoadOf(in, peak)
	}
	if more := phrase.NonEmpty(Worst(in, phrase.Clock{Now: in.At}), Impact(in), Unconfirmed(in)); len(more) > 0 {
		text += ". " + strings.Join(more, " ")
	}
	return text
}

// Unconfirmed says why an incident has ended although its cause was not seen to, if it has.
func Unconfirmed(in *alert.Incident) string {
	switch in.Evidence.Unconfirmed {
	case reason.Unwatched:
		return "It was not seen to end: its source was taken out of keyheat's policy."
	case reason.Thin:
		return fmt.Sprintf("It was not seen to cool: nearly all other traffic went with it, and has stayed away for %s.", phrase.Duration(in.At.Sub(in.EndedAt).Round(time.Minute)))
	}
	return ""
}

// Forgotten words an incident that is ended because its detector no longer knows of it.
func Forgotten(in *alert.Incident) (summary, detail string) {
	return Headline(in) + ": closed, since keyheat's checkpoint was lost",
		"The summaries that remain do not show this incident, so nobody saw it end. If the trouble goes on, it fires anew."
}

// Removed gives the summary of an incident that is ended because nobody watches its source any more.
func Removed(in *alert.Incident) string {
	return Headline(in) + ": closed, since its source has left the policy"
}
