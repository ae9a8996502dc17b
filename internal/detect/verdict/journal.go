package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/detect/blame"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A hearing is the reasoning on one sign in one window.
type hearing struct {
	place reading.Place
	Entry
}

// An outcome is what came of an examined sign: a finding or none, and the checks on who else is hurt.
type outcome struct {
	finding *Finding
	checks  decision.Checks
}

func (j *judge) hear(sign *harm.Sign, inquiry *blame.Inquiry, end *outcome) {
	h := hearing{cmp.Or(sign.Place, reading.WholeSource), Entry{Nearness: float64(sign.Level) + sign.Large}}
	h.Spell = decision.Spell{
		Scope: string(h.place.Scope()), Name: h.place.Name(), Began: reading.Moment(sign.Began), Until: reading.Moment(sign.Until),
		Signal: string(sign.Signal), Share: sign.Share, Outcome: decision.Silent, Checks: sign.Checks, NoBaseline: !sign.Usual.Known,
	}
	if len(sign.Alone) > 0 {
		h.Alone = new(sign.Alone[0].Named())
	}
	if end != nil {
		h.Suspects, h.Checks = inquiry.Suspects, slices.Concat(sign.Checks, end.checks)
		if f := end.finding; f != nil && f.Opens {
			// The first page stands, unless a later one names its cause more exactly.
			h.Outcome, h.Nearness = decision.Outcome(f.Severity), float64(f.Clarity())
		}
	}
	if sign.Signal != "" {
		j.hearings = append(j.hearings, h)
	}
}

// A Journal holds the spells of harm that still last.
type Journal map[reading.Place]Entry

// An Entry is a spell, with how near it had come to a page when its reasoning was taken.
type Entry struct {
	decision.Spell
	Nearness float64 `json:"nearness"`
}

func (e *Entry) compare(other *Entry) int {
	outcomes := []decision.Outcome{decision.Silent, decision.Noticed, decision.Paged}
	return cmp.Or(cmp.Compare(slices.Index(outcomes, e.Outcome), slices.Index(outcomes, other.Outcome)), cmp.Compare(e.Nearness, other.Nearness))
}

// Next returns the journal after one more window, and the spells that have ended.
func (j Journal) Next(judged *Judgement) (next Journal, ended []decision.Spell) {
	next = Journal{}
	for _, h := range judged.hearings {
		entry, goesOn := next[h.place]
		if !goesOn {
			entry, goesOn = j[h.place]
		}
		if goesOn {
			began, until := entry.Began, slices.MaxFunc([]time.Time{entry.Until, h.Until}, time.Time.Compare)
			if h.compare(&entry) <= 0 {
				h.Entry = entry
			} else if entry.Outcome != decision.Silent {
				h.Began = began
			}
			h.Until = until
		}
		next[h.place] = h.Entry
	}
	for _, place := range slices.Sorted(maps.Keys(j)) {
		if _, goesOn := next[place]; !goesOn {
			ended = append(ended, j[place].Spell)
		}
	}
	return next, ended
}

// Spells lists them, the nearest to a page first.
func (j Journal) Spells() (spells []decision.Spell) {
	for _, place := range slices.SortedFunc(maps.Keys(j), func(a, b reading.Place) int { return cmp.Or(new(j[b]).compare(new(j[a])), cmp.Compare(a, b)) }) {
		spells = append(spells, j[place].Spell)
	}
	return spells
}
