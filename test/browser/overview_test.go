//go:build integration

package browser

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

// wantStill fails if an action moves an element on the screen.
func (b *tab) wantStill(selector string, action func()) {
	b.t.Helper()
	before := b.box(selector).Top
	action()
	if after := b.box(selector).Top; math.Abs(after-before) > 1.5 {
		b.t.Errorf("%s has moved from %.0f to %.0f", selector, before, after)
	}
}

func TestRefreshKeepsTheReadersPlace(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s, began := newSite(t, "shop"), time.Now().Add(-time.Minute)
		s.put(firing("shop", "i1", "votes:1", began))
		b.open(s.URL)
		b.click("#evidence-i1 summary")
		b.click("#by-requests summary")
		scrolled := eval[float64](b, "(("+element(".scroll")+").scrollLeft = 40, "+element(".scroll")+".scrollLeft)")
		b.scrollTo("#by-writes")

		worse := statustest.Hot("shop", began.Add(-time.Second), time.Now(), statustest.AwkwardKeys()[1]+statustest.AwkwardKeys()[8], 7000)
		worse.Incidents = append(worse.Incidents, s.Board.LatestOf("shop").Incidents...)
		b.wantStill("#by-writes", func() {
			s.put(worse)
			b.awaitText("#by-writes", "7,000") // by the page's own timer
		})
		if !strings.HasPrefix(b.title(), "2 incidents") {
			t.Errorf("the title is %q", b.title())
		}
		if b.count("#evidence-i1[open], #by-requests details[open]") != 2 || b.count(".card .more[open]") != 1 {
			t.Error("want what the reader opened to be open, and not the new incident's evidence")
		}
		if now := eval[float64](b, element(".scroll")+".scrollLeft"); now != scrolled {
			t.Errorf("the table has scrolled from %v to %v", scrolled, now)
		}
		b.wantText(".card h2", "<script>")
		b.wantSound()

		s.intercept(func(http.ResponseWriter, *http.Request) bool { return true })
		b.update()
		if !b.onScreen("#offline") {
			t.Error("the page does not say that it is out of touch")
		}
	})
}

func longKeys(order ...int) status.Snapshot {
	s := firing("shop", "i1", hostileKey, time.Now().Add(-time.Minute))
	s.Keys[measure.Requests] = nil
	for rank, n := range order {
		rate := float64(100 - rank)
		s.Keys[measure.Requests] = append(s.Keys[measure.Requests], status.Key{Key: fmt.Sprint("/", strings.Repeat("path/", 100), n), Low: rate, High: rate})
	}
	return s
}

// copiedBy clicks a button, and returns what the page hands to the clipboard.
func (b *tab) copiedBy(selector string) string {
	b.t.Helper()
	b.run(`addEventListener("copy", (event) => (seen.copied = event.clipboardData.getData("text/plain")), { once: true })`)
	b.click(selector)
	return eval[string](b, "seen.copied")
}

func TestKeysCanBeToldApartSelectedAndCopied(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		s.put(longKeys(1, 2, 3))
		b.open(s.URL)
		wantOrder := func(want string) {
			t.Helper()
			if got := eval[string](b, elements("#by-requests code")+`.map((code) => code.textContent.at(-1)).join("")`); got != want {
				t.Errorf("the keys end in %s, want %s", got, want)
			}
		}
		wantOrder("123")
		b.wantSound()

		b.run("seen.row = " + element("#by-requests li") + "; getSelection().selectAllChildren(" + element("#by-requests code") + ")")
		s.put(longKeys(3, 1, 2))
		b.update()
		wantOrder("123")
		if !strings.HasSuffix(eval[string](b, "String(getSelection())"), "/1") || b.count("#by-requests.held") != 1 {
			t.Error("want the same key selected, in a list that says it is held")
		}
		b.run("getSelection().removeAllRanges()")
		b.update()
		wantOrder("312")
		if b.count(".held") > 0 || !eval[bool](b, "seen.row === "+element("#by-requests li:nth-child(2)")) {
			t.Error("want the list to move on, and a row to move with its key")
		}

		if got := b.copiedBy("#by-requests .copy"); got != "/"+strings.Repeat("path/", 100)+"3" {
			t.Errorf("the button copies %q", got)
		}
		if got := b.copiedBy(".card h2 .copy"); got != hostileKey || b.count(".card[open]") != 1 {
			t.Errorf("the headline's button copies %q, and must leave the card open", got)
		}
	})
}

