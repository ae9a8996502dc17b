//go:build integration

package browser

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/weektest"
)

func TestTheReviewOfAWeekLeadsToItsKeysAndIncidents(t *testing.T) {
	s := newSite(t, weektest.Source, "edge")
	week := weektest.Run(t, s.History, time.Now(), 5*time.Minute, 1)
	s.changePolicy(func(p *policy.Policy) {
		p.Sources[0], p.RedactSecret = week.Policy.Sources[0], week.Policy.RedactSecret
	})
	s.put(week.Latest)
	_, err := s.Actions().Silence(t.Context(), alert.Silence{Source: weektest.Source, Key: "vote:*", By: "maria", Reason: "Nightly count"}, time.Hour, time.Now())
	testkit.Must(t, err)

	atBothWidths(t, func(_ *testing.T, b *tab) {
		b.open(s.URL + "/?source=shop")
		b.follow(`#ways a[href*="review"]`)
		b.wantText("h1", "Review of shop, over 7 days")
		b.wantText("#growing", "feed:global has grown", "newco is new")
		b.wantText("#recurring", "votes:77", "near 02:00 UTC")
		b.wantText("#headroom", "p3", "none left", "% left")
		b.wantText("#unpaged", "3 times", "on p2 failed")
		b.wantText("#rules", "config:flags) expired", "legacy:*) matched no key", "cannot tell a rule that never matches")
		b.wantText("#old-silences", "vote:*", "has covered no incident")
		b.wantNoText("body", weektest.HiddenKey)
		b.wantSound()
		b.screenshot("review")

		b.follow(`#growing a[href*="feed"]`)
		b.wantText("#chart-1", "The last 7 days")
		b.wantText("#rule", "feeds")
		b.screenshot("growing-key")
		b.back()
		b.follow("#recurring .leads a")
		b.wantText("#incident", "votes:77")
		b.back()

		b.fill("#period [name=since]", "3 days")
		b.navigates(func() { b.press(kb.Enter) })
		b.wantText("h1", "over 3 days")
		b.follow(`#reviewed a[href*="edge"]`)
		b.wantText("h1", "Review of edge, over 3 days")
		b.wantText("#record", "No load is on record")
		b.wantSound()
		b.screenshot("empty-review")
	})
}
