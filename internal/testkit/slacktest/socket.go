package slacktest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// SocketSecret is the part of each WebSocket's URL that must never be logged.
const SocketSecret = "StandInSocketTicket"

const (
	socketPath     = "/link/"
	maxConnections = 10
	pingInterval   = 10 * time.Second
)

type sockets struct {
	issued   int
	tickets  map[string]bool // each opens one connection
	open     []*socket       // oldest first
	sent     int
	receipts map[string]chan struct{} // by envelope id
}

type socket struct {
	writing sync.Mutex
	conn    *websocket.Conn
}

type frame struct {
	Type        string        `json:"type"`
	Connections int           `json:"num_connections,omitempty"`
	Reason      string        `json:"reason,omitempty"`
	Envelope    string        `json:"envelope_id,omitempty"`
	Payload     *blockActions `json:"payload,omitempty"`
}

func (c *socket) send(f frame) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.conn.WriteJSON(f)
}

// checkAppToken takes a header, since apps.connections.open takes no token in a form.
func checkAppToken(authorization string) string {
	switch authorization {
	case "Bearer " + AppToken:
		return ""
	case "Bearer " + Token:
		return "not_allowed_token_type"
	case "":
		return "not_authed"
	}
	return "invalid_auth"
}

func (s *Server) newSocketURL() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sockets.tickets == nil {
		s.sockets.tickets, s.sockets.receipts = map[string]bool{}, map[string]chan struct{}{}
	}
	s.sockets.issued++
	ticket := fmt.Sprint(SocketSecret, s.sockets.issued)
	s.sockets.tickets[ticket] = true
	return "ws" + strings.TrimPrefix(s.url, "http") + socketPath + "?ticket=" + ticket
}

func (s *Server) redeem(ticket string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.sockets.tickets, ticket)
	return s.sockets.tickets[ticket]
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if !s.redeem(r.URL.Query().Get("ticket")) {
		http.Error(w, "invalid_ticket", http.StatusUnauthorized)
		return
	}
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	c := &socket{conn: conn}
	defer s.remove(c)
	if s.greet(c) != nil {
		return
	}
	ended := make(chan struct{})
	defer close(ended)
	go c.ping(ended)
	for {
		var receipt frame
		if conn.ReadJSON(&receipt) != nil {
			return
		}
		s.mu.Lock()
		if awaited, ok := s.sockets.receipts[receipt.Envelope]; ok {
			close(awaited)
			delete(s.sockets.receipts, receipt.Envelope)
		}
		s.mu.Unlock()
	}
}

// greet counts a connection among the open ones, or turns it away.
func (s *Server) greet(c *socket) error {
	c.writing.Lock() // so that no press goes before the hello
	defer c.writing.Unlock()
	s.mu.Lock()
	count := len(s.sockets.open) + 1
	if count <= maxConnections {
		s.sockets.open = append(s.sockets.open, c)
	}
	s.mu.Unlock()
	if count > maxConnections {
		return errors.Join(errors.New("too many"), c.conn.WriteJSON(frame{Type: "disconnect", Reason: "too_many_websockets"}))
	}
	return c.conn.WriteJSON(frame{Type: "hello", Connections: count})
}

func (c *socket) ping(ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(pingInterval):
			_ = c.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(pingInterval)) // the reader meets any failure too
		}
	}
}

func (s *Server) remove(c *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets.open = slices.DeleteFunc(s.sockets.open, func(other *socket) bool { return other == c })
	c.conn.Close()
}

func (s *Server) openSockets() []*socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sockets.open)
}

// Connections counts the open WebSockets.
func (s *Server) Connections() int { return len(s.openSockets()) }

// Disconnect asks each connection to go, for a reason such as refresh_requested, and closes it.
func (s *Server) Disconnect(reason string) {
	for _, c := range s.openSockets() {
		_ = c.send(frame{Type: "disconnect", Reason: reason}) // it may have gone already
		s.remove(c)
	}
}

// Drop closes each connection without a word.
func (s *Server) Drop() {
	for _, c := range s.openSockets() {
		s.remove(c)
	}
}

// Dial reaches the WebSocket without a network, as RoundTrip does the API.
func (s *Server) Dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() { _ = http.Serve(&oneConnection{far}, s) }() // it returns once it has taken the connection
	return near, nil
}

type oneConnection struct{ conn net.Conn }

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*oneConnection) Close() error   { return nil }
func (*oneConnection) Addr() net.Addr { return &net.TCPAddr{} }
