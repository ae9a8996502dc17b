// Package keyheattest is a stand-in keyheat for the client library's tests. Its
// clients reach it in memory, so it also works under testing/synctest.
package keyheattest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// Source is the one source that a Server has.
const Source = "shop"

// The paths that a Server answers.
const (
	RecordsPath = "/api/v1/records"
	HotlistPath = "/api/v1/hotlist"
	MatchPath   = "/api/v1/hotlist/match"
)

// A Server holds a hotlist, and keeps what is posted to it. It fails its test if a
// client breaks the wire's rules.
type Server struct {
	t testing.TB

	mu        sync.Mutex
	clients   []*core.Client
	entries   []Entry
	records   []Record
	asked     [][]string
	calls     map[string]int
	overrides map[string]http.HandlerFunc
}

// New returns a server with an empty hotlist.
func New(t testing.TB) *Server {
	return &Server{t: t, calls: map[string]int{}, overrides: map[string]http.HandlerFunc{}}
}

// Config returns the configuration of a client of s.
func (s *Server) Config() client.Config {
	return client.Config{URL: "http://127.0.0.1:1", Source: Source, HTTPClient: &http.Client{Transport: s}}
}

// NewClient returns a client that already follows the hotlist, posts on each whole second from now, and is closed with the test.
func (s *Server) NewClient(edits ...func(*client.Config)) *client.Client {
	s.t.Helper()
	cfg := s.Config()
	for _, edit := range edits {
		edit(&cfg)
	}
	started, err := core.Start(core.Config(cfg), time.Second)
	c := (*client.Client)(started)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = c.Close() })
	s.mu.Lock()
	s.clients = append(s.clients, (*core.Client)(c))
	s.mu.Unlock()
	_ = (*core.Client)(c).Poll(context.Background()) // fails only if the test has overridden it
	return c
}

// Override has handler answer path in the server's place, until it is called with nil.
func (s *Server) Override(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overrides[path] = handler
}

// Calls returns how many requests path has had.
func (s *Server) Calls(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[path]
}

// RoundTrip answers a request in memory.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.calls[r.URL.Path]++
	override := s.overrides[r.URL.Path]
	s.mu.Unlock()

	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	switch route := r.Method + " " + r.URL.Path; {
	case override != nil:
		override(w, r)
	case r.URL.Query().Get("source") != Source:
		http.NotFound(w, r)
	case route == "POST "+RecordsPath:
		s.TakeRecords(w, r)
	case route == "GET "+HotlistPath:
		s.ServeHotlist(w, r)
	case route == "POST "+MatchPath:
		s.serveMatches(w, r)
	default:
		s.t.Errorf("keyheattest: no route for %s", route)
		http.NotFound(w, r)
	}
}

// eachClient runs step on the clients that NewClient made.
func (s *Server) eachClient(step func(*core.Client, context.Context) error) {
	s.t.Helper()
	s.mu.Lock()
	clients := slices.Clone(s.clients)
	s.mu.Unlock()
	for _, c := range clients {
		if err := step(c, context.Background()); err != nil {
			s.t.Errorf("keyheattest: %v", err)
		}
	}
}
