//go:build integration

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

const deskToken = "a-token-for-the-desk"

// atDesk opens the page of incident i1, and types a name.
func atDesk(t *testing.T, b *tab) *site {
	s := newSite(t, "shop")
	s.put(firing("shop", "i1", "votes:1", time.Now().Add(-time.Minute)))
	b.open(s.URL + "/incidents/i1")
	b.fill("#by", "rota")
	return s
}

func (s *site) allSilences() []alert.Silence {
	return s.Decisions.Silences(func(*alert.Silence) bool { return true })
}

func (s *site) silenceShop(id, by string, at time.Time) {
	s.Decisions.Add(oncall.Entry{Silence: &alert.Silence{ID: id, Source: "shop", By: by, Reason: "known", CreatedAt: at, ExpiresAt: at.Add(time.Hour)}})
}

func TestAnAlertsLinkAndOnePromptAreEnoughToAcknowledgeAndSilence(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		s.put(firing("shop", "i1", hostileKey, time.Now().Add(-time.Minute)))
		s.requireToken(deskToken)
		b.answerPrompt(deskToken)
		b.open(s.URL + "/incidents/i1")
		b.click("#jump")
		b.fill("#by", "rota")
		b.fill("[name=note]", "<img src=y>\u202e")
		b.click("#ack")
		b.awaitText(".card", "Acknowledged by rota")
		b.wantText(".card", "<img src=y>")

		b.click("#silence")
		b.awaitText("#silencing output", "give a reason")
		b.choose("[name=scope]", "key")
		b.fill("[name=reason]", "sale")
		b.click("#silence")
		b.awaitText(".card", "Silenced by rota")
		b.wantSound()
		b.screenshot("incident-handled")
		b.click("#silences button")
		b.awaitText("#silences", "Ended")

		if silences := s.allSilences(); len(silences) != 1 || silences[0].Key != hostileKey || !silences[0].Exact || silences[0].ExpiredBy != "rota" || b.prompts() != 1 {
			t.Errorf("after %d prompts, the silences are %+v", b.prompts(), silences)
		}
	})
}

func TestAnotherSitesPageCannotSilence(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "shop"), newTab(t, desktop)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))
	defer elsewhere.Close()
	b.open(elsewhere.URL)
	b.run(`fetch("` + s.URL + `/api/v1/silences", { method: "POST", mode: "no-cors", body: '{"for": "1h", "reason": "forged"}' }).catch(() => {})`)
	if silences := s.allSilences(); len(silences) > 0 {
		t.Errorf("it made %+v", silences)
	}
}

func TestARefreshNeverWidensTheChosenScope(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s, seq := atDesk(t, b), 1
		blame := func(key, want string) {
			t.Helper()
			snapshot := firing("shop", "i1", key, time.Now().Add(-time.Minute))
			seq++
			snapshot.Incidents[0].Seq = seq
			s.put(snapshot)
			b.update()
			if got := b.texts("[name=scope] :checked")[0]; got != want {
				t.Errorf("once %q is blamed, the scope is %q, want %q", key, got, want)
			}
		}
		b.choose("[name=scope]", "source")
		blame("", "all of shop")
		blame("votes:1", "all of shop")
		b.choose("[name=scope]", "key")
		blame("votes:1", "key votes:1")
		blame("votes:2", "this incident alone")
		b.choose("[name=scope]", "incident")
		b.choose("[name=for]", "4h")
		blame("", "this incident alone")
		b.fill("[name=reason]", "sale")
		b.click("#silence")
		b.awaitText("#silencing output", "Silenced this incident alone for 4 hours.")
		if silences := s.allSilences(); len(silences) != 1 || silences[0].Incident != "i1" {
			t.Errorf("the silences are %+v", silences)
		}
	})
}

