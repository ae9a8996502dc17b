package history

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/stored"
)

const (
	// spellVersion need not rise for a new field, rule or signal.
	spellVersion = 1
	spellKeyMark = "#spell#"

	// The size of a stored spell.
	maxSuspects, maxChecks, maxNameRunes = 8, 16, 200
	// Of one source, for each hour of its log. Those that paged have as many again.
	maxSpellsAnHour = 240
	// Spells that wait for the history topic. Past this, the oldest are dropped.
	maxWaitingSpells = 500
)

// A spellRecord shares the roll-ups' topic, so it has their frame. It has no step, and a release that knows
// no spells passes over it as a roll-up of an unknown tier, where it would count another frame as corrupt.
type spellRecord struct {
	Version int             `json:"spell_version"`
	Source  string          `json:"source"`
	Spell   *decision.Spell `json:"spell"`
}

// placeOf tells apart the spells of a source that began together.
func placeOf(s *decision.Spell) uint64 {
	return xxh3.HashString(s.Scope + "\x00" + s.Name + "\x00" + s.Signal)
}

func spellRecordOf(source string, s decision.Spell) (Record, error) {
	value, err := stored.Pack(rollUpFormat, &spellRecord{spellVersion, source, &s})
	return Record{fmt.Sprintf("%s%s%d#%x", source, spellKeyMark, s.Began.UnixMilli(), placeOf(&s)), value}, err
}

// clipped bounds a spell's size. It spells out stray bytes too, which JSON would lose.
func clipped(s decision.Spell) decision.Spell {
	clip := func(name string) string { return phrase.Printable(name, maxNameRunes) }
	s.Name, s.Checks = clip(s.Name), s.Checks[:min(len(s.Checks), maxChecks)]
	if s.Alone != nil {
		s.Alone = &decision.Name{Field: s.Alone.Field, Name: clip(s.Alone.Name)}
	}
	s.Suspects = slices.Clone(s.Suspects[:min(len(s.Suspects), maxSuspects)])
	for i := range s.Suspects {
		suspect := &s.Suspects[i]
		suspect.Name.Name = clip(suspect.Name.Name)
		suspect.Checks = suspect.Checks[max(len(suspect.Checks)-maxChecks, 0):] // the last one cleared it
	}
	return s
}

// decodeSpell's error wraps stored.ErrCorrupt or stored.ErrNewer.
func decodeSpell(value []byte) (r spellRecord, err error) {
	if err := checkVersion(value, "spell", spellVersion); err != nil {
		return r, err
	}
	if stored.Unpack(rollUpFormat, value, &r) != nil || r.Spell == nil {
		return r, fmt.Errorf("spell: %w", stored.ErrCorrupt)
	}
	return r, nil
}

// SameSpell reports whether a spell that lasted is one that has since been stored.
func SameSpell(lasting, ended decision.Spell) bool {
	return lasting.Began.Equal(ended.Began) && placeOf(new(clipped(lasting))) == placeOf(&ended)
}
