package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/policy"
)

const (
	slackPostSpacing = time.Second             // Slack takes about one post a second in a channel
	slackEditSpacing = 1200 * time.Millisecond // and 50 edits a minute in a workspace
)

type slackSink struct {
	router
	layout  slack.Layout
	bot     slack.Bot
	targets map[string]policy.Route // by destination key
}

func newSlack(n policy.Notify, transport http.RoundTripper) Sink {
	s := &slackSink{layout: slack.Layout{GrafanaURL: n.GrafanaURL, RunbookURL: n.RunbookURL}, targets: map[string]policy.Route{}}
	if !n.Slack.Configured() {
		return s
	}
	s.bot = slack.Bot{Token: n.Slack.Token, APIURL: n.Slack.APIURL, Transport: transport}
	rest := policy.Route{Channel: n.Slack.Channel, WebhookURL: n.Slack.WebhookURL}
	for i, r := range append(slices.Clone(n.Slack.Routes), rest) {
		to := Destination{Key: keyFor("hook", r.WebhookURL), Label: "notify.slack.webhook_url", Manner: AppendOnly, PostSpacing: slackPostSpacing}
		if r.Channel != "" {
			to.Key, to.Label, to.Manner, to.EditSpacing = "channel:"+r.Channel, "channel "+r.Channel, Threaded, slackEditSpacing
		} else if i < len(n.Slack.Routes) {
			to.Label = fmt.Sprintf("notify.slack.routes.%d.webhook_url", i)
		}
		s.targets[to.Key] = r
		s.add(r.Matches, to)
	}
	return s
}

func (s *slackSink) Send(ctx context.Context, to string, call Call) ([]Ref, error) {
	target, message := s.targets[to], s.message(call)
	if call.Plain {
		message = message.TextOnly()
	}
	if target.Channel == "" {
		return nil, slack.Webhook{URL: target.WebhookURL, Transport: s.bot.Transport}.Post(ctx, message)
	}
	if call.Act != Edit && call.Act != Reply && call.Act != Note {
		return s.post(ctx, target.Channel, call.Act, message)
	}
	var first slack.Ref
	if json.Unmarshal(call.Items[0].Ref, &first) != nil {
		return nil, &alert.DeliveryError{Failure: alert.Gone, Reason: "the saved reference to the message is damaged"}
	}
	if call.Act == Edit {
		return nil, s.bot.Edit(ctx, first, message)
	}
	return nil, s.bot.Reply(ctx, first, message, call.Loud)
}

func (s *slackSink) post(ctx context.Context, channel string, act Act, message slack.Message) ([]Ref, error) {
	posted, err := s.bot.Post(ctx, channel, message)
	if err != nil || act == Digest || act == CatchUp {
		return nil, err
	}
	ref, _ := json.Marshal(posted) // it is two strings
	return []Ref{ref}, nil
}

func (s *slackSink) message(call Call) slack.Message {
	in := call.Items[0].Incident
	switch call.Act {
	case Test:
		return s.layout.Test(in)
	case Reply:
		return s.layout.Reply(in, call.Heading)
	case Note:
		return s.layout.Handling(in)
	case Digest, CatchUp:
		incidents := make([]alert.Incident, len(call.Items))
		for i, item := range call.Items {
			incidents[i] = item.Incident
		}
		return s.layout.Digest(call.Heading, incidents)
	default:
		return s.layout.Incident(in)
	}
}
