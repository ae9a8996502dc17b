package notify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/alert/webhook"
	"github.com/keyheat/keyheat/internal/policy"
)

// A style is how much of an incident's life a destination hears.
type style int

const (
	threaded   style = iota // a Slack bot: one message, edited, with replies
	appendOnly              // a Slack webhook: open, escalate and resolve
	feed                    // a program: every update that is the latest when its turn comes
)

// A destination is one channel or URL.
type destination struct {
	key   string // stands for it in the saved state, so it holds no secret
	label string // for people
	style style
	send  func(ctx context.Context, j *job, now time.Time) (slack.Ref, error)
}

type route struct {
	when policy.Route
	to   *destination
}

// A sink's last route matches everything.
type sink struct {
	name   string
	routes []route
}

func (s sink) destinationFor(in *alert.Incident) *destination {
	return s.routes[slices.IndexFunc(s.routes, func(r route) bool { return r.when.Matches(in) })].to
}

// destination returns nil for a key that the policy no longer has.
func (s sink) destination(key string) *destination {
	for _, r := range s.routes {
		if r.to.key == key {
			return r.to
		}
	}
	return nil
}

func sinks(n policy.Notify, transport http.RoundTripper) []sink {
	var all []sink
	if n.Slack.Configured() {
		all = append(all, slackSink(n, transport))
	}
	if n.Webhook != nil {
		key, _ := webhook.ParseSecret(n.Webhook.Secret) // the policy has checked it
		client := webhook.Client{URL: n.Webhook.URL, Key: key, Transport: transport}
		all = append(all, sink{name: "webhook", routes: []route{{to: &destination{
			key: "url", label: "notify.webhook.url", style: feed,
			send: func(ctx context.Context, j *job, now time.Time) (slack.Ref, error) {
				return slack.Ref{}, client.Send(ctx, *j.records[0].Latest, now)
			},
		}}}})
	}
	return all
}

func slackSink(n policy.Notify, transport http.RoundTripper) sink {
	s := sink{name: "slack"}
	layout := slack.Layout{GrafanaURL: n.GrafanaURL, RunbookURL: n.RunbookURL}
	rest := policy.Route{Channel: n.Slack.Channel, WebhookURL: n.Slack.WebhookURL}
	for i, r := range append(slices.Clone(n.Slack.Routes), rest) {
		label := "notify.slack.webhook_url"
		if i < len(n.Slack.Routes) {
			label = fmt.Sprintf("notify.slack.routes.%d.webhook_url", i)
		}
		to := webhookDestination(slack.Webhook{URL: r.WebhookURL, Transport: transport}, label, layout)
		if r.Channel != "" {
			to = botDestination(slack.Bot{Token: n.Slack.Token, APIURL: n.Slack.APIURL, Transport: transport}, r.Channel, layout)
		}
		if shared := s.destination(to.key); shared != nil {
			to = shared
		}
		s.routes = append(s.routes, route{when: r, to: to})
	}
	return s
}

func webhookDestination(hook slack.Webhook, label string, layout slack.Layout) *destination {
	digest := sha256.Sum256([]byte(hook.URL))
	return &destination{
		key: fmt.Sprintf("hook:%x", digest[:6]), label: label, style: appendOnly,
		send: func(ctx context.Context, j *job, _ time.Time) (slack.Ref, error) {
			return slack.Ref{}, hook.Post(ctx, j.message(layout))
		},
	}
}

func botDestination(bot slack.Bot, channel string, layout slack.Layout) *destination {
	return &destination{
		key: "channel:" + channel, label: "channel " + channel, style: threaded,
		send: func(ctx context.Context, j *job, _ time.Time) (slack.Ref, error) {
			switch j.act {
			case edit:
				return slack.Ref{}, bot.Edit(ctx, j.post().Ref, j.message(layout))
			case reply:
				return slack.Ref{}, bot.Reply(ctx, j.post().Ref, j.message(layout), j.rank == rankPage)
			default:
				return bot.Post(ctx, channel, j.message(layout))
			}
		},
	}
}
