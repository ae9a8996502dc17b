// Package slack posts messages, through an incoming webhook or as a bot, and hears their buttons.
//
// Each call makes one request, for as long as its context allows, and every
// error is an *alert.DeliveryError.
package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	api "github.com/slack-go/slack"

	"github.com/keyheat/keyheat/alert"
)

// A Message is posted as it is, with no markup in its Text and no link unfurled.
type Message struct {
	// Text is what a notification shows, and the whole message if it has no Blocks. Slack acts on
	// the likes of <!channel> in it, so pass a stranger's text through slackutilsx.EscapeMessage.
	Text   string
	Blocks []api.Block
}

// A Webhook posts to the one channel that its URL stands for. It cannot edit or reply.
type Webhook struct {
	URL       string
	Transport http.RoundTripper // nil for the default
}

// Post sends a new message.
func (w Webhook) Post(ctx context.Context, m Message) error {
	payload := struct {
		api.WebhookMessage
		Markdown bool `json:"mrkdwn"`
	}{WebhookMessage: api.WebhookMessage{Text: m.Text, Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false)}}
	if len(m.Blocks) > 0 {
		payload.Blocks = &api.Blocks{BlockSet: m.Blocks}
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return &alert.DeliveryError{Failure: alert.Refused, Reason: err.Error()}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return &alert.DeliveryError{Failure: alert.Denied, Reason: "the webhook's URL is malformed"}
	}
	request.Header.Set("Content-Type", "application/json")
	if _, err := alert.Deliver(w.Transport, request); err != nil {
		return diagnose(err)
	}
	return nil
}

// A Bot posts with a token that has the chat:write scope.
type Bot struct {
	Token     string
	APIURL    string            // empty for Slack's own
	Transport http.RoundTripper // nil for the default
}

// A Ref finds a message that a Bot posted.
type Ref struct {
	Channel   string `json:"channel"` // its id, since an edit takes no name
	Timestamp string `json:"ts"`
}

// Post sends a new message to a channel, given by name or id.
func (b Bot) Post(ctx context.Context, channel string, m Message) (Ref, error) {
	return b.call(ctx, channel, m, api.MsgOptionPost())
}

// Edit replaces a message. It notifies nobody.
func (b Bot) Edit(ctx context.Context, ref Ref, m Message) error {
	_, err := b.call(ctx, ref.Channel, m, api.MsgOptionUpdate(ref.Timestamp))
	return outOfReach(err)
}

// Reply posts in a message's thread and, with broadcast, in its channel too.
func (b Bot) Reply(ctx context.Context, ref Ref, m Message, broadcast bool) error {
	options := []api.MsgOption{api.MsgOptionTS(ref.Timestamp)}
	if broadcast {
		options = append(options, api.MsgOptionBroadcast())
	}
	_, err := b.call(ctx, ref.Channel, m, options...)
	return outOfReach(err)
}

// PostEphemeral shows a message in a channel to one user, given by id, until Slack is next reloaded.
func (b Bot) PostEphemeral(ctx context.Context, channel, user string, m Message) error {
	_, err := b.call(ctx, channel, m, api.MsgOptionPostEphemeral(user))
	return err
}

func (b Bot) call(ctx context.Context, channel string, m Message, options ...api.MsgOption) (Ref, error) {
	client := api.New(b.Token, endpoint(b.APIURL), api.OptionHTTPClient(courier(b)))
	channel, timestamp, _, err := client.SendMessageContext(ctx, channel, append(options,
		api.MsgOptionText(m.Text, false), api.MsgOptionBlocks(m.Blocks...), api.MsgOptionParse(false),
		api.MsgOptionDisableMarkdown(), api.MsgOptionDisableLinkUnfurl(), api.MsgOptionDisableMediaUnfurl())...)
	if err != nil || timestamp == "" { // slack-go takes a bare {"ok":false} for success
		return Ref{}, diagnose(err)
	}
	return Ref{Channel: channel, Timestamp: timestamp}, nil
}

func endpoint(address string) api.Option {
	return api.OptionAPIURL(strings.TrimRight(cmp.Or(address, api.APIURL), "/") + "/")
}

// A courier makes slack-go's requests, so that answers are bounded and errors hold no secret.
type courier Bot

func (c courier) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+c.Token)
	body, err := alert.Deliver(c.Transport, request)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,60}$`)

func diagnose(err error) *alert.DeliveryError {
	failed, ok := errors.AsType[*alert.DeliveryError](err)
	if !ok {
		answer, _ := errors.AsType[api.SlackErrorResponse](err)
		if !errorCode.MatchString(answer.Err) {
			return &alert.DeliveryError{Reason: "the answer is not one that Slack's API gives"}
		}
		failed = &alert.DeliveryError{Failure: alert.Denied, Code: answer.Err}
	}
	if failed.Code == "" {
		return failed
	}
	failed.Reason = "Slack answered " + failed.Code
	switch failed.Code {
	case "ratelimited", "rate_limited", "service_unavailable", "request_timeout", "message_limit_exceeded", "update_failed",
		"team_added_to_org", "org_login_required": // the last two while a workspace migrates
		failed.Failure = alert.Unavailable
	case "internal_error", "fatal_error":
		failed.Failure = alert.Unclear
	case "invalid_blocks", "invalid_blocks_format", "invalid_payload", "msg_too_long", "msg_blocks_too_long", "no_text":
		failed.Failure = alert.Refused
	}
	if advice := adviceFor(failed.Code); advice != "" {
		failed.Failure, failed.Reason = alert.Denied, failed.Reason+": "+advice
	}
	return failed
}

func adviceFor(code string) string {
	switch code {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive":
		return "the token is not valid; copy the bot token from the app's OAuth page"
	case "team_not_found", "team_access_not_granted":
		return "the app is not installed in that workspace; install it there, and use its token"
	case "missing_scope":
		return "give the app the chat:write scope and install it again"
	case "channel_not_found":
		return "check the channel's name or id, and invite the app if it is private"
	case "not_in_channel":
		return "invite the app to the channel"
	case "is_archived", "channel_is_archived":
		return "unarchive the channel or choose another"
	case "invalid_token", "no_service", "no_service_id", "no_team", "no_active_hooks", "team_disabled":
		return "the webhook was removed or its URL is wrong; make a new one"
	case "action_prohibited", "restricted_action", "posting_to_general_channel_denied":
		return "the workspace's admins do not let the app post there"
	}
	return ""
}

// outOfReach marks the errors after which only a fresh post can succeed.
func outOfReach(err error) error {
	if failed, ok := errors.AsType[*alert.DeliveryError](err); ok {
		switch failed.Code {
		case "message_not_found", "thread_not_found", "cant_update_message", "cannot_reply_to_message", "edit_window_closed",
			"restricted_action_thread_locked", "restricted_action_non_threadable_channel",
			"channel_not_found", "not_in_channel", "is_archived", "is_inactive":
			failed.Failure = alert.Gone
		}
	}
	return err
}
