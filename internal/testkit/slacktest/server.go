// Package slacktest stands in for Slack: incoming webhooks, the chat methods and
// Socket Mode, with Slack's documented limits and errors, and faults on request.
// It shares no code with the client that it tests.
package slacktest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Token is the one bot token that a Server accepts.
const Token = "xoxb-stand-in-token"

// AppToken is the one app-level token that a Server accepts.
const AppToken = "xapp-stand-in-token"

// WebhookSecret is the part of each webhook's URL that must never be logged.
const WebhookSecret = "StandInWebhookSecret"

// The methods that a Server has.
const (
	Webhook     = "webhook"
	PostMessage = "chat.postMessage"
	Update      = "chat.update"

	PostEphemeral   = "chat.postEphemeral"
	OpenConnections = "apps.connections.open"
)

// OK is the Answer to a request that succeeded.
const OK = "ok"

const (
	webhookPath  = "/services/" + WebhookSecret + "/"
	maxBodyBytes = 1 << 20
)

// A Request is one call, as received.
type Request struct {
	Message
	Method string
	Answer string // OK, an error code, an HTTP status, or "hang"
}

// A Fault replaces the answer to the requests that it matches.
type Fault struct {
	Method  string // empty for all
	Channel string // empty for all
	Times   int    // 0 for until Heal

	Status     int           // such as 429 or 500
	RetryAfter time.Duration // sent with Status
	Code       string        // such as token_revoked, in the form of the method called
	Hang       bool          // no answer, until the caller gives up
	Accept     bool          // the message is posted all the same
}

// A Server is a workspace in which every channel exists. It is safe for concurrent use.
type Server struct {
	url         string
	closing     chan struct{}
	receiptWait time.Duration

	mu        sync.Mutex
	faults    []Fault
	requests  []Request
	workspace workspace
	sockets   sockets
}

// New returns a Server with no socket. Use it as the client's transport, as on virtual time.
func New() *Server {
	return &Server{url: "http://slack.invalid", closing: make(chan struct{}), receiptWait: receiptWait}
}

// Start returns a Server that listens on loopback until the test ends.
func Start(t testing.TB) *Server {
	s := New()
	listener := httptest.NewServer(s)
	s.url, s.receiptWait = listener.URL, patientWait
	t.Cleanup(func() {
		close(s.closing)
		s.Drop()
		listener.Close()
	})
	return s
}

// APIURL is the policy's api_url.
func (s *Server) APIURL() string { return s.url + "/api/" }

// WebhookURL is the address of a webhook that posts to the channel.
func (s *Server) WebhookURL(channel string) string {
	return s.url + webhookPath + strings.TrimPrefix(channel, "#")
}

// Inject adds a fault. The first that matches a request applies.
func (s *Server) Inject(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, f)
}

// Heal removes all faults.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

// Requests lists every call so far, failed ones too.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Messages lists what people would see now, replies too, in the order posted.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.workspace.messages)
}

// Ephemeral lists the messages that only one user sees, in the order posted.
func (s *Server) Ephemeral() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.workspace.ephemeral)
}

// Delete removes a message, as a person might.
func (s *Server) Delete(timestamp string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workspace.messages = slices.DeleteFunc(s.workspace.messages, func(m Message) bool { return m.Timestamp == timestamp })
}

// RoundTrip serves a request without a network.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r.Clone(r.Context()))
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == socketPath {
		s.serveSocket(w, r)
		return
	}
	if r.Method != http.MethodPost {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	request, outcome := s.handle(read(r))
	if outcome.Hang {
		select {
		case <-r.Context().Done():
		case <-s.closing:
		}
		return
	}
	s.respond(w, request, outcome)
}

// handle returns the request as recorded, and how to answer: a zero Fault is success.
func (s *Server) handle(request Request, code string) (Request, Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request.At = time.Now()
	channelByID := resolveChannel(&request.Message)
	outcome, faulty := s.takeFault(request)
	if !faulty || outcome.Accept {
		own := Fault{Code: code}
		if code == "" && request.Method != OpenConnections {
			own = s.workspace.apply(&request, channelByID)
		}
		if !faulty {
			outcome = own
		}
	}
	switch {
	case outcome.Hang:
		request.Answer = "hang"
	case outcome.Status != 0:
		request.Answer = strconv.Itoa(outcome.Status)
	case outcome.Code != "":
		request.Answer = outcome.Code
	default:
		request.Answer = OK
	}
	s.requests = append(s.requests, request)
	return request, outcome
}

