package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/stored"
)

// A Record is a roll-up, a spell of harm or a story, as it is stored.
type Record struct {
	// Key is that of the roll-ups that it replaces: earlier ones of its step, and one that has expired.
	Key   string
	Value []byte
}

// IsOf reports whether the record is about a source.
func (r Record) IsOf(source string) bool { return strings.HasPrefix(r.Key, source+"#") }

// Put takes any record of the history topic. Its error wraps stored.ErrCorrupt or stored.ErrNewer.
func (h History) Put(record Record, now time.Time) error {
	switch {
	case strings.Contains(record.Key, spellKeyMark):
		return h.Harm.put(record.Value, now)
	case strings.Contains(record.Key, storyKeyMark):
		return h.Stories.put(record.Value, now)
	}
	return h.Loads.Put(record.Value, now)
}

// checkVersion reads the version of a spell or a story alone, since a later one's other fields may stop the decoder.
func checkVersion(value []byte, kind string, latest int) error {
	var header struct { // a record has one of the two
		Spell int `json:"spell_version"`
		Story int `json:"story_version"`
	}
	if err := stored.Unpack(rollUpFormat, value, &header); err != nil {
		return err
	}
	if version := max(header.Spell, header.Story); version > latest {
		return fmt.Errorf("%s is in version %d and this release reads up to %d: %w", kind, version, latest, stored.ErrNewer)
	}
	return nil
}
