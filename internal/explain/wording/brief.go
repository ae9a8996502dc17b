package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A Brief is what a page says under its headline. With that, it aims at 60 words. Any part may be empty.
type Brief struct {
	Hurt, Blame, Onset, Step string

	Command string   // the step's
	Rest    []string // the step's price, and what clients are doing
}

// Lines returns the parts to read first.
func (b Brief) Lines() []string {
	return phrase.NonEmpty(b.Hurt, b.Blame, b.Onset, b.Step)
}

// Brief says who is hurt and how badly, what is to blame, what changed, and one thing to do.
func (p Page) Brief() Brief {
	in := p.Lead()
	if in.Mitigated {
		return Brief{Hurt: Mitigation(in), Onset: p.Onset()}
	}
	b := Brief{Hurt: wordingOf(p.Outermost).hurtInBrief(), Blame: wordingOf(in).blameInBrief(), Onset: p.Onset()}
	step := p.Step()
	if step != nil {
		b.Step, b.Rest, b.Command = firstSentence(step.Text), []string{strings.TrimSpace(step.Text[len(firstSentence(step.Text)):])}, step.Command
	}
	if change := p.Change(); step != nil && step.Action == RollBack && change != nil && change == alertinfo.ChangeToUndo(p.changed()) {
		b.Step, b.Rest = Undo(change, "that "+phrase.Name(change.Kind)), nil // the onset has its title
	}
	b.Rest = append(b.Rest, Mitigation(in))
	if !alertinfo.NamesCause(in) {
		p.lookElsewhere(&b)
	}
	return b
}

// BriefOf is the brief to stand under the headline of one of the page's incidents.
func (p Page) BriefOf(in *alert.Incident) Brief {
	switch b := p.Brief(); {
	case in == p.Lead():
		return b
	case alertinfo.NamesCause(in):
		return Alone(in).Brief()
	default:
		b.Blame = strings.TrimSpace(Headline(p.Lead()) + ". " + b.Blame)
		return b
	}
}

// lookElsewhere is for a lead that has no culprit of its own, when another incident has.
func (p Page) lookElsewhere(b *Brief) {
	if i := slices.IndexFunc(p.Others(), alertinfo.PagesWithCause); i >= 0 {
		b.Blame = "It came with: " + Headline(p.Others()[i]) + "."
	}
	if p.Cause == nil {
		return
	}
	b.Blame = "Likely cause: " + Headline(p.Cause) + "."
	if step := p.Step(); step == nil || step.Action != RollBack {
		b.Step, b.Command, b.Rest = "Start with that incident, "+phrase.Name(p.Cause.ID)+".", "", nil
	}
}

func firstSentence(text string) string {
	if end := strings.Index(text, ". "); end >= 0 {
		return text[:end+1]
	}
	return text
}

func (w wording) hurtInBrief() string {
	switch {
	case w.Kind == alert.NoData:
		return ""
	case !alertinfo.Diagnosed(w.Incident) && Load(w.Incident) != "":
		return "The load is " + Load(w.Incident) + "."
	case !alertinfo.Diagnosed(w.Incident):
		return ""
	case w.Objective != nil:
		return phrase.Capital(w.miss()) + "."
	case alertinfo.ProbesSuffer(w.Incident):
		return phrase.Capital(w.harm(w.inPlace())) + w.usually() + "."
	}
	const nearlyAll = 0.9
	text := w.hurt().text
	// A partition's or an origin's harm may be a small part of all that users see.
	if h := w.Harm; h != nil && w.Hurts == alert.HurtsOthers && h.Share > 0 && h.Share < nearlyAll && w.Scope != alert.ScopeSource {
		text += " That is " + phrase.Percent(h.Share) + " of traffic."
	}
	return text
}

func (w wording) blameInBrief() string {
	reasoning, rest := Reasoning(w.Incident)
	switch {
	case !alertinfo.Diagnosed(w.Incident) && len(rest) > 0:
		return rest[0]
	case w.Blame != nil:
		return w.culpritInBrief()
	case alertinfo.LoadUnseen(w.Incident):
		return loadUnseen
	case alertinfo.ProbesSuffer(w.Incident) && w.Fault == alert.FaultNode:
		return "It stalls, and shows no work to explain that."
	case w.Fault == alert.FaultNode && !w.MetricsOnly && w.unnamed() == "", w.Objective != nil && w.ScopeRate < rise*w.UsualScopeRate:
		return nobody + ", and no rise in load is seen."
	case len(reasoning) == reasoningDetails:
		return firstSentence(reasoning[1])
	}
	return ""
}

// culpritInBrief does not repeat a group's names, which the headline has.
func (w wording) culpritInBrief() string {
	b, subject := w.Blame, "That traffic"
	if w.Key != "" {
		subject = phrase.Name(w.Key)
	}
	subject = w.withOperation(subject)
	switch {
	case alertinfo.HarmedBy(w.Incident, alert.SignalLocks):
		return w.lockInBrief()
	case b.Metered && len(w.origins()) > 0:
		return subject + ", from " + Culprit(asCalled(w.Incident, w.origins()[0])) + ", takes " + w.shareOfWork() + "."
	case b.Metered:
		return subject + " takes " + w.shareOfWork() + "."
	case b.By == alert.ByOwnHarm && w.failing() != "":
		return w.failing()
	case b.By == alert.ByCost && b.CostMS > 0:
		return subject + " is " + w.shareOfWork() + ", at " + phrase.Millis(b.CostMS) + " a request" + w.usualCost() + "."
	}
	text := subject + " is " + cmp.Or(w.shareOfLoad(), phrase.Percent(b.RequestShare)+" of the requests")
	switch {
	case b.Rate == 0:
		return text + "."
	case w.NoBaseline || b.Rate < rise*b.UsualRate:
		return text + ", at " + phrase.Requests(b.Rate) + "."
	case b.UsualRate < negligible*b.Rate:
		return text + ": " + phrase.Requests(b.Rate) + ", all new."
	}
	return text + ": " + phrase.Requests(b.Rate) + ", usually " + phrase.RequestsBeside(b.UsualRate, b.Rate) + "."
}

func (w wording) lockInBrief() string {
	if w.Lock == nil || w.Lock.Blocker == nil || w.Lock.Blocker.PID == 0 {
		return phrase.Percent(w.Blame.TimeShare) + " of the waiting is for " + firstSentence(w.lockedSubject())
	}
	blocker := *w.Lock.Blocker
	blocker.Statement, blocker.AgeSeconds = "", 0
	return "They wait behind " + session(&blocker) + "."
}
