package slack

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
	api "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/keyheat/keyheat/alert"
)

// MaxConnections is how many Slack lets one app have open.
const MaxConnections = 10

const (
	openTimeout   = 10 * time.Second
	maxEventBytes = 1 << 20
)

// An App hears presses over Socket Mode, with an app-level token that has the connections:write scope.
type App struct {
	Token     string
	APIURL    string            // empty for Slack's own
	Transport http.RoundTripper // nil for the default
	// Dial reaches the WebSocket's host. It is nil for the default, which heeds HTTPS_PROXY.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Press is one use of a button.
type Press struct {
	Action, Value    string // the button's action_id and value
	UserID, UserName string
	Channel          string // its id
}

// A Listener is told what arrives on a connection. Its functions must not block, since Slack waits only 3 s for a receipt.
type Listener struct {
	// Connected is given the number of connections that the app now has.
	Connected func(connections int)
	// Pressed reports whether it took the press. If not, Slack gets no receipt, and shows the user a warning.
	Pressed func(Press) bool
}

// Check tries the token. It opens no connection, which would draw presses away from those that listen.
func (a App) Check(ctx context.Context) error {
	if _, address, err := a.client(nil).OpenContext(ctx); err != nil || address == "" {
		return diagnoseApp(err)
	}
	return nil
}

// Listen holds one connection until Slack, the network or ctx ends it. Its error says why it could not open one.
func (a App) Listen(ctx context.Context, l Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client := a.client(cancel)
	var fatal error
	go func() {
		defer close(client.Events)
		fatal = client.RunContext(ctx)
	}()
	var failure error
	for event := range client.Events {
		if failed, ok := event.Data.(*api.ConnectionErrorEvent); ok && failure == nil && !errors.Is(failed.ErrorObj, context.Canceled) {
			failure = failed.ErrorObj
		}
		if l.hear(event) {
			_ = client.AckCtx(ctx, event.Request.EnvelopeID, nil) // it fails only once the connection is over
		}
	}
	if failure == nil && !errors.Is(fatal, context.Canceled) {
		failure = fatal
	}
	if failure == nil {
		return nil
	}
	return diagnoseApp(failure)
}

// hear reports whether the event is owed a receipt.
func (l Listener) hear(event socketmode.Event) bool {
	if event.Type == socketmode.EventTypeHello {
		l.Connected(event.Request.NumConnections)
	}
	if callback, ok := event.Data.(api.InteractionCallback); ok && len(callback.ActionCallback.BlockActions) > 0 {
		action := callback.ActionCallback.BlockActions[0]
		return l.Pressed(Press{
			Action: action.ActionID, Value: action.Value, UserID: callback.User.ID, UserName: callback.User.Username, Channel: callback.Channel.ID,
		})
	}
	return event.Request != nil && event.Request.EnvelopeID != ""
}

func (a App) client(stop context.CancelFunc) *socketmode.Client {
	opener := &singleOpener{courier: courier{Token: a.Token, Transport: a.Transport}, stop: stop}
	options := []socketmode.Option{socketmode.OptionReadLimit(maxEventBytes)}
	if a.Dial != nil {
		options = append(options, socketmode.OptionDialer(&websocket.Dialer{NetDialContext: a.Dial, HandshakeTimeout: openTimeout}))
	}
	return socketmode.New(api.New("", api.OptionAppLevelToken(a.Token), endpoint(a.APIURL), api.OptionHTTPClient(opener)), options...)
}

// A singleOpener stops socketmode when it asks for a second connection. Left alone, socketmode
// reconnects with no pause after each disconnect, even one that says that the app has too many.
type singleOpener struct {
	courier courier
	stop    context.CancelFunc
	used    bool
}

func (o *singleOpener) Do(request *http.Request) (*http.Response, error) {
	if o.used {
		o.stop()
		return nil, context.Canceled
	}
	o.used = true
	ctx, cancel := context.WithTimeout(request.Context(), openTimeout)
	defer cancel()
	return o.courier.Do(request.WithContext(ctx))
}

// diagnoseApp words the WebSocket's errors afresh, since they may quote its URL, which holds a ticket.
func diagnoseApp(err error) *alert.DeliveryError {
	if !errors.As(err, new(*alert.DeliveryError)) && !errors.As(err, new(api.SlackErrorResponse)) {
		return &alert.DeliveryError{Failure: alert.Unavailable, Reason: "no WebSocket could be opened; check that firewalls and proxies let one out to Slack"}
	}
	failed := diagnose(err)
	switch failed.Code {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type", "missing_scope":
		failed.Failure = alert.Denied
		failed.Reason = "Slack answered " + failed.Code + ": make an app-level token with the connections:write scope, on the app's Basic Information page"
	}
	return failed
}
