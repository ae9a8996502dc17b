//go:build integration

package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
)

// leaveOpen opens the overview on some incidents of shop, which then resolve.
func leaveOpen(t *testing.T, b *tab, incidents int) *site {
	t.Helper()
	s := newSite(t, "shop", "edge")
	s.put(calmWith("edge"))
	var open, over []alert.Incident
	for i := range incidents {
		in := firing("shop", fmt.Sprint("s", i), fmt.Sprint("votes:", i), time.Now().Add(time.Duration(i-30)*2*time.Minute)).Incidents[0]
		open, over = append(open, in), append(over, ended(in, time.Now()))
	}
	s.put(calmWith("shop", open...))
	b.open(s.URL)
	s.put(calmWith("shop", over...))
	b.update()
	return s
}

func fireOnEdge(s *site, b *tab) {
	s.put(firing("edge", "e1", "/login", time.Now()))
	b.update()
}

func TestWhatFiresComesFirstAndTheChartsFollowIt(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := leaveOpen(t, b, 8)
		b.wantText("#incidents > .card.resolved[open]", "votes:0")
		b.wantText(".about h2", "shop")

		fireOnEdge(s, b)
		b.wantText("#incidents > :first-child", "/login")
		if !b.onScreen("h1") || !b.onScreen("#incident-e1 h2") || b.onScreen("#above") {
			t.Error("want the heading and the new card on the first screen")
		}
		b.wantText(".about h2", "edge")
		b.wantText("#keys-0", "/login")
		b.update()
		if cards := b.count("#incidents > .card"); cards > 3 {
			t.Errorf("%d cards stand above the charts, though most are out of sight", cards)
		}
		b.wantSound()
		b.screenshot("overview-left-open")

		s.put(calmWith("edge", ended(s.Board.LatestOf("edge").Incidents[0], time.Now())))
		b.update()
		b.wantText(".about h2", "edge")
		b.open(s.URL + "/?source=shop")
		s.put(firing("edge", "e2", "/logout", time.Now()))
		b.update()
		b.wantText(".about h2", "shop")
	})
}

func TestANewIncidentDoesNotMoveACardThatIsBeingRead(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := leaveOpen(t, b, 1)
		if b.touch {
			b.click("#evidence-s0 summary")
		} else {
			b.hover("#incident-s0 .vitals")
		}
		b.wantStill("#evidence-s0", func() {
			fireOnEdge(s, b)
			s.put(calmWith("shop")) // a status lists only the latest few that have resolved
			b.update()
		})
		b.wantText("#incidents > :first-child", "/login")
		b.wantText("#above", "/login")
		b.click("#above")
		b.await(element("#above") + ".hidden")
		if !b.onScreen("#incident-e1 h2") {
			t.Error("the button has not led to the new card")
		}
	})
}

func TestFocusAndASelectionSurviveAChangeOfOrder(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		both := firing("shop", "a", "votes:a", time.Now().Add(-time.Hour))
		both.Incidents = append(both.Incidents, firing("shop", "b", "votes:b", time.Now().Add(-time.Minute)).Incidents...)
		s.put(both)
		b.open(s.URL)
		b.tabTo("#incident-a .links a")
		b.run("getSelection().selectAllChildren(" + element("#incident-a .vitals") + "); seen.focused = document.activeElement")
		selected := eval[string](b, "String(getSelection())")

		b.wantStill("#incident-a .vitals", func() {
			s.put(calmWith("shop", both.Incidents[1], ended(both.Incidents[0], time.Now())))
			b.update()
		})
		b.wantText("#incidents > :first-child", "votes:b")
		if got := eval[string](b, "String(getSelection())"); got != selected || got == "" || b.count("#incident-a.resolved") != 1 {
			t.Errorf("the selection was %q, and is %q, in a card that must have resolved", selected, got)
		}
		if !eval[bool](b, "document.activeElement === seen.focused") {
			t.Fatal("the focus has moved")
		}
		b.navigates(func() { b.press(kb.Enter) })
		if b.url().Path != "/incidents/a" {
			t.Errorf("Enter has led to %s", b.url())
		}
	})
}

// tabTo presses Tab until an element has the focus.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 100 {
		if b.press(kb.Tab); eval[bool](b, "document.activeElement === "+element(selector)) {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func TestTheChartsWaitForSomeoneWhoIsUsingThem(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop", "edge")
		s.put(calmWith("shop"))
		s.put(calmWith("edge"))
		b.open(s.URL)
		b.fill("#at", "03:1")
		b.update()
		b.tabTo("#by-requests li a")

		b.wantStill("#by-requests", func() {
			others := calmWith("shop")
			others.Keys[measure.Requests] = others.Keys[measure.Requests][1:]
			s.put(others)
			fireOnEdge(s, b)
		})
		b.wantText(".about h2", "shop")
		b.wantText(":focus", "item:7")
		if typed := eval[string](b, element("#at")+".value"); typed != "03:1" {
			t.Errorf("the field holds %q", typed)
		}
	})
}
