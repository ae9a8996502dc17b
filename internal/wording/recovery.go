package wording

import "github.com/keyheat/keyheat/alert"

// Forgotten words an incident that is ended because its detector no longer knows of it.
func Forgotten(in *alert.Incident) (summary, detail string) {
	return in.Headline() + ": closed, since keyheat's checkpoint was lost",
		"The summaries that remain do not show this incident, so nobody saw it end. If the trouble goes on, it fires anew."
}

// Removed gives the summary of an incident that is ended because nobody watches its source any more.
func Removed(in *alert.Incident) string {
	return in.Headline() + ": closed, since its source has left the policy"
}
