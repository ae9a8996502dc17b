package slack_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

func TestAnAppsTokenIsChecked(t *testing.T) {
	s := slacktest.Start(t)
	if err := (slack.App{Token: slacktest.AppToken, APIURL: s.APIURL()}).Check(t.Context()); err != nil || s.Connections() > 0 {
		t.Errorf("got %v, and %d connections", err, s.Connections())
	}
	for token, code := range map[string]string{slacktest.Token: "not_allowed_token_type", "xapp-old": "invalid_auth"} {
		app := slack.App{Token: token, APIURL: s.APIURL()}
		for _, err := range []error{app.Check(t.Context()), app.Listen(t.Context(), slack.Listener{})} {
			failed, ok := errors.AsType[*alert.DeliveryError](err)
			if !ok || failed.Failure != alert.Denied || failed.Code != code || !strings.Contains(failed.Reason, "connections:write") {
				t.Errorf("%s: got %#v", token, err)
			}
		}
	}
}

func TestAWebSocketsURLStaysOutOfErrors(t *testing.T) {
	for _, address := range []string{"ws://%s/?ticket=hidden", "ws://%s/\\t?ticket=hidden"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"ok":true,"url":"`+address+`"}`, r.Host)
		}))
		err := slack.App{Token: "xapp-hidden", APIURL: server.URL}.Listen(t.Context(), slack.Listener{})
		if err == nil || !strings.Contains(err.Error(), "no WebSocket") || strings.Contains(fmt.Sprintf("%#v", err), "hidden") {
			t.Errorf("%s: got %#v", address, err)
		}
		server.Close()
	}
}
