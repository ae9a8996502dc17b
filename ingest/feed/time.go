package feed

import (
	"strconv"
	"strings"
	"time"
)

// Unix times are told apart by size, which is unambiguous within these years.
const firstYear, lastYear = 1970, 2200

func parseTime(text string) (at time.Time, ok bool) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		at, ok = parseUnix(text, number)
	} else {
		at, ok = parseDate(strings.Replace(strings.ToUpper(text), " ", "T", 1))
	}
	return at, ok && firstYear <= at.Year() && at.Year() <= lastYear
}

func parseDate(text string) (time.Time, bool) {
	for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z0700", " Z07:00", " UTC", ""} {
		if at, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func parseUnix(text string, number float64) (time.Time, bool) {
	if strings.ContainsAny(text, "eE") {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	unit := "ns"
	switch {
	case number < 1e11:
		unit = "s"
	case number < 1e14:
		unit = "ms"
	case number < 1e17:
		unit = "us"
	}
	sinceEpoch, err := time.ParseDuration(text + unit) // exact, where a float64 would round
	return time.Unix(0, int64(sinceEpoch)).UTC(), err == nil
}
