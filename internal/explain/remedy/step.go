package remedy

import (
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
)

// A step is one way for a person to cut a culprit's load.
type step struct {
	first    string // a sentence of up to 16 words, which a message shows alone
	command  string
	price    string // in place of the usual one, if the step hits more than the culprit
	how      string // where the command goes, and how to undo it
	saysRate bool   // first gives the limit's rate
}

// subject names the culprit's requests in a few words.
func (a *advice) subject() string {
	switch {
	case a.Key == "":
		return brief(wording.Blamed(a.Incident))
	case a.Family != "":
		return brief("keys like " + phrase.Name(a.Family))
	}
	return "this key"
}

// brief keeps a name from making a first sentence long, or from ending it early.
func brief(words string) string {
	const most = 6
	if len(strings.Fields(words)) > most || strings.Contains(words+" ", ". ") {
		return "this traffic"
	}
	return words
}

// restrain advises cutting the culprit's load, by the most direct means that its store has. Only a page needs that at once.
func (a *advice) restrain(name, price string) {
	l := a.culpritLimit()
	if !a.pages() {
		advised := "limit " + a.subject() + l.to()
		if l.cannotHelp() {
			advised = "shed the load of " + a.subject()
		}
		a.add(alert.Remedy{Action: name, Rate: l.requests, Text: "If it starts to hurt, " + advised + ". " + price + "."})
		return
	}
	s, ok := a.atProxy(l)
	if ok {
		price = "The requests that are refused get 429"
	} else if s, ok = a.atRedis(); !ok {
		s = step{first: a.byHand(l)}
	}
	text := sentences(s.first, a.explain(l, s.saysRate), a.outcome(l, price), s.how)
	if s.price != "" { // which is a warning, and belongs beside the command
		text = sentences(s.first, s.price, s.how, a.explain(l, s.saysRate))
	}
	a.add(alert.Remedy{Action: name, Now: true, Rate: l.requests, Text: text, Command: s.command})
}

// byHand is for a store that has no command for it.
func (a *advice) byHand(l limit) string {
	together, _ := wording.SplitCulprits(a.Incident)
	isSender := slices.ContainsFunc(together, func(c alert.Culprit) bool {
		return slices.Contains([]string{"tenant", "client", "version", "caller"}, c.Field)
	})
	switch subject := a.subject(); {
	case a.Store == policy.KafkaTopic:
		return "Pause or slow the producer behind " + subject + "."
	case l.verdict == tooCostly && isSender:
		return "Block or pause " + subject + " until its requests are fixed."
	case l.verdict == tooCostly:
		return "Turn off the feature behind " + subject + " until it is fixed."
	case l.verdict == asUsual:
		return "Turn off whatever can wait behind " + subject + "."
	case isSender:
		return "Cap " + subject + " with your gateway's quota, or pause it."
	default:
		return "Turn off the feature, or pause the job, behind " + subject + "."
	}
}

// explain gives a limit's size, or says why there is none.
func (a *advice) explain(l limit, saidRate bool) string {
	usual := phrase.Requests(a.usualRequests())
	switch {
	case l.verdict == tooCostly:
		return "Each request has become so costly that even its usual " + usual + " is too much."
	case l.verdict == asUsual:
		return "It sends about its usual " + usual + ", so any limit would refuse ordinary requests."
	case l.size == "" || saidRate:
		return ""
	}
	return "If you have a rate limiter, set it" + l.to() + "."
}

// outcome gives the price of a limit, and what it buys.
func (a *advice) outcome(l limit, price string) string {
	switch {
	case !l.enough:
		return price + ". The other load alone nearly fills the capacity, so this is not enough."
	case l.verdict == raisedToUsual:
		return price + ". That rate is the usual one, and may not be low enough."
	case a.Evidence.Hurts == alert.HurtsOthers && len(a.Culprits()) > 0 && a.Kind != alert.MassExpiry:
		return price + ", and other keys recover."
	}
	return price + "."
}

// impose advises a limit for which no store has a command. first says what to do by hand, and limited what the limit is on.
func (a *advice) impose(name, first, limited string, l limit, price string) {
	text := "If it starts to hurt, limit " + limited + l.to() + ". " + price + "."
	if a.pages() {
		text = sentences(first, "If you have a rate limiter, limit "+limited+l.to()+".", a.outcome(l, price))
	}
	a.add(alert.Remedy{Action: name, Now: a.pages(), Rate: l.requests, Text: text})
}

func sentences(all ...string) string { return strings.Join(phrase.NonEmpty(all...), " ") }
