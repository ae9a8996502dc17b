package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Mitigation says what clients absorb and what has come of it. It is empty if they absorb nothing.
func Mitigation(in *alert.Incident) string {
	if in.Mitigation == nil {
		return ""
	}
	return cmp.Or(phrase.Capital(Outcome(in)), "So far") + ": " + wordingOf(in).mitigation() + "."
}

// Outcome is "mitigated", "the remedy is not enough", or empty while neither is known.
func Outcome(in *alert.Incident) string {
	switch {
	case in.Mitigated:
		return "mitigated"
	case alertinfo.NotEnough(in):
		return "the remedy is not enough"
	}
	return ""
}

func (w wording) mitigation() string {
	m := w.Mitigation
	clauses := []string{Absorbed(m.Absorbed, m.Demand, m.Of)}
	switch {
	case w.Mitigated && m.OtherCulprit != "":
		clauses = append(clauses, "the harm that is left comes from "+phrase.Name(m.OtherCulprit))
	case m.Harm != nil && Outcome(w.Incident) != "":
		clauses = append(clauses, w.presentHarm())
	}
	return strings.Join(clauses, "; ")
}

// Absorbed words the remedies' parts of a demand, as in "local_cache answers 99.6% of 48,000 reads/s".
func Absorbed(parts []alert.Absorption, demand float64, of string) string {
	verbs := map[string]string{action.LimitKey: " refuses ", action.SplitKey: " spreads ", action.BatchWrites: " merges "}
	var clauses []string
	for _, part := range parts {
		subject := phrase.Name(cmp.Or(part.Action, "a client's remedy"))
		clauses = append(clauses, subject+cmp.Or(verbs[part.Action], " answers ")+phrase.FinePercent(measure.Share(part.Rate, demand)))
	}
	return phrase.List(clauses) + " of " + phrase.Unit(phrase.Name(of)).Rate(demand)
}

func (w wording) presentHarm() string {
	m := w.Mitigation
	subject, value := w.sign(m.Harm)
	switch {
	case m.OtherCulprit != "":
		return subject + " still at " + value + ", because of " + phrase.Name(m.OtherCulprit)
	case m.NotEnough:
		return subject + " still at " + value
	}
	return subject + " back to " + value
}

// sign words a sign of harm as a subject with its verb, and a value.
func (w wording) sign(h *alert.Harm) (subject, value string) {
	switch h.Signal {
	case alert.SignalCapacity:
		if w.OwnCapacity || w.Partition == "" {
			return "the key is", phrase.Of(h.Now) + " capacity"
		}
		return phrase.Name(w.Partition) + " is", phrase.Of(h.Now) + " capacity"
	case alert.SignalLatency:
		return "latency" + w.inPlace() + " is", phrase.Millis(h.Now)
	case alert.SignalCPU:
		return "CPU" + w.inPlace() + " is", phrase.Percent(h.Now)
	case alert.SignalLocks:
		return "the queue for a lock is", phrase.Number(h.Now)
	case alert.SignalMisses:
		return "misses are", phrase.Number(h.Now) + "/s"
	}
	return phrase.Name(string(h.Signal)) + w.inPlace() + " are", phrase.Percent(h.Now)
}

// Switches words what an update has put on the hotlist and taken off it. It is empty if nothing.
func Switches(last, in *alert.Incident) string {
	var sentences []string
	if on := without(in.Apply, last.Apply); len(on) > 0 {
		sentences = append(sentences, "Offered to clients: "+phrase.List(on)+".")
	}
	if off := without(last.Apply, in.Apply); len(off) > 0 {
		sentences = append(sentences, "Withdrawn from clients: "+phrase.List(off)+".")
	}
	return strings.Join(sentences, " ")
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func (f *facts) treatment(in *alert.Incident, clock phrase.Clock) {
	if m := in.Mitigation; m != nil {
		f.figure("Demand", m.Demand, phrase.Requests)
	}
	f.text("Could be applied", phrase.Line(phrase.List(in.CouldApply)))
	for _, s := range in.Switches {
		label := "Withdrawn from clients"
		if s.On {
			label = "Offered to clients"
		}
		f.text(label, phrase.Name(s.Action)+" at "+clock.Format(s.At))
	}
}
