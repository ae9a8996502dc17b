// Package explanation says why a source paged or did not, around one time: its spells of harm, and what is usual.
package explanation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
)

const (
	// reach is how far from its time an explanation looks, since nobody remembers the second.
	reach     = 15 * time.Minute
	maxSpells = 100
)

// Why a time has no explanation.
var (
	ErrFuture   = errors.New("has not yet come")
	ErrNoRecord = errors.New("it had no traffic or was not watched, or that is over 7 days ago")
)

// An Explanation is about one source, between two times.
type Explanation struct {
	Source string       `json:"source"`
	State  status.State `json:"state"`
	Stale  bool         `json:"stale"`
	From   time.Time    `json:"from"`
	To     time.Time    `json:"to"`
	// Warnings say why it may not be the whole truth.
	Warnings []string `json:"warnings,omitempty"`
	Usual    *Usual   `json:"usual,omitempty"` // absent if it is not on record
	Spells   []Spell  `json:"spells"`          // oldest first
	Omitted  int      `json:"omitted,omitempty"`
}

// A Spell is one of the judge's, with its sentences.
type Spell struct {
	decision.Spell
	Lasts   bool     `json:"lasts,omitempty"`
	Pending bool     `json:"pending,omitempty"` // it lasts, and has not paged
	Text    []string `json:"text"`
}

// SpellOf words a spell, with its date.
func SpellOf(s decision.Spell, source string, lasts bool) Spell {
	text := wording.Spell(&s, source, lasts, phrase.Clock{Now: s.Began})
	text[0] = s.Began.UTC().Format(time.DateOnly) + " " + text[0]
	return Spell{s, lasts, lasts && s.Outcome != decision.Paged, text}
}

// String lays the spell out for a terminal.
func (s Spell) String() string { return indented(s.Text) }

// Usual is what the baselines held at a time, with its sentences.
type Usual struct {
	decision.Usual
	At   time.Time `json:"at"`
	Text []string  `json:"text"`
}

// UsualOf words the baselines of a time.
func UsualOf(u decision.Usual, at time.Time) Usual { return Usual{u, at, wording.Usual(u)} }

// String lays the baselines out for a terminal.
func (u Usual) String() string { return indented(u.Text) }

// indented spells the lines out once more, since they may have come from a server.
func indented(lines []string) string {
	return strings.Join(phrase.Lines(lines), "\n    ")
}

// Of explains a source at a time, or at present if that is zero. Its error wraps ErrFuture or ErrNoRecord.
func Of(source status.Source, past history.History, at, now time.Time) (Explanation, error) {
	if at.After(now.Add(time.Minute)) {
		return Explanation{}, fmt.Errorf("%s %w", at.UTC().Format(time.RFC3339), ErrFuture)
	}
	e := Explanation{Source: source.Source, State: source.State, Spells: []Spell{}}
	present := at.IsZero()
	if present {
		at, e.Stale = now, source.State != status.Live
	}
	e.From, e.To = at.Add(-reach).UTC(), at.Add(min(reach, now.Sub(at))).UTC()
	if e.Stale {
		e.Warnings = []string{wording.Warning(source, phrase.Clock{Now: now})}
	}
	e.addSpells(source, past.Harm, at, now, present)

	usual := &source.Snapshot
	if !present {
		usual = snapshotAt(source, past.Loads, at, now)
	}
	switch {
	case usual == nil && len(e.Spells) == 0:
		return Explanation{}, fmt.Errorf("nothing is on record for %s at %s: %w", source.Source, at.UTC().Format(time.RFC3339), ErrNoRecord)
	case usual != nil && !usual.At.IsZero() && (usual.Usual.Known || usual.NoBaseline):
		e.Usual = new(UsualOf(usual.Usual, usual.At))
	}
	return e, nil
}

// addSpells joins those that have ended with those that last. At present, all of the latter are shown, however far behind the source is.
func (e *Explanation) addSpells(source status.Source, harm *history.Harm, at, now time.Time, present bool) {
	var ended []decision.Spell
	ended, e.Omitted = harm.Near(e.Source, at, reach, maxSpells, now)
	for _, s := range ended {
		e.Spells = append(e.Spells, SpellOf(s, e.Source, false))
	}
	for _, s := range source.Spells {
		hasEnded := slices.ContainsFunc(ended, func(other decision.Spell) bool { return history.SameSpell(s, other) })
		if !hasEnded && (present || !s.Began.After(e.To) && !s.Until.Before(e.From)) {
			e.Spells = append(e.Spells, SpellOf(s, e.Source, true))
		}
	}
	slices.SortStableFunc(e.Spells, func(x, y Spell) int { return x.Began.Compare(y.Began) })
}

// NoteMissingHistory warns that only the spells that still last are known, unless the error is nil.
func (e *Explanation) NoteMissingHistory(err error) {
	if err != nil {
		e.Warnings = append(e.Warnings, phrase.Line("Spells that have ended are not available: "+err.Error()))
	}
}

// snapshotAt returns nil if no window near that time is on record.
func snapshotAt(source status.Source, loads *history.Loads, at, now time.Time) *status.Snapshot {
	if source.State == status.Live && source.At.Sub(at) < history.RolledUpWithin {
		return &source.Snapshot
	}
	if rollUp := loads.At(source.Source, at, now); rollUp != nil {
		return &rollUp.Peak
	}
	return nil
}

// String lays the explanation out for a terminal.
func (e Explanation) String() string {
	parts := phrase.Lines(e.Warnings)
	period := fmt.Sprintf("%s from %s to %s", phrase.Name(e.Source), phrase.Date(e.From), phrase.Date(e.To))
	if len(e.Spells) == 0 {
		parts = append(parts, "No spell of harm is on record for "+period+".")
	} else {
		parts = append(parts, phrase.Count(len(e.Spells), "spell")+" of harm on "+period+":")
	}
	for _, s := range e.Spells {
		parts = append(parts, s.String())
	}
	if e.Omitted > 0 {
		parts = append(parts, phrase.Count(e.Omitted, "spell")+" further from that time did not fit.")
	}
	if e.Usual != nil {
		parts = append(parts, e.Usual.String())
	}
	return strings.Join(parts, "\n\n")
}
