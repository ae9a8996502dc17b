package wording

import (
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// AsWorst takes an update's harm for the worst so far. It is nil if there is none.
func AsWorst(in *alert.Incident) *alert.Worst {
	if in.Harm == nil {
		return nil
	}
	w, where := wordingOf(in), ""
	if w.Scope == alert.ScopePartition || w.Scope == alert.ScopeOrigin {
		where = w.inPlace()
	}
	return &alert.Worst{At: in.At, Harm: *in.Harm, Summary: headlineLeadIn(in) + w.harm(where)}
}

func headlineLeadIn(in *alert.Incident) string {
	return strings.TrimSuffix(Headline(in), ":") + ": " // a prefix may end in a colon
}

// Worst says when an incident did the most harm, and how much. It names the verdict of that time, if that was another.
func Worst(in *alert.Incident, clock phrase.Clock) string {
	if in.Worst == nil {
		return ""
	}
	return "At its worst (" + clock.Format(in.Worst.At) + "): " + phrase.Line(strings.TrimPrefix(in.Worst.Summary, headlineLeadIn(in))) + "."
}
