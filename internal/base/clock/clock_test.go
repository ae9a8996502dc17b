package clock

import (
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/internal/testkit/property"
)

func TestSpellingsOfTime(t *testing.T) {
	want := time.Date(2026, 3, 1, 14, 2, 7, 0, time.UTC).UnixNano()
	c := Clock{Zone: time.UTC}
	for _, text := range []string{
		"2026-03-01t14:02:07z", "2026-03-01 14:02:07", "2026-03-01 14:02:07,000", "2026-03-01 14:02:07 UTC", "2026-03-01 16:02:07+02",
		"2026-03-01T19:32:07+0530", "2026-03-01 15:02:07 +0100 CET", "2026-03-01T15:02:07+01:00[Europe/Paris]", "2026-03-01 02:02:07 PM",
		"[01/Mar/2026:14:02:07 +0000]", "1/Mar/2026:14:02:07 +0000", "Sun, 01 Mar 2026 14:02:07 GMT", "2026/03/01 14:02:07",
		"20260301T140207Z", "20260301140207", "1772373727", "1772373727000", "1772373727000000", "1772373727000000000", "1.772373727e9",
	} {
		if got, ok := c.Parse([]byte(text), 0); !ok || got != want {
			t.Errorf("%s: got %v, %v", text, time.Unix(0, got).UTC(), ok)
		}
	}
	for _, text := range []string{
		"03/01/2026 14:02:07", "2026-03-01 14:02:07 CST", "2026-03-01", "2026-02-30T14:02:07Z", "2026-03-01T14:02:61Z", "14:02:07",
		"0001-01-01T00:00:00Z", "9999-01-01T00:00:00Z", "99999999999999999999", "1.77237E+09", "Inf", "-1",
	} {
		if got, ok := c.Parse([]byte(text), 0); ok {
			t.Errorf("%s was read as %v", text, time.Unix(0, got).UTC())
		}
	}
}

func TestClockAgreesWithPackageTime(t *testing.T) {
	c := Clock{Zone: time.UTC}
	property.Check(t, func(t *rapid.T) {
		at := time.Unix(0, rapid.Int64Range(0, LatestSecond*1e9-1).Draw(t, "at"))
		at = at.In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "zone")))
		layout := rapid.SampledFrom([]string{time.RFC3339Nano, "02/Jan/2006:15:04:05.000000000 -0700"}).Draw(t, "layout")
		if got, ok := c.Parse([]byte(at.Format(layout)), 0); !ok || got != at.UnixNano() {
			t.Fatalf("%s: got %v, %v", at.Format(layout), time.Unix(0, got), ok)
		}
	})
}

func TestLocalTimesThroughTheHourThatComesTwice(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	change := time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC)
	for _, layout := range []string{"2006-01-02 15:04:05", "02/Jan/2006:15:04:05.000", "2006/01/02 15:04:05", "02|01|2006 15:04:05"} {
		for _, step := range []time.Duration{7 * time.Second, 15 * time.Minute} {
			c := Clock{Zone: berlin, Layout: "02|01|2006 15:04:05"}
			for i, at := 0, change.Add(-2*time.Hour); at.Before(change.Add(2 * time.Hour)); i, at = i+1, at.Add(step) {
				logged := at
				if i%50 == 49 { // a slow request, logged by when it began
					logged = at.Add(-10 * time.Minute)
				}
				if got, _ := c.Parse([]byte(logged.In(berlin).Format(layout)), 0); got != logged.UnixNano() {
					t.Fatalf("%s, every %v: %v was read as %v", layout, step, logged, time.Unix(0, got).UTC())
				}
			}
		}
	}
	for _, at := range []time.Time{change.Add(-30 * time.Minute), change.Add(30 * time.Minute)} {
		c := Clock{Zone: berlin}
		c.Expect(at.Add(5 * time.Minute).UnixNano())
		if got, _ := c.Parse([]byte(at.In(berlin).Format(time.DateTime)), 0); got != at.UnixNano() {
			t.Errorf("a first line, shipped 5 minutes after %v, was read as %v", at, time.Unix(0, got).UTC())
		}
	}
}