func TestASecondTapDoesNothing(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := atDesk(t, b)
		b.fill("[name=reason]", "sale")
		b.doubleClick("#silence")
		b.awaitText("#silences", "sale")
		b.click("[name=reason]")
		b.press(kb.Enter + kb.Enter)
		b.awaitText("#silencing output", "Silenced")
		if silences := s.allSilences(); len(silences) != 1 {
			t.Fatalf("the silences are %+v", silences)
		}

		for i, path := range []string{"/incidents/i1", "/"} {
			mine, theirs := fmt.Sprint("mine", i), fmt.Sprint("theirs", i)
			s := newSite(t, "shop")
			s.put(firing("shop", "i1", "votes:1", time.Now().Add(-time.Minute)))
			s.silenceShop(mine, "rota", time.Now().Add(-time.Second))
			s.silenceShop(theirs, "ana", time.Now())
			b.open(s.URL + path)
			at := b.aim("#silence-"+mine+" button", 0.5)
			b.click("#silence-" + mine + " button")
			b.awaitText("#silence-"+mine, "Ended")
			b.strikeAt(at, 1)
			b.update()
			if active := s.Decisions.Silences(func(s *alert.Silence) bool { return oncall.Active(s, time.Now()) }); len(active) != 1 || active[0].ID != theirs {
				t.Errorf("on %s, the silences left are %+v", path, active)
			}
		}
	})
}

func TestEnterDoesWhatItsFieldIsFor(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := atDesk(t, b)
		b.press(kb.Enter)
		b.fill("[name=reason]", "sale"+kb.Enter)
		b.awaitText("#silencing output", "Silenced this incident alone for 1 hour.")
		if acks := s.Decisions.Acknowledgements("i1"); len(acks) > 0 {
			t.Errorf("it is acknowledged: %+v", acks)
		}
		b.fill("[name=note]", "on it"+kb.Enter)
		b.awaitText("#acknowledging output", "Acknowledged.")
		if acks := s.Decisions.Acknowledgements("i1"); len(acks) != 1 || acks[0].Reason != "on it" || len(s.allSilences()) != 1 {
			t.Errorf("it has %+v and %+v", acks, s.allSilences())
		}
	})
}

func TestASecondAcknowledgementStandsBesideTheFirst(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		atDesk(t, b)
		b.fill("[name=note]", "rolling back"+kb.Enter)
		b.awaitText(".card", "Acknowledged by rota")
		b.fill("#by", "ana")
		b.fill("[name=note]", "watching the queue"+kb.Enter)
		b.awaitText(".card", "Acknowledged by ana")
		b.wantText(".handling", "Acknowledged by rota", "rolling back", "watching the queue")
		b.wantText("#updates", "By rota: rolling back", "By ana: watching the queue")
	})
}

func TestAHungRequestLocksNothing(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := atDesk(t, b)
		hung := make(chan struct{}, 2)
		s.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPost {
				return false
			}
			hung <- struct{}{}
			<-t.Context().Done()
			return true
		})
		b.click("#ack")
		b.fill("[name=reason]", "sale"+kb.Enter)
		<-hung
		<-hung
		s.intercept(nil)
		b.wantText("#silencing output", "Sending…")
		b.press(kb.Enter)
		b.awaitText("#silencing output", "Silenced")

		b.awaitText("#acknowledging output", "No answer from keyheat")
		b.click("#ack")
		b.awaitText("#acknowledging output", "Acknowledged.")
		b.wantText("#silencing output", "Silenced")
	})
}

func TestAResolvedIncidentsSilenceIsEndedFromItsPage(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := atDesk(t, b)
		b.fill("[name=reason]", "sale"+kb.Enter)
		b.awaitText("#silences", "sale")
		s.put(calmWith("shop", ended(s.Board.LatestOf("shop").Incidents[0], time.Now())))
		b.open(s.URL + "/incidents/i1")
		b.wantText("h1", "Resolved")
		b.click("#silences button")
		b.awaitText("#silences", "Ended")
		if silences := s.allSilences(); silences[0].ExpiredBy != "rota" {
			t.Errorf("the silences are %+v", silences)
		}
	})
}

func TestLimitsOnNamesAndReasonsCountCharacters(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s, name, reason := atDesk(t, b), strings.Repeat("ж", 100), strings.Repeat("🔥", 500)
		b.paste("#by", name)
		b.paste("[name=reason]", reason+"x")
		b.press(kb.Enter)
		b.awaitText("#silencing output", "over 500 characters")
		b.press(kb.Backspace + kb.Enter)
		b.awaitText("#silences", name)
		b.wantSound()
		if silences := s.allSilences(); len(silences) != 1 || silences[0].Reason != reason {
			t.Errorf("the silences are %+v", silences)
		}
	})
}
