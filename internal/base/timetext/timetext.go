// Package timetext reads times and lengths of time as people type them, in a flag or an address.
package timetext

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	errNoTime   = errors.New("want a time such as 2026-03-01T02:30:00Z, 2026-03-01 or 02:30, or an age such as 10m, 6h or 7d")
	errNoLength = errors.New("want a length of time such as 90m, 6h or 7d")
)

// No layout has a day and a month as two numbers before the year, since countries differ on their order.
var (
	dateLayouts  = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan", "2 January", "Jan 2", "January 2"}
	clockLayouts = []string{"15:04:05", "15:04", "3:04PM", "3PM"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07"}

	// In an address, the + of a zone has become a space.
	clockAtEnd = regexp.MustCompile(`(?:^|T| )(\d\d?(?::\d\d){1,2}(?:\.\d+)?|\d\d?(?::\d\d)? ?[AP]M) ?(?:UTC|GMT|Z)?([-+ ]\d\d(?::?\d\d)?)?$`)
	unixTime   = regexp.MustCompile(`^(\d{10})(\d{3})?$`)
	aroundAge  = regexp.MustCompile(`(?i)^(?:now ?-|-|last |past )| ago$`)
	lengthPart = regexp.MustCompile(`^(?:(\d*\.?\d+) ?|(?i:an? ))([A-Za-z]+)(?:,? (?:and )?)?`)
)

// units lacks the month, and so M is not taken for a minute.
var units = map[time.Duration][]string{
	time.Millisecond: {"ms"},
	time.Second:      {"s", "sec", "secs", "second", "seconds"},
	time.Minute:      {"m", "min", "mins", "minute", "minutes"},
	time.Hour:        {"h", "hr", "hrs", "hour", "hours"},
	day:              {"d", "day", "days"},
	7 * day:          {"w", "week", "weeks"},
	365 * day:        {"y", "year", "years"},
}

// ParseTime reads a time as people write it: a date, a time of day or both, in UTC unless it has
// an offset; Unix time; or an age such as 10m or "1 hour ago". What lacks its day or year is the latest such time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = singleSpaced(text)
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if digits := unixTime.FindStringSubmatch(text); digits != nil {
		seconds, _ := strconv.ParseInt(digits[1], 10, 64)
		millis, _ := strconv.ParseInt(digits[2], 10, 64)
		return time.UnixMilli(1000*seconds + millis).UTC(), nil
	}
	length := aroundAge.ReplaceAllString(text, "")
	if length != text && unitOf(length) != 0 { // as in "last week"
		return now.Add(-unitOf(length)), nil
	}
	if age, err := ParseDuration(length); err == nil {
		return now.Add(-age), nil
	}
	return parseDateAndClock(singleSpaced(strings.ToUpper(strings.ReplaceAll(text, ",", " "))), now)
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func parseDateAndClock(text string, now time.Time) (time.Time, error) {
	date, clock := text, time.Time{}
	if found := clockAtEnd.FindStringSubmatch(text); found != nil {
		var ok bool
		if clock, ok = parseClock(strings.ReplaceAll(found[1], " ", "") + strings.ReplaceAll(found[2], " ", "+")); !ok {
			return time.Time{}, errNoTime
		}
		date = strings.TrimSuffix(strings.TrimSuffix(text, found[0]), " AT")
	}
	on := func(year int, month time.Month, day int) time.Time {
		return time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), clock.Location())
	}
	latest := func(at time.Time, years, days int) (time.Time, error) {
		if at.After(now.Add(time.Minute)) { // the reader's clock may be a little ahead
			at = at.AddDate(-years, 0, -days)
		}
		return at, nil
	}
	today := on(now.In(clock.Location()).Date())
	switch {
	case date == "TODAY":
		return today, nil
	case date == "YESTERDAY":
		return today.AddDate(0, 0, -1), nil
	case date == "" && text != "":
		return latest(today, 0, 1)
	}
	for _, layout := range dateLayouts {
		switch parsed, err := time.Parse(layout, date); {
		case err != nil:
		case strings.Contains(layout, "2006"):
			return on(parsed.Date()), nil
		default:
			return latest(on(today.Year(), parsed.Month(), parsed.Day()), 1, 0)
		}
	}
	return time.Time{}, errNoTime
}

func parseClock(text string) (time.Time, bool) {
	for _, clock := range clockLayouts {
		for _, zone := range zoneLayouts {
			if parsed, err := time.ParseInLocation(clock+zone, text, time.UTC); err == nil {
				return parsed, true
			}
		}
	}
	return time.Time{}, false
}

// ParseDuration reads a length of time as Prometheus writes it, or in words such as "1 hour 30 min".
func ParseDuration(text string) (time.Duration, error) {
	text = singleSpaced(text)
	if text == "0" {
		return 0, nil
	}
	var total float64
	for first := true; first || text != ""; first = false {
		part := lengthPart.FindStringSubmatch(text)
		if part == nil || unitOf(part[2]) == 0 {
			return 0, errNoLength
		}
		amount := 1.0
		if part[1] != "" {
			amount, _ = strconv.ParseFloat(part[1], 64) // too many digits give infinity
		}
		total, text = total+amount*float64(unitOf(part[2])), text[len(part[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, errNoLength
	}
	return time.Duration(math.Round(total)), nil
}

func unitOf(word string) time.Duration {
	for unit, names := range units {
		for _, name := range names {
			if strings.EqualFold(word, name) && word != "M" {
				return unit
			}
		}
	}
	return 0
}