func TestACardCoolsAndResolvesUnderItsReader(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s, began := newSite(t, "shop"), time.Now().Add(-time.Minute)
		s.changePolicy(func(p *policy.Policy) {
			p.Notify = policy.Notify{GrafanaURL: "https://grafana.example", RunbookURL: "https://wiki.example/keyheat"}
		})
		s.put(firing("shop", "i1", hostileKey, began))
		b.open(s.URL)
		for _, part := range []string{`a[href*="incidents/i1"]`, `a[href^="https://grafana.example/d/"]`, `a[href="https://wiki.example/keyheat#hot_key"]`, ".now"} {
			if b.count(".card "+part) == 0 {
				t.Errorf("the card has no %s", part)
			}
		}

		b.wantStill(".card", func() {
			cool := firing("shop", "i1", hostileKey, began)
			cool.Keys[measure.Writes][0].Low = 12
			cool.Cooling = []status.Cooling{{ID: "i1", Since: cool.At, SecondsLeft: 20}}
			s.put(cool)
			b.update()
			b.wantText(".card", "now has 12 writes", "resolves after 20 s")
			s.put(calmWith("shop", ended(cool.Incidents[0], time.Now())))
			b.update()
		})
		if b.count(".card") != 1 || b.count(".card.resolved[open]") != 1 || b.count(".card .now") > 0 {
			t.Error("want one card that is resolved, is still open, and asks for nothing now")
		}
		b.open(s.URL)
		b.wantText("#resolved-0", "Hot key")
	})
}

func TestThePageSaysWhatItDoesNotKnow(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s, began := newSite(t, "shop"), time.Now().Add(-time.Minute)
		hot := firing("shop", "i1", hostileKey, began)
		hot.Changes = nil
		for i := range 12 {
			hot.Changes = append(hot.Changes, correlate.Change{ID: fmt.Sprint(i), Kind: "deploy", Title: "v", At: hot.At.Add(-time.Duration(3*i) * time.Second)})
		}
		s.put(hot)
		if b.open(s.URL+"/?source=shpo") != http.StatusNotFound || b.count("header.calm, .source") > 0 {
			t.Error("an unknown source is taken for another")
		}
		b.wantText("main", "shpo")

		b.open(s.URL)
		if strings.Contains(eval[string](b, "document.body.textContent"), "Strained partitions") {
			t.Error("a count of strained partitions belies the incident")
		}
		labels := eval[[]box](b, elements(".markers circle")+".map((label) => label.getBoundingClientRect().toJSON())")
		for i := 1; i < max(len(labels), 4); i++ {
			if i == len(labels) || labels[i].Right > labels[i-1].Left {
				t.Fatalf("want several changes labelled, with no overlap: %+v", labels)
			}
		}

		silent := firing("shop", "i1", hostileKey, began)
		silent.At = silent.At.Add(-time.Hour)
		s.put(silent)
		b.update()
		b.wantText(".about h2", "SILENT")
		if !strings.Contains(eval[string](b, "getComputedStyle("+element("#keys-0")+").filter"), "grayscale") {
			t.Error("a silent source's figures are not grey")
		}

		s.requireToken("a-token-that-the-page-lacks")
		b.update()
		if !b.onScreen("#locked") || b.onScreen("#offline") || b.prompts() > 0 {
			t.Error("want the page to ask for the new token, with no prompt and no word of an outage")
		}
		b.answerPrompt("a-token-that-the-page-lacks")
		b.follow("#locked a")
		b.update()
		if b.onScreen("#locked") || b.prompts() != 1 {
			t.Errorf("the page is locked after %d prompts", b.prompts())
		}
	})
}
