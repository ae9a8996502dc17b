package review

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Pending is the spells of one kind of harm, in one scope, that ended without a page.
type Pending struct {
	Count   int            `json:"count"`
	Seconds float64        `json:"seconds"`
	Worst   decision.Spell `json:"worst"`
	Sentences

	harm float64
}

// harmOf goes by length alone for a spell that has no share.
func harmOf(s *decision.Spell) float64 {
	return cmp.Or(s.Share, 1) * max(s.Until.Sub(s.Began), time.Second).Seconds()
}

// paged also covers a spell that is one side of a page from another scope.
func (p period) paged(s *decision.Spell) bool {
	for i := range p.incidents {
		in := &p.incidents[i]
		elsewhere := alert.Scope(s.Scope) == alert.ScopePartition && in.Partition != "" && in.Partition != s.Name
		if in.Severity == alert.Page && !elsewhere && !s.Began.After(alertinfo.LastedUntil(in, p.now)) && !s.Until.Before(in.StartedAt) {
			return true
		}
	}
	return s.Outcome == decision.Paged
}

func (p period) pending(spells []decision.Spell, unread int) Section[Pending] {
	var found []Pending
	places, count := map[[3]string]int{}, 0
	for _, s := range spells {
		if p.paged(&s) {
			continue
		}
		place := [3]string{s.Scope, s.Name, s.Signal}
		if _, known := places[place]; !known {
			places[place], found = len(found), append(found, Pending{Worst: s})
		}
		same := &found[places[place]]
		same.Count, same.Seconds, same.harm = same.Count+1, same.Seconds+s.Until.Sub(s.Began).Seconds(), same.harm+harmOf(&s)
		if count++; harmOf(&s) >= harmOf(&same.Worst) {
			same.Worst = s
		}
	}
	slices.SortStableFunc(found, func(x, y Pending) int { return cmp.Compare(y.harm, x.harm) })
	section := Section[Pending]{Title: "Pending, and never paged", Summary: "No such spell of harm is on record."}
	section.keep(found, maxFindings)
	for i := range section.Found {
		section.Found[i].word(p.source.Name)
	}
	if count > 0 {
		section.Summary = phrase.Count(count, "spell") + " of harm ended without a page."
	}
	if unread > 0 {
		section.CannotKnow = []string{"It leaves out the oldest " + phrase.Count(unread, "spell") + "."}
	}
	return section
}

func (p *Pending) word(source string) {
	p.Text = wording.Spell(&p.Worst, source, false, phrase.Clock{})
	if p.Count > 1 {
		length := phrase.Duration(time.Duration(p.Seconds * float64(time.Second)))
		p.Text[0] = fmt.Sprintf("%d times, for %s in all. The worst: %s", p.Count, length, p.Text[0])
	}
}
