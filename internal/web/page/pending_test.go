package page

import (
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func TestPendingListsTheHarmThatHasNotPaged(t *testing.T) {
	s := statustest.Calm("shop", second(9))
	reads(t, live(t, second(10), "", s), "!Pending")
	pending, paged := statustest.Blip(second(5)), statustest.Blip(second(1))
	pending.Name, paged.Outcome = "<img src=x>", decision.Paged
	s.Spells = []decision.Spell{paged, pending}
	document := live(t, second(10), "", s)
	reads(t, document, "Pending", "shop 12:00:05 to 12:00:09, 100% of requests on <img src=x> were slow. No page yet: 8% over 15 s", "Not to blame: caller cron", "!on p2")
	if strings.Contains(document, "<img") {
		t.Error("a partition's name became markup")
	}
	reads(t, live(t, second(200), "", s), "!Pending")
}

func TestNoBaselineIsNotGreen(t *testing.T) {
	const green = `<header id="top" class="calm">`
	known, unknown := statustest.Calm("shop", second(9)), statustest.Calm("shop", second(8))
	unknown.Usual, unknown.NoBaseline = decision.Usual{}, true
	for want, document := range map[string]string{
		"1 source with no baseline yet There is no baseline for shop yet":  live(t, second(10), "", unknown),
		"Too short for a baseline The log is too short for a baseline, so": report(t, unknown),
	} {
		reads(t, document, want, "!Nothing is firing", "!No incident found")
		if strings.Contains(document, green) {
			t.Errorf("%q is green", want)
		}
	}
	ofOldRelease := known
	ofOldRelease.Usual = decision.Usual{}
	for _, document := range []string{live(t, second(10), "", known), live(t, second(10), "", ofOldRelease), report(t, unknown, known)} {
		reads(t, document, "!baseline")
		if !strings.Contains(document, green) {
			t.Error("a calm source with a baseline is not green")
		}
	}
}

func TestACostlyKeyIsShownByItsWork(t *testing.T) {
	s := statustest.Costly("shop", second(1), second(9))
	s.Incidents[0].Evidence.PartitionRate = 13_000 // nearly all of it the others' waiting
	for _, document := range []string{live(t, second(10), "", s), report(t, s, statustest.Calm("shop", second(20)))} {
		reads(t, document, "88% of the work", "!ms/s", "Share of the work 88% Share of the requests 2%", "by estimated work (ms)", "board:7 p3 790", "by time with waiting (ms)", "!13,000")
		if !strings.Contains(document, `class="toned" y="3" width="88.00%"`) {
			t.Error("the bar is not the share of the work")
		}
	}
	s.At, s.Published, s.Expires = second(59), second(59), second(99)
	reads(t, live(t, second(60), "", s), "The key now has 47% of the source's work.")
}
