package buttons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slack-go/slack/slackutilsx"

	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/notify/slacklayout"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

const (
	maxWaiting   = 64
	pressTimeout = 10 * time.Second // from its arrival, so that none takes effect long after its user gave up
	tellTimeout  = 5 * time.Second
	stopGrace    = 2 * time.Second // to tell those whose presses a shutdown cuts short

	maxNameBytes  = 60 // which leaves room for the user's id in an author's 100
	maxShownRunes = 40

	silenceReason = "from the button in Slack"
)

var (
	errUnloaded      = errors.New("the silences and incidents are not loaded")
	errUnknownButton = errors.New("the button is of another release")
)

type press struct {
	slack.Press
	bot slack.Bot // of the app that heard it
	at  time.Time
}

// author has the id too, since people can change their names.
func (p press) author() string {
	name := strings.ToValidUTF8(p.UserName[:min(len(p.UserName), maxNameBytes)], "")
	return fmt.Sprintf("%s (Slack %s)", cmp.Or(name, "someone"), p.UserID)
}

func (s Setup) enqueue(presses chan<- press, p press) bool {
	select {
	case presses <- p:
		return true
	default:
		s.Log.Warn("dropped a press of a Slack button, since too many are waiting", "waiting", maxWaiting)
		return false
	}
}

// work takes one press at a time, so that a second tap finds the first one done.
func (s Setup) work(ctx context.Context, presses <-chan press) {
	telling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	for p := range presses {
		log := s.Log.With("button", phrase.Printable(p.Action, maxShownRunes), "incident", phrase.Printable(p.Value, maxShownRunes), "by", p.author())
		err := s.apply(ctx, p)
		if err == nil {
			log.Info("took a press of a Slack button")
			continue
		}
		log.Warn("a press of a Slack button did nothing", "error", err)
		if err := tell(telling, p, explain(err)); err != nil {
			log.Warn("cannot tell a Slack user that their press did nothing", "error", err)
		}
	}
}

func (s Setup) apply(ctx context.Context, p press) error {
	ctx, cancel := context.WithDeadline(ctx, p.at.Add(pressTimeout))
	defer cancel()
	if err := s.Loading.Decisions.Await(ctx); err != nil {
		return fmt.Errorf("%w: %w", errUnloaded, err)
	}
	unread := s.Loading.Incidents.Await(ctx) // the board may have the incident all the same
	err := s.act(ctx, p)
	if unread != nil && errors.Is(err, oncall.ErrNotFound) {
		return fmt.Errorf("%w: %w", errUnloaded, unread)
	}
	return err
}

func (s Setup) act(ctx context.Context, p press) error {
	now := time.Now()
	switch p.Action {
	case slacklayout.SilenceAction:
		return s.Actions.SilencePage(ctx, strings.Fields(p.Value), p.author(), silenceReason, slacklayout.SilenceLength, now)
	case slacklayout.AcknowledgeAction:
		_, err := s.Actions.Acknowledge(ctx, p.Value, p.author(), "", now)
		return err
	}
	return errUnknownButton
}

// explain leaves Kafka's errors to the log, since a channel has a wider audience.
func explain(err error) string {
	switch {
	case errors.Is(err, errUnknownButton):
		return "This release of keyheat does not know that button. Use the incident's page."
	case errors.Is(err, oncall.ErrOver):
		return "That incident has resolved, so there is nothing to do."
	case errors.Is(err, oncall.ErrNotFound):
		return "keyheat does not know that incident. It may have been forgotten in a restart, or belong to another keyheat that shares this Slack app."
	case errors.Is(err, oncall.ErrInvalid):
		return "That did not work: " + err.Error() + "."
	case errors.Is(err, errUnloaded):
		return "That did not work: keyheat has yet to read its silences and incidents from Kafka. Press again in a moment."
	}
	return "Kafka has not confirmed that, though it may yet store it. If the message does not change, press again, or use your pager."
}

// tell shows the text to the user alone. It never uses the payload's response_url.
func tell(ctx context.Context, p press, text string) error {
	ctx, cancel := context.WithTimeout(ctx, tellTimeout)
	defer cancel()
	return p.bot.PostEphemeral(ctx, p.Channel, p.UserID, slack.Message{Text: slackutilsx.EscapeMessage(text)})
}
