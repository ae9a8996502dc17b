package phrase

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Duration words a length of time in the one or two units that suit it.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(d, 0).Round(time.Second)
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute), " 0 min")
	}
	return fmt.Sprintf("%d days", d/day)
}

// Millis words a latency or a cost, such as "0.05 ms", "41 ms", "1.5 s" or "3.2 min".
func Millis(ms float64) string {
	amount, unit := scaled(ms)
	return amount + unit
}

// MillisBeside words a latency that follows another, and leaves out a unit that they share.
func MillisBeside(ms, other float64) string {
	amount, unit := scaled(ms)
	if _, otherUnit := scaled(other); otherUnit == unit {
		return amount
	}
	return amount + unit
}

func scaled(ms float64) (amount, unit string) {
	const second, minute = 1000, 60_000
	switch {
	case math.Round(ms) < second:
		return Number(ms), " ms"
	case ms < 2*minute:
		return Number(ms / second), " s"
	}
	return Number(ms / minute), " min"
}

// Moment words a time of day for a reader who may be in any zone.
func Moment(t time.Time) string { return t.UTC().Format("15:04:05 MST") }

// Date is Moment for what may be read on another day.
func Date(t time.Time) string { return t.UTC().Format("2 Jan 15:04:05 MST") }

// Minute is Date for a reader who has been told that times are in UTC, and needs no seconds.
func Minute(t time.Time) string { return t.UTC().Format("2 Jan 15:04") }

// A Clock writes times in UTC, with their date unless it is that of Now.
type Clock struct{ Now time.Time }

// Format words a time.
func (c Clock) Format(t time.Time) string {
	if SameDay(t, c.Now) {
		return t.UTC().Format(time.TimeOnly)
	}
	return t.UTC().Format("2 Jan 15:04:05")
}

// Since words how long before Now a time is.
func (c Clock) Since(t time.Time) string { return Duration(c.Now.Sub(t)) }

// SameDay reports whether two times have one date in UTC.
func SameDay(x, y time.Time) bool {
	return x.UTC().Format(time.DateOnly) == y.UTC().Format(time.DateOnly)
}
