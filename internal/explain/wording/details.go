// Package wording puts an incident's facts into sentences, for the terminal, Slack and the page.
package wording

import (
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A diagnosis opens with two details: who is hurt, and who is to blame.
const reasoningDetails = 2

type wording struct {
	*alert.Incident
	*alert.Evidence
}

func wordingOf(in *alert.Incident) wording { return wording{in, &in.Evidence} }

// Details words an incident's evidence, weightiest first.
func Details(in *alert.Incident) []string {
	var details []string
	for _, s := range statements(in) {
		details = append(details, s.text)
	}
	return details
}

// Reasoning parts an incident's details into those to read first, and the rest.
func Reasoning(in *alert.Incident) (reasoning, rest []string) {
	if !alertinfo.Diagnosed(in) {
		return nil, in.Details
	}
	n := min(reasoningDetails, len(in.Details))
	return in.Details[:n], in.Details[n:]
}

func statements(in *alert.Incident) []statement {
	w := wordingOf(in)
	opening := []statement{{"verdict " + w.Reason, w.undiagnosedVerdict()}}
	if alertinfo.Diagnosed(in) {
		opening = w.diagnosis()
	}
	context := []statement{w.partition(), w.otherSigns(), w.period(), w.senders(), w.mix(), w.rule(), w.data(), w.metricAge()}
	return slices.DeleteFunc(slices.Concat(opening, context), func(s statement) bool { return s.text == "" })
}

func (w wording) diagnosis() []statement {
	var causes []statement
	switch {
	case w.Blame != nil:
		causes = []statement{w.blame(), w.keyOperation(), w.aliases(), w.cache()}
	case w.Objective != nil:
		causes = []statement{w.objectiveFault()}
	case w.Kind == alert.HotPartition || w.Kind == alert.Overload:
		causes = []statement{w.fault()}
	case w.Kind == alert.MassExpiry: // which is itself the cause
		causes = []statement{w.cache()}
	case w.Kind == alert.MissFlood:
		causes = []statement{w.cache(), w.fault()}
	default:
		return []statement{w.hurt(), {"verdict " + w.Reason, w.undiagnosedVerdict()}}
	}
	if !alertinfo.HarmedBy(w.Incident, alert.SignalCapacity) {
		causes = append(causes, w.fullness())
	}
	return slices.Concat([]statement{w.hurt()}, causes, []statement{w.blocker(), w.reach()})
}

// Summary gives the headline with the load and the harm. It leaves out a load that is unknown or ordinary.
func Summary(in *alert.Incident) string {
	if in.Kind == alert.NoData {
		return NoData(in)
	}
	w := wordingOf(in)
	if outcome := Outcome(in); outcome != "" {
		return Headline(in) + ": " + outcome + ": " + w.mitigation()
	}
	var parts []string
	ordinary := alertinfo.NodeAtFault(in) || w.Objective != nil && w.Blame == nil
	switch {
	case w.Lost != nil && alertinfo.HarmedBy(in, alert.SignalMisses): // or its one window's misses would stand beside the harm's
		parts = append(parts, phrase.Unit("misses").Rate(in.Harm.Now))
	case Load(in) != "" && !ordinary && !alertinfo.HarmedBy(in, alert.SignalLocks):
		parts = append(parts, Load(in))
	}
	switch {
	case w.Objective != nil:
		parts = append(parts, w.miss())
	case OnlyHeadroom(in):
		parts = append(parts, w.harm("")+", and nobody waits yet")
	case ChiefLoss(in) != "" && in.Kind == alert.MassExpiry:
		parts = append(parts, losses(in)[0].String()+lossSpan)
	case in.Harm != nil:
		parts = append(parts, w.harm(""))
	case len(parts) == 0:
		for _, sign := range w.signs() {
			parts = append(parts, sign.text)
		}
	}
	if len(parts) == 0 {
		return Headline(in)
	}
	return headlineLeadIn(in) + strings.Join(parts, "; ")
}
