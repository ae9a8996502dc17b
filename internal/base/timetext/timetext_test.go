package timetext

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/keyheat/keyheat/internal/base/phrase"
)

var newYear = time.Date(2027, 1, 1, 6, 30, 0, 0, time.UTC)

func TestTimesAsPeopleWriteThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"2027-01-01T06:30:00Z": {"now", " NOW ", "0", "06:30", "2027-01-01T06:30", "1798785000", "1798785000000"},
		"2027-01-01T05:30:00Z": {"1h", "1 hour", "1 Hour ago", "an hour ago", "60min", "last hour", "-1h", "now-1h", "0.5h 30m", "5:30", "5:30 am", "05:30 UTC"},
		"2027-01-01T05:00:00Z": {"1h30m", "1.5 hours", "1 hour and 30 minutes", "1 h 30 min", "5am", "today at 05:00", "06:00+01:00", "06:00 01:00"},
		"2027-01-01T00:00:00Z": {"today", "2027-01-01", "2027-1-1", "1 Jan"},
		"2026-12-31T00:00:00Z": {"2026-12-31", "2026/12/31", "yesterday", "31 Dec", "dec 31", "31 December 2026", "Dec 31, 2026"},
		"2026-12-31T14:03:00Z": {
			"14:03", "yesterday 14:03", "2026-12-31 14:03", "2026-12-31t14:03:00z", "31 Dec 14:03:00 UTC", "2:03 PM",
			"2026-12-31T16:03:00+02:00", "2026-12-31T16:03:00 02:00", "2026-12-31 09:03:00 -0500", "2026-12-31 16:03 UTC+02",
		},
		"2026-12-25T06:30:00Z": {"7d", "1w", "7 days", "last week", "past 7 days"},
	} {
		for _, text := range texts {
			if got, err := ParseTime(text, newYear); err != nil || got.UTC().Format(time.RFC3339) != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", " ", "7", "h", "soon", "1M", "1 month", "2026-13-01", "2026-02-30", "25:00", "01/02/2026", "14:03 PST", "1h later", "999999y", "1e3h"} {
		if got, err := ParseTime(text, newYear); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestEveryTimeThatKeyheatWritesCanBeTypedBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		age := time.Duration(random.IntN(30*86400)) * time.Second
		at := newYear.Add(-age)
		zone := time.FixedZone("", (random.IntN(49)-24)*1800)
		for _, text := range []string{
			at.In(zone).Format(time.RFC3339), at.Format(time.DateTime), phrase.Date(at), phrase.Clock{Now: newYear}.Format(at), model.Duration(age).String(),
		} {
			if got, err := ParseTime(text, newYear); err != nil || !got.Equal(at) {
				t.Fatalf("%q: got %v, %v; want %v", text, got, err, at)
			}
		}
	}
}
