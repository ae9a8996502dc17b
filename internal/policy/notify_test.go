package policy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

func withSlack(slack string) (*policy.Policy, error) {
	return policy.Parse("keyheat.yaml", []byte("sources: [{name: shop}]\nnotify: {slack: {"+slack+"}}"), nil)
}

func TestAMistakenAppTokenIsExplainedAndNotQuoted(t *testing.T) {
	for slack, want := range map[string]string{
		`channel: ops, token: xoxb-hidden, app_token: xoxb-hidden`:   "app_token: want an app-level token, which begins with xapp-",
		`channel: ops, token: xapp-hidden`:                           "token: this is an app-level token, which goes in app_token",
		`channel: ops, token: xoxb-hidden, app_token: xapp-1 hidden`: "app_token: a token holds no spaces",
		`webhook_url: "http://h/hidden", app_token: xapp-hidden`:     "app_token: buttons need notify.slack.token too",
		`app_token: xapp-hidden`:                                     "app_token: buttons need notify.slack.token too",
	} {
		if _, err := withSlack(slack); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v, want %q", slack, err, want)
		}
	}
}

func TestTheAppTokenStaysOutOfSettings(t *testing.T) {
	before, err := withSlack(`channel: ops, token: xoxb-1, app_token: "xapp-hidden-1\n"`)
	testkit.Must(t, err)
	after, err := withSlack(`channel: ops, token: xoxb-1, app_token: xapp-hidden-2`)
	testkit.Must(t, err)
	saved, err := json.Marshal(after.Settings())
	testkit.Must(t, err)
	if got := fmt.Sprint(after.Settings().Since(before.Settings())); got != "[notify.slack.app_token changed]" || strings.Contains(string(saved), "hidden") {
		t.Errorf("the difference is %s, and what is saved %s", got, saved)
	}
}
