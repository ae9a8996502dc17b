package wording

import (
	"cmp"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

const withoutBaseline = "slow requests cannot be told, and no key or group can be compared with its past"

// TooShort is the clause for a log that ended before it had a baseline.
const TooShort = "the log is too short for a baseline, so " + withoutBaseline

// Usual words what the baselines hold, as printable lines: the whole source, and then its busiest classes.
func Usual(u decision.Usual) []string {
	if !u.Known {
		return []string{"There is no baseline yet, so " + withoutBaseline + "."}
	}
	learnt := phrase.Duration(time.Duration(u.LearntSeconds * float64(time.Second)))
	text := "Usual, from " + learnt + " of traffic: " + phrase.Requests(u.Rate) + ", of which " + asShare.of(u.HurtShare) + " are hurt."
	if u.Paused {
		text += " Nothing is learnt while a page is open."
	}
	lines := []string{text}
	for _, c := range u.Classes {
		lines = append(lines, classLine(c))
	}
	return lines
}

func classLine(c decision.Class) string {
	text := phrase.Name(cmp.Or(c.Family, "other keys"))
	if c.Op != "" {
		text = phrase.Name(c.Op) + " " + text
	}
	if c.Origin {
		text += ", from the origin"
	}
	text += ": " + phrase.Percent(c.Share) + " of requests"
	if c.MedianMS > 0 {
		text += ", typically " + phrase.Millis(c.MedianMS)
	}
	if c.SlowMS > 0 {
		text += ", and slow past " + phrase.Millis(c.SlowMS)
	}
	return text + "."
}
