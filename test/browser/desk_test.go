//go:build integration

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
)

func TestAnIncidentIsAcknowledgedAndSilencedFromItsPageAlone(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		s.put(firing("shop", "i1", hostileKey, time.Now().Add(-time.Minute)))

		elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))
		defer elsewhere.Close()
		b.open(elsewhere.URL)
		b.run(`fetch("` + s.URL + `/api/v1/silences", { method: "POST", mode: "no-cors", body: '{"for": "1h", "reason": "forged"}' }).catch(() => {})`)

		b.open(s.URL + "/incidents")
		b.wantSound()
		b.follow("#found a")
		b.fill("[name=by]", "rota")
		b.click("#silence")
		b.awaitText("#handle output", "give a reason")

		b.fill("[name=reason]", "<img src=y>\u202e")
		b.click("#ack")
		b.awaitText(".card", "Acknowledged by rota")
		b.wantText(".card", "<img src=y>")
		b.click("#silence")
		b.awaitText(".card", "Silenced by rota")
		b.wantSound()
		b.click("#silences button")
		b.awaitGone("#silences")

		silences := s.Decisions.Silences(func(*alert.Silence) bool { return true })
		if len(silences) != 1 || silences[0].Key != hostileKey || !silences[0].Exact || silences[0].ExpiredBy != "rota" {
			t.Errorf("the silences are %+v", silences)
		}
	})
}
