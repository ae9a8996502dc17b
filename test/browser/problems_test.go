//go:build integration

package browser

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
)

func TestPagesTakeWhatPeopleTypeAndElseAnswerWithAPage(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s, now := newSite(t, "shop", "edge"), time.Now()
		old := ended(firing("shop", "old", "votes:1", now.Add(-3*time.Hour)).Incidents[0], now.Add(-2*time.Hour))
		s.History.Incidents.Add(old, old.At)
		s.put(firing("shop", "new", "votes:2", now.Add(-time.Minute)))

		if code := b.open(s.URL + "/incidents/?utm_source=slack"); code != http.StatusOK {
			t.Fatalf("got %d", code)
		}
		b.screenshot("incidents")
		since := func(form, text string) {
			b.fill(form+" [name=since]", text)
			b.navigates(func() { b.press(kb.Enter) })
		}
		since("#search", "1 hour")
		b.wantText("h1", "1 incident")
		since("#search", "the other day")
		b.wantText("#problem", "want a time such as")
		b.wantSound()
		b.screenshot("bad-time")
		since("#correct", now.UTC().AddDate(0, 0, -1).Format(time.DateOnly))
		b.wantText("h1", "2 incidents")

		if code := b.open(s.URL + "/keys?source=shpo&key=votes:2"); code != http.StatusNotFound {
			t.Errorf("got %d", code)
		}
		b.wantText("h1", "There is no source named shpo")
		b.screenshot("no-source")
		b.follow("#choices a")
		b.wantText("h1", "Key votes:2")

		b.open(s.URL + "/no/such/page")
		b.wantText("h1", "There is no such page")
		b.wantSound()
		b.search("votes:2")
		b.wantText("h1", "Key votes:2")
	})
}

func TestACancelledPromptGivesAPageThatAsksAgain(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		const token = "the-only-token-0001"
		s := newSite(t, "shop")
		s.put(firing("shop", "i1", "votes:1", time.Now()))
		s.requireToken(token)
		if code := b.open(s.URL + "/incidents/i1"); code != http.StatusUnauthorized {
			t.Fatalf("got %d", code)
		}
		b.wantText("h1", "This page needs a token")
		b.wantNoText("body", "shop", "votes:1")
		b.screenshot("no-token")
		b.answerPrompt(token)
		b.follow("#retry")
		b.awaitText("body", "votes:1")
	})
}
