package notify_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

func TestRunFinishesWhatIsPending(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		r.slack.Inject(slacktest.Fault{Status: 500, Times: 2})
		incidents := make(chan alert.Incident, 2)
		incidents <- update("a", 1)
		incidents <- update("muted", 1, from("lab"))
		close(incidents)
		r.Dispatcher.Run(r.Context(), incidents)
		r.same(append(r.titles(), time.Since(r.began).String()), "🔴 Hot key a on carts", "3s")
	})
}

func TestRunNeitherBlocksTheSenderNorLingers(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		r.slack.Inject(slacktest.Fault{Hang: true})
		incidents := make(chan alert.Incident)
		go func() {
			for seq := range 100 {
				incidents <- update("a", seq+1)
				time.Sleep(10 * time.Millisecond)
			}
			close(incidents)
		}()
		r.Dispatcher.Run(r.Context(), incidents)
		if took := time.Since(r.began); took != 6*time.Second || !strings.Contains(r.log.String(), "undelivered") {
			r.Errorf("took %v and logged\n%s", took, &r.log)
		}
	})
}

func TestRunStopsWithItsContext(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		r.Dispatcher.Run(ctx, make(chan alert.Incident))
		r.same([]string{time.Since(r.began).String()}, "1m0s")
	})
}

func TestSendTest(t *testing.T) {
	slack := slacktest.Start(t)
	slack.Inject(slacktest.Fault{Channel: "search", Code: "not_in_channel"})
	p, err := parse(slack, strings.Replace(viaRoute, "{slack:", `{webhook: {url: "${hush}", secret: sixteen-byte-key}, slack:`, 1))
	if err != nil {
		t.Fatal(err)
	}
	lines, err := notify.SendTest(t.Context(), p)
	want := []string{
		"slack (notify.slack.routes.0.webhook_url): sent",
		"slack (channel search): FAILED: Slack answered not_in_channel: invite the app to the channel",
		"slack (channel quiet): sent",
		"slack (channel ops): sent",
		"webhook (notify.webhook.url): FAILED: HTTP 400 Bad Request",
	}
	if !slices.Equal(lines, want) || err == nil || err.Error() != "2 of 5 test alerts failed" {
		t.Errorf("got %v and\n%s", err, strings.Join(lines, "\n"))
	}
	for _, m := range slack.Messages() {
		if m.Title() != "🧪 Test alert" || !strings.HasPrefix(m.Text, "Test alert") {
			t.Errorf("not marked as a test: %s", m.Body())
		}
	}
}

func TestEmptyWebhookTurnsSlackOffAloud(t *testing.T) {
	p, err := parse(slacktest.New(), `{slack: {webhook_url: ""}}`)
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	notify.WarnOfEmptySinks(p.Notify, slog.New(slog.NewTextHandler(&log, nil)))
	sinks := sink.InUse(p.Notify)
	if _, err := notify.SendTest(t.Context(), p); err == nil || len(sinks) > 0 || !strings.Contains(log.String(), "WARN") {
		t.Errorf("%v, the sinks %v, and the log %q", err, sinks, &log)
	}
}

func TestPolicyMistakes(t *testing.T) {
	for section, want := range map[string]string{
		`{slack: {webhook_url: hooks.example.com/hush}}`:                   "notify.slack.webhook_url: want a URL",
		`{slack: {token: hush}}`:                                           "notify.slack: give a webhook_url, or a channel",
		`{slack: {channel: ops}}`:                                          "needs notify.slack.token",
		`{slack: {token: hush, channel: "https://x.example/hush"}}`:        "a channel's name or id",
		`{slack: {token: hush, channel: ops, webhook_url: "${a}"}}`:        "not both",
		`{slack: {webhook_url: "${a}", api_url: "${API}"}}`:                "applies to a token",
		`{slack: {token: hush, channel: ops, routes: [{channel: a}]}}`:     "routes.0: give sources, severity or owners",
		`{slack: {token: hush, channel: ops, routes: [{severity: page}]}}`: "routes.0: give a webhook_url",
		`{slack: {token: hush, channel: a, routes: [{severity: high}]}}`:   "not one of page, notice",
		`{webhook: {url: "${a}", secret: hush}}`:                           "at least 16 bytes",
		`{webhook: {url: "${a}", secret: "whsec_hush!"}}`:                  "must be base64",
		`{webhook: {secret: sixteen-byte-key}}`:                            "notify.webhook.url",
		`{grafana_url: "grafana:3000"}`:                                    "notify.grafana_url: want a URL",
	} {
		if _, err := parse(slacktest.New(), section); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", section, err, want)
		}
	}
}
