package history

import (
	"errors"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
)

// A HarmRecorder turns one source's ended spells into records. It is not safe for concurrent use.
type HarmRecorder struct {
	source  string
	waiting []decision.Spell
	hour    time.Time
	counts  map[bool]int // in that hour, by whether they paged
}

// NewHarmRecorder returns a recorder with nothing in it.
func NewHarmRecorder(source string) *HarmRecorder {
	return &HarmRecorder{source: source, counts: map[bool]int{}}
}

// Add takes spells, and returns how many its limits have cost.
func (rec *HarmRecorder) Add(spells []decision.Spell) (dropped int) {
	for _, s := range spells {
		if hour := s.Until.Truncate(time.Hour); hour.After(rec.hour) {
			rec.hour = hour
			clear(rec.counts)
		}
		paged := s.Outcome == decision.Paged
		if rec.counts[paged]++; rec.counts[paged] > maxSpellsAnHour {
			dropped++
			continue
		}
		rec.waiting = append(rec.waiting, clipped(s))
	}
	excess := max(len(rec.waiting)-maxWaitingSpells, 0)
	rec.waiting = slices.Delete(rec.waiting, 0, excess)
	return dropped + excess
}

// Due returns the records to store now, which are all that have not expired.
func (rec *HarmRecorder) Due(now time.Time) (records []Record, err error) {
	for _, s := range rec.waiting {
		record, failure := spellRecordOf(rec.source, s)
		if err = errors.Join(err, failure); failure == nil && now.Sub(s.Until) <= harmKept {
			records = append(records, record)
		}
	}
	rec.waiting = nil
	return records, err
}
