// Package buttons acknowledges and silences incidents when someone presses a button in Slack.
// Every process holds a Socket Mode connection, and Slack gives each press to one of them.
package buttons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

const (
	firstPause = time.Second
	maxPause   = 30 * time.Second
	longPause  = time.Minute // while a person must mend the token, or other replicas listen
	steadyTime = time.Minute // a connection that lasted this long is replaced at once
)

var (
	errCrowded = errors.New("the app's other connections are at Slack's limit")
	errClosed  = errors.New("the connection was closed soon after it opened; check that the app has Socket Mode on")
)

// Setup holds what Run works with.
type Setup struct {
	Actions oncall.Actions
	Loading loading.States
	Log     *slog.Logger

	// Transport and Dial take the place of the network in tests.
	Transport http.RoundTripper
	Dial      func(ctx context.Context, network, address string) (net.Conn, error)
}

// A login is the part of the policy that a connection depends on. It is zero while buttons are off.
type login struct{ appToken, botToken, apiURL string }

func loginOf(p *policy.Policy) login {
	if s := p.Notify.Slack; s != nil && s.AppToken != "" {
		return login{s.AppToken, s.Token, s.APIURL}
	}
	return login{}
}

// Check tries the policy's app token. It reports false if there is none.
func Check(ctx context.Context, p *policy.Policy) (configured bool, err error) {
	l := loginOf(p)
	if l == (login{}) {
		return false, nil
	}
	return true, slack.App{Token: l.appToken, APIURL: l.apiURL}.Check(ctx)
}

// Run listens whenever the policy in force has an app token, until ctx ends. It logs its own failures.
func Run(ctx context.Context, s Setup) {
	presses := make(chan press, maxWaiting)
	var working sync.WaitGroup
	working.Go(func() { s.work(ctx, presses) })
	defer working.Wait()
	defer close(presses)
	for ctx.Err() == nil {
		l := loginOf(s.Actions.Policy.Get())
		valid, cancel := context.WithCancel(ctx)
		var listening sync.WaitGroup
		if l != (login{}) {
			listening.Go(func() { s.stayConnected(valid, l, presses) })
		}
		awaitOtherLogin(ctx, s.Actions.Policy, l)
		cancel()
		listening.Wait()
	}
}

func awaitOtherLogin(ctx context.Context, current *policy.Current, l login) {
	for p, replaced := current.Watch(); loginOf(p) == l; p, replaced = current.Watch() {
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		}
	}
}

func (s Setup) stayConnected(ctx context.Context, l login, presses chan<- press) {
	status := statusLog{log: s.Log}
	var pause time.Duration
	for {
		err := s.listen(ctx, l, presses, func() { status.set(nil) })
		if ctx.Err() != nil {
			return
		}
		status.set(err)
		pause = pauseAfter(err, pause)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause + rand.N(pause/4+1)): // so that replicas do not all come back at once
		}
	}
}

// listen holds one connection. It returns nil if that had a fair life, as when Slack refreshes it.
func (s Setup) listen(ctx context.Context, l login, presses chan<- press, connected func()) error {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	app := slack.App{Token: l.appToken, APIURL: l.apiURL, Transport: s.Transport, Dial: s.Dial}
	bot := slack.Bot{Token: l.botToken, APIURL: l.apiURL, Transport: s.Transport}
	began := time.Now()
	err := app.Listen(ctx, slack.Listener{
		Connected: func(connections int) {
			// The last place stays free, so that a replica that tries for one costs no other its own.
			if connections >= slack.MaxConnections {
				leave(errCrowded)
			} else {
				connected()
			}
		},
		Pressed: func(p slack.Press) bool { return s.enqueue(presses, press{p, bot, time.Now()}) },
	})
	if err = cmp.Or(context.Cause(ctx), err); err == nil && time.Since(began) < steadyTime {
		return errClosed
	}
	return err
}

func pauseAfter(err error, last time.Duration) time.Duration {
	failed, _ := errors.AsType[*alert.DeliveryError](err)
	pause := min(max(2*last, firstPause), maxPause)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errCrowded):
		return longPause
	case failed == nil:
		return pause
	case failed.Failure == alert.Denied:
		return longPause
	}
	return max(pause, failed.RetryAfter)
}

// A statusLog says how the connection stands, only when that changes.
type statusLog struct {
	log  *slog.Logger
	last string
}

func (l *statusLog) set(problem error) {
	status := fmt.Sprint(problem)
	switch {
	case status == l.last:
	case problem == nil:
		l.log.Info("listening for Slack's buttons")
	case errors.Is(problem, errCrowded):
		l.log.Info("leaving Slack's buttons to other replicas", "reason", problem)
	default:
		l.log.Warn("cannot listen for Slack's buttons", "setting", "notify.slack.app_token", "error", problem)
	}
	l.last = status
}
