//go:build integration

package browser

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

// An outage is two minutes in which a costly key made half of shop's requests fail.
type outage struct {
	id    string
	began time.Time
}

func (o outage) end() time.Time { return o.began.Add(2 * time.Minute) }

func (o outage) window(at time.Time) status.Snapshot {
	if !at.After(o.began) {
		return statustest.Calm("shop", at)
	}
	s := statustest.Hot("shop", o.began, at, "votes:"+o.id, 3000)
	s.Incidents[0].ID = o.id
	if at.After(o.end()) {
		calm := statustest.Calm("shop", at)
		calm.Incidents = []alert.Incident{ended(s.Incidents[0], o.end())}
		return calm
	}
	s.Total[measure.Throttles], s.Total[measure.Errors] = 0, s.Total[measure.Requests]/2
	s.Partitions[3].LatencyP99MS, s.Partitions[3].LatencyMS = new(850.0), new(310.0)
	return s
}

// stageOutage records one with some calm on each side. The board has only the present, as after a restart.
func stageOutage(s *site, id string, ago, margin time.Duration) outage {
	o := outage{id, time.Now().Add(-ago).Truncate(time.Minute)}
	s.record(o.began.Add(-margin), o.end().Add(margin), 10*time.Second, o.window)
	s.put(calmWith("shop"))
	return o
}

// clickPeakOf clicks on a chart where its path is highest, as a reader would.
func (b *tab) clickPeakOf(chart string) {
	b.t.Helper()
	across := eval[float64](b, `((path) => {
		const points = Array.from({ length: 2000 }, (_, i) => path.getPointAtLength((i * path.getTotalLength()) / 2000));
		const top = points.filter((point) => point.y < 1);
		return (top[0].x + top.at(-1).x) / 2000;
	})(`+element(chart+" .area")+`)`)
	b.navigates(func() { b.clickAt(chart+" > svg", across) })
}

func TestAClickOnTheTimelineLeadsToThatTime(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop", "edge")
		s.put(calmWith("edge"))
		o := stageOutage(s, "o1", 9*time.Minute, 6*time.Minute)
		b.open(s.URL)
		b.wantText("h1", "Nothing is firing")
		b.wantText(".timeline", "Latency p99 peak 850 ms", "Failures peak 50%", "Requests peak 6,520/s")
		b.wantText("#changes", "polls v7")
		b.wantNoText("#keys-0", "votes:o1")
		b.screenshot("overview-calm")
		const hasCracks = `[...document.querySelectorAll("#stops rect")].map((stop) => stop.getBBox())
			.map((box, i, all) => (i === 0 ? -1 : box.x - all[i - 1].x - all[i - 1].width)).some((gap) => gap >= 0 && gap < 1)`
		if eval[bool](b, hasCracks) {
			t.Error("a click between two points of the timeline leads nowhere")
		}

		b.clickPeakOf(".failures")
		at, err := time.Parse(time.RFC3339, b.url().Query().Get("at"))
		if err != nil || at.Before(o.began) || at.After(o.end()) {
			t.Fatalf("the click has led to %s", b.url())
		}
		b.wantText("h1", "1 incident at", at.Format(time.TimeOnly))
		b.wantText("#past", "min ago")
		b.wantText("#incident-o1", "Hot key votes:o1", o.end().UTC().Format(time.TimeOnly))
		b.wantText("#by-requests li.page", "votes:o1", "3,000")
		b.wantText("#partitions-0", "p3 strained", "850")
		if cursor, bar := b.box(".cursor"), b.box("#bar-o1"); cursor.Right < bar.Left || cursor.Left > bar.Right {
			t.Errorf("the cursor is at %+v, and the incident at %+v", cursor, bar)
		}
		b.wantSound()
		b.screenshot("overview-past")
		b.click("#incident-o1 .badge")
		b.wantText("#incident-o1", "At the time Roll back")

		s.put(firing("edge", "e1", "/login", time.Now()))
		b.update()
		b.wantText("#past", "1 incident firing")
		b.wantNoText("#incidents", "/login")
		b.follow("#past a")
		b.wantText("#incidents", "/login")
	})
}

func TestTheControlReachesAnyTimeInTheHistory(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		old := stageOutage(s, "old", 72*time.Hour, 20*time.Minute)
		night := stageOutage(s, "night", 7*time.Hour, 20*time.Minute)
		s.recordSpells("shop", statustest.Blip(night.began.Add(-10*time.Minute)))
		b.open(s.URL)
		goTo := func(text string) {
			t.Helper()
			b.fill("#at", text)
			b.navigates(func() { b.press(kb.Enter) })
		}

		goTo(night.began.Add(30 * time.Second).UTC().Format(time.DateTime))
		b.wantText("main", "1 incident at", "votes:night p3 3,000", "peak of every 60 s")
		b.wantNoText("#zooms", "16 min")
		b.follow("#earlier")
		b.wantNoText("#keys-0", "votes:night")
		b.follow("#later")
		b.wantText("#keys-0", "votes:night")
		if !b.onScreen("#when") {
			t.Error("the control has gone out of sight")
		}

		goTo(night.began.Add(2*time.Second - 10*time.Minute).UTC().Format(time.RFC3339))
		b.wantText("main", "Nothing was firing at", "100% of requests on p2 were slow")

		goTo("3h")
		b.wantText("main", "Nothing is on record", "No load is on record for shop")
		b.wantNoText("main", "Top keys")
		b.wantText("#timeline-0", "Failures peak 50%") // it has widened to the nearest time that is on record
		b.wantSound()
		b.screenshot("overview-no-record")

		b.follow("#zooms a:last-child")
		b.wantText("#timeline-0", "peak of every 6 h")
		b.screenshot("overview-week")
		goTo(old.began.Add(time.Minute).UTC().Format(time.RFC3339))
		b.follow("#zooms a:first-child")
		b.wantText("main", "1 incident at", "votes:old p3 3,000", "peak of every 15 min")

		for query, want := range map[string]int{"at=20d": http.StatusNotFound, "at=soon": http.StatusBadRequest, "at=2999-01-01T00:00:00Z": http.StatusBadRequest} {
			if got := b.open(s.URL + "/?" + query); got != want || b.count("h1") != 1 || b.count("#keys-0") > 0 {
				t.Errorf("%s gets %d, want a page with %d and no figures", query, got, want)
			}
		}
	})
}

func TestAnAgeIsThePastAndDoesNotMoveWithTheClock(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		o := stageOutage(s, "o1", 5*time.Minute, time.Minute)
		b.open(fmt.Sprintf("%s/?at=%ds", s.URL, int(time.Since(o.began).Seconds())-60))
		b.wantText("#keys-0", "votes:o1")
		heading, stamp := b.text("h1"), b.text(".brand")
		for b.text(".brand") == stamp {
			b.update()
		}
		b.wantText("h1", heading)
	})
}
