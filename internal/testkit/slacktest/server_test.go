package slacktest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func post(t *testing.T, s *slacktest.Server, address, contentType, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", contentType)
	response, err := s.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s%s", response.StatusCode, answer, response.Header.Get("Retry-After")))
}

func TestBlockLimits(t *testing.T) {
	text := func(n int) string { return fmt.Sprintf(`{"type":"plain_text","text":%q}`, strings.Repeat("x", n)) }
	list := func(item string, n int) string { return strings.Repeat(item+",", n-1) + item }
	actions := func(buttons string) string { return `{"type":"actions","elements":[` + buttons + `]}` }
	button := func(label, value int) string {
		return fmt.Sprintf(`{"type":"button","text":%s,"value":%q}`, text(label), strings.Repeat("x", value))
	}
	for name, tc := range map[string]struct {
		limit  int
		blocks func(n int) string
	}{
		"blocks":   {50, func(n int) string { return list(`{"type":"divider"}`, n) }},
		"header":   {150, func(n int) string { return `{"type":"header","text":` + text(n) + `}` }},
		"text":     {3000, func(n int) string { return `{"type":"section","text":` + text(n) + `}` }},
		"field":    {2000, func(n int) string { return `{"type":"section","fields":[` + text(n) + `]}` }},
		"fields":   {10, func(n int) string { return `{"type":"section","fields":[` + list(text(1), n) + `]}` }},
		"buttons":  {25, func(n int) string { return actions(list(button(1, 1), n)) }},
		"label":    {75, func(n int) string { return actions(button(n, 1)) }},
		"value":    {2000, func(n int) string { return actions(button(1, n)) }},
		"elements": {10, func(n int) string { return `{"type":"context","elements":[` + list(text(1), n) + `]}` }},
	} {
		s := slacktest.New()
		for n, want := range map[int]string{tc.limit: "200 ok", tc.limit + 1: "400 invalid_blocks"} {
			if got := post(t, s, s.WebhookURL("ops"), "application/json", `{"blocks":[`+tc.blocks(n)+`]}`); got != want {
				t.Errorf("%s of %d: got %q, want %q", name, n, got, want)
			}
		}
	}
}

func TestPreformattedTextIsReadAsItIs(t *testing.T) {
	s := slacktest.New()
	for runs, want := range map[string]string{
		`{"type":"text","text":"DEL "},{"type":"text","text":"<!here>"}`: "200 ok",
		`{"type":"text","text":""}`:                                      "400 invalid_blocks",
		`{"type":"mrkdwn","text":"a"}`:                                   "400 invalid_blocks",
	} {
		body := `{"blocks":[{"type":"rich_text","elements":[{"type":"rich_text_preformatted","elements":[` + runs + `]}]}]}`
		if got := post(t, s, s.WebhookURL("ops"), "application/json", body); got != want {
			t.Errorf("%s: got %q, want %q", runs, got, want)
		}
	}
	if m := s.Messages()[0]; m.Body() != "DEL <!here>" || len(m.Controls()) > 0 {
		t.Errorf("got %q, with the controls %q", m.Body(), m.Controls())
	}
}

func TestAPIErrors(t *testing.T) {
	const token = "token=" + slacktest.Token
	for _, tc := range [][3]string{
		{"chat.postMessage", "channel=ops&text=a", "not_authed"},
		{"chat.postMessage", "token=x&channel=ops&text=a", "invalid_auth"},
		{"chat.postMessage", token + "&channel=ops", "no_text"},
		{"chat.postMessage", token + "&text=a", "channel_not_found"},
		{"chat.postMessage", token + "&channel=ops&blocks=" + url.QueryEscape(`[{"type":"section","text":{"type":"mrkdwn","text":""}}]`), "invalid_blocks"},
		{"chat.update", token + "&channel=ops&ts=1&text=a", "channel_not_found"},
		{"chat.update", token + "&channel=C6F7073&ts=1&text=a", "message_not_found"},
		{"chat.update", token + "&channel=C6F7073&ts=1&text=" + strings.Repeat("x", 4001), "msg_too_long"},
		{"chat.postEphemeral", token + "&channel=ops&text=a", "user_not_in_channel"},
		{"apps.connections.open", "token=" + slacktest.AppToken, "not_authed"},
		{"chat.delete", token, "unknown_method"},
	} {
		s := slacktest.New()
		want := `200 {"ok":false,"error":"` + tc[2] + `"}`
		if got := post(t, s, s.APIURL()+tc[0], "application/x-www-form-urlencoded", tc[1]); got != want {
			t.Errorf("%s %.60s: got %s, want %s", tc[0], tc[1], got, want)
		}
	}
}

func TestRateLimitIsForEachChannel(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		s := slacktest.New()
		expect := func(channel, want string) {
			t.Helper()
			if got := post(t, s, s.WebhookURL(channel), "application/json", `{"text":"a"}`); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		for range 8 {
			expect("ops", "200 ok")
		}
		expect("ops", "429 rate_limited\n1")
		expect("other", "200 ok")
		time.Sleep(time.Second)
		expect("ops", "200 ok")
	})
}
