package wording

import (
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Update words an incident for a terminal that has shown its last update. Under the
// same verdict it gives the first line, and those that are new in more than their figures.
func Update(last, in *alert.Incident) string {
	if in.State == alert.Resolved || !sameVerdict(last, in) || !last.ReopenedAt.Equal(in.ReopenedAt) {
		return Text(in)
	}
	var lines []string
	told := gists(last)
	for i, gist := range gists(in) {
		if !slices.Contains(told, gist) {
			lines = append(lines, in.Details[i])
		}
	}
	lines = append(lines, relations(slices.DeleteFunc(slices.Clone(in.Related), func(r alert.Related) bool {
		return slices.ContainsFunc(last.Related, func(told alert.Related) bool { return told.ID == r.ID })
	}))...)
	if chiefSuspect(last) != chiefSuspect(in) {
		lines = append(lines, Onset(in))
	}
	if switches := Switches(last, in); switches != "" {
		lines = append(lines, switches)
	}
	return phrase.Entry(in.At, "UPDATE", in.ID, in.Summary, append(lines, freshAdvice(last, in)...))
}

// freshAdvice words the remedies that are new, newly applied, or newly in want of a client.
func freshAdvice(last, in *alert.Incident) []string {
	fresh := alert.Incident{Mitigation: in.Mitigation, WontHelp: newAdvice(last.WontHelp, in.WontHelp)}
	for _, name := range in.Apply {
		if !slices.Contains(last.Apply, name) || alertinfo.Applied(last, name) || alertinfo.Applied(in, name) {
			fresh.Apply = append(fresh.Apply, name)
		}
	}
	unheard := newAdvice(last.Remedies, in.Remedies)
	for _, r := range in.Remedies {
		applied, wasApplied := alertinfo.Applied(in, r.Action), alertinfo.Applied(last, r.Action)
		if applied && !wasApplied || !in.Mitigated && (applied != wasApplied || slices.Contains(unheard, r)) {
			fresh.Remedies = append(fresh.Remedies, r)
		}
	}
	return Advice(&fresh)
}

func sameVerdict(last, in *alert.Incident) bool {
	before := *last
	if in.Family != "" && in.Family == last.Family {
		before.Key = in.Key // a key that keeps changing its name is no news
	}
	return before.Severity == in.Severity && Headline(&before) == Headline(in)
}

// gists gives the gist of each of an incident's details. One that the evidence does not yield is its own gist.
func gists(in *alert.Incident) []string {
	all := slices.Clone(in.Details)
	for _, s := range statements(in) {
		if i := slices.Index(in.Details, s.text); i >= 0 {
			all[i] = s.gist
		}
	}
	return all
}

func chiefSuspect(in *alert.Incident) correlate.Suspect {
	if len(in.Changes) == 0 {
		return correlate.Suspect{}
	}
	first := in.Changes[0]
	return correlate.Suspect{ID: first.ID, Kind: first.Kind, Title: first.Title, Link: first.Link, Coincides: first.Coincides}
}

func newAdvice(told, remedies []alert.Remedy) []alert.Remedy {
	return slices.DeleteFunc(slices.Clone(remedies), func(r alert.Remedy) bool {
		return slices.ContainsFunc(told, func(old alert.Remedy) bool { return old.Action == r.Action && old.Now == r.Now })
	})
}
