package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/notify/slacklayout"
	"github.com/keyheat/keyheat/internal/policy"
)

const (
	slackPostSpacing = time.Second             // Slack takes about one post a second in a channel
	slackEditSpacing = 1200 * time.Millisecond // and 50 edits a minute in a workspace

	channelPrefix = "channel:" // of a destination's key, which the channel's name follows
)

type slackSink struct {
	router
	layout slacklayout.Layout
	bot    slack.Bot
	hooks  map[string]string // URLs, by destination key
}

func newSlack(n policy.Notify, transport http.RoundTripper) Sink {
	s := &slackSink{layout: slacklayout.Layout{GrafanaURL: n.GrafanaURL, RunbookURL: n.RunbookURL}, hooks: map[string]string{}}
	if !n.Slack.Configured() {
		return s
	}
	s.layout.Buttons = n.Slack.AppToken != ""
	s.bot = slack.Bot{Token: n.Slack.Token, APIURL: n.Slack.APIURL, Transport: transport}
	rest := policy.Route{Channel: n.Slack.Channel, WebhookURL: n.Slack.WebhookURL}
	for i, r := range append(slices.Clone(n.Slack.Routes), rest) {
		to := Destination{Key: keyFor("hook", r.WebhookURL), Label: "notify.slack.webhook_url", Manner: AppendOnly, PostSpacing: slackPostSpacing}
		if r.Channel != "" {
			to = botChannel(r.Channel)
		} else if i < len(n.Slack.Routes) {
			to.Label = fmt.Sprintf("notify.slack.routes.%d.webhook_url", i)
		}
		s.hooks[to.Key] = r.WebhookURL
		s.add(r.Matches, to)
	}
	return s
}

func botChannel(name string) Destination {
	return Destination{Key: channelPrefix + name, Label: "channel " + name, Manner: Threaded, PostSpacing: slackPostSpacing, EditSpacing: slackEditSpacing}
}

// Reach finds any channel, since a bot needs only its name.
func (s *slackSink) Reach(key string) (Destination, bool) {
	name, isChannel := strings.CutPrefix(key, channelPrefix)
	return botChannel(name), isChannel && s.bot.Token != ""
}

func (s *slackSink) Groups() bool { return true }

func (s *slackSink) Send(ctx context.Context, to string, call Call) ([]Ref, error) {
	layout := s.layout
	layout.Buttons = layout.Buttons && strings.HasPrefix(to, channelPrefix) // a webhook may be another app's
	message := messageFor(layout, call)
	if call.Plain {
		message.Blocks = nil
	}
	channel, isChannel := strings.CutPrefix(to, channelPrefix)
	if !isChannel {
		return nil, slack.Webhook{URL: s.hooks[to], Transport: s.bot.Transport}.Post(ctx, message)
	}
	edits := call.Act == Edit || (call.Act == Move && call.Items[0].Ref != nil)
	if !edits && call.Act != Reply && call.Act != Note && call.Act != Advise {
		return s.post(ctx, channel, call.Act, message)
	}
	var first slack.Ref
	if json.Unmarshal(call.Items[0].Ref, &first) != nil {
		return nil, &alert.DeliveryError{Failure: alert.Gone, Reason: "the saved reference to the message is damaged"}
	}
	if edits {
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

func messageFor(layout slacklayout.Layout, call Call) slack.Message {
	page := call.Items[0].Page
	switch call.Act {
	case Test:
		return layout.Test(*page.Lead())
	case Reply:
		return layout.Reply(page, call.Heading, call.About)
	case Advise:
		return layout.Advice(page)
	case Note:
		return layout.Handling(*page.Lead())
	case Move:
		where, isChannel := strings.CutPrefix(call.MovedTo, channelPrefix)
		if call.Joins {
			where = wording.SharedPage
		} else if !isChannel {
			where = "another channel"
		}
		return layout.Moved(*page.Lead(), where)
	case Digest, CatchUp:
		var incidents []alert.Incident
		for _, item := range call.Items {
			for _, in := range item.Incidents {
				incidents = append(incidents, *in)
			}
		}
		return layout.Digest(call.Heading, incidents)
	default:
		if call.Heading != "" && call.Act == Tell {
			return layout.News(page, call.Heading, call.About)
		}
		if call.Items[0].Strands {
			return slacklayout.WithNote(layout.Page(page), wording.CloseByHand)
		}
		return layout.Page(page)
	}
}