func (s *Server) takeFault(request Request) (Fault, bool) {
	i := slices.IndexFunc(s.faults, func(f Fault) bool {
		return (f.Method == "" || f.Method == request.Method) && (f.Channel == "" || strings.TrimPrefix(f.Channel, "#") == request.Channel)
	})
	if i < 0 {
		return Fault{}, false
	}
	fault := s.faults[i]
	if fault.Times == 1 {
		s.faults = slices.Delete(s.faults, i, i+1)
	} else if fault.Times > 1 {
		s.faults[i].Times--
	}
	return fault, true
}

// read decodes a call, and returns Slack's error code if it is malformed or unauthorized.
func read(r *http.Request) (Request, string) {
	method, isAPI := strings.CutPrefix(r.URL.Path, "/api/")
	if !isAPI {
		return readWebhook(r)
	}
	request := Request{Method: method}
	if r.ParseForm() != nil {
		return request, "invalid_form_data"
	}
	form := r.PostForm
	request.Message = Message{
		Channel: form.Get("channel"), Timestamp: form.Get("ts"), Thread: form.Get("thread_ts"), Text: form.Get("text"), User: form.Get("user"),
		Broadcast: form.Get("reply_broadcast") == "true",
		Markdown:  form.Get("mrkdwn") != "false",
		Unfurls:   form.Get("unfurl_links") != "false" || form.Get("unfurl_media") != "false",
	}
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		token = form.Get("token")
	}
	switch {
	case method == OpenConnections:
		return request, checkAppToken(r.Header.Get("Authorization"))
	case method != PostMessage && method != Update && method != PostEphemeral:
		return request, "unknown_method"
	case token == "":
		return request, "not_authed"
	case token != Token:
		return request, "invalid_auth"
	case form.Get("blocks") != "" && json.Unmarshal([]byte(form.Get("blocks")), &request.Blocks) != nil:
		return request, "invalid_blocks_format"
	}
	return request, request.check()
}

func readWebhook(r *http.Request) (Request, string) {
	channel, known := strings.CutPrefix(r.URL.Path, webhookPath)
	request := Request{Method: Webhook}
	payload := struct {
		Text        string  `json:"text"`
		Blocks      []Block `json:"blocks"`
		Markdown    bool    `json:"mrkdwn"`
		UnfurlLinks bool    `json:"unfurl_links"`
		UnfurlMedia bool    `json:"unfurl_media"`
	}{Markdown: true, UnfurlLinks: true, UnfurlMedia: true}
	body, err := io.ReadAll(r.Body)
	switch {
	case !known:
		return request, "no_service"
	case err != nil || json.Unmarshal(body, &payload) != nil:
		return request, "invalid_payload"
	}
	request.Message = Message{
		Channel: channel, Text: payload.Text, Blocks: payload.Blocks,
		Markdown: payload.Markdown, Unfurls: payload.UnfurlLinks || payload.UnfurlMedia,
	}
	return request, request.check()
}

// respond answers as Slack does: the API in JSON with status 200, a webhook in
// bare text with a status that fits.
func (s *Server) respond(w http.ResponseWriter, request Request, outcome Fault) {
	if outcome.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((outcome.RetryAfter+time.Second-1)/time.Second)))
	}
	switch {
	case outcome.Status != 0:
		http.Error(w, outcome.Code, outcome.Status)
	case request.Method == Webhook && outcome.Code == "":
		_, _ = io.WriteString(w, OK)
	case request.Method == Webhook:
		http.Error(w, outcome.Code, webhookStatus(outcome.Code))
	case outcome.Code != "":
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"ok":false,"error":%q}`, outcome.Code)
	case request.Method == OpenConnections:
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"ok":true,"url":%q}`, s.newSocketURL())
	case request.Method == PostEphemeral:
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"ok":true,"message_ts":%q}`, request.Timestamp)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"ok":true,"channel":%q,"ts":%q}`, channelID(request.Channel), request.Timestamp)
	}
}

func webhookStatus(code string) int {
	switch code {
	case "invalid_token", "action_prohibited", "token_revoked":
		return http.StatusForbidden
	case "no_service", "channel_not_found":
		return http.StatusNotFound
	case "channel_is_archived":
		return http.StatusGone
	}
	return http.StatusBadRequest
}
