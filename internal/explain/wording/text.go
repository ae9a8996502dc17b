package wording

import (
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// Text words the whole incident as printable lines, for a terminal or a log.
func Text(in *alert.Incident) string {
	if in.State == alert.Resolved {
		return phrase.Entry(in.At, "RESOLVED", in.ID, in.Summary, nil)
	}
	lines := slices.Concat(in.Details, relations(in.Related), []string{Onset(in)}, Advice(in))
	if in.Mitigated {
		lines = slices.Insert(lines, 0, "Before the remedy:")
	}
	return phrase.Entry(in.At, strings.ToUpper(string(in.Severity)), in.ID, Again(in, in.Summary), lines)
}

func relations(related []alert.Related) (lines []string) {
	for _, r := range related {
		lines = append(lines, Relation(r)+" ["+r.ID+"]")
	}
	return lines
}
