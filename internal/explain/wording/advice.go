package wording

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Advice words each remedy as a printable line that begins "Applied:", "Now:", "Then:", "Offered:" or "Won't help:".
// A command follows its remedy, indented.
func Advice(in *alert.Incident) []string {
	var lines []string
	for _, remedy := range in.Remedies {
		when := "Then: "
		switch {
		case alertinfo.Applied(in, remedy.Action):
			when = "Applied: "
		case remedy.Now:
			when = "Now: "
		}
		lines = append(lines, phrase.Line(when+remedy.Text))
		for _, line := range CommandLines(remedy.Command) {
			lines = append(lines, "    "+line)
		}
	}
	if offered := Unreported(in); offered != "" {
		lines = append(lines, "Offered: "+offered)
	}
	if offer := Offer(in); offer != "" {
		lines = append(lines, "Then: "+offer)
	}
	for _, remedy := range in.WontHelp {
		lines = append(lines, phrase.Line("Won't help: "+remedy.Text))
	}
	return lines
}

// CommandLines gives a remedy's command as printable lines.
func CommandLines(command string) (lines []string) {
	for line := range strings.Lines(command) {
		lines = append(lines, phrase.Line(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

// Offer words CouldApply as printable text. It is empty once the hotlist offers something, and for
// a key with no rule, whose owner may never have heard of the client library.
func Offer(in *alert.Incident) string {
	if len(in.CouldApply) == 0 || len(in.Apply) > 0 || in.Rule == nil {
		return ""
	}
	return phrase.Line("Services that use keyheat's client could apply " + phrase.List(in.CouldApply) + " by themselves, if the key's rule had that in its apply.")
}

// Unreported names the offered actions that are not known to be applied. It is empty if there are none.
func Unreported(in *alert.Incident) string {
	waiting := slices.DeleteFunc(slices.Clone(in.Apply), func(action string) bool { return alertinfo.Applied(in, action) })
	if len(waiting) == 0 {
		return ""
	}
	return phrase.Line("No client has reported applying " + english.WordSeries(waiting, "or") + ".")
}
