//go:build integration

package browser

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/web"
)

// A site is the real HTTP server, over a state that the test prepares.
type site struct {
	web.Options
	URL string // with no final slash

	t           *testing.T
	interceptor atomic.Pointer[interceptor]
}

// An interceptor sees each request before the server does, and reports whether it has answered.
type interceptor func(http.ResponseWriter, *http.Request) (handled bool)

func newSite(t *testing.T, sources ...string) *site {
	t.Helper()
	p := policy.Default(sources[0])
	for _, name := range sources[1:] {
		p.Sources = append(p.Sources, policy.Default(name).Sources...)
	}
	s := &site{t: t, Options: web.Options{
		Listen: "127.0.0.1:0", Policy: policy.NewCurrent(p), Board: status.NewBoard(), Decisions: oncall.NewDecisions(),
		History: history.New(), Metrics: telemetry.New(), Version: "test",
	}}
	server, err := web.New(s.Options)
	testkit.Must(t, err)
	ended := make(chan error)
	go func() { ended <- server.Run(t.Context()) }()
	t.Cleanup(func() { testkit.Must(t, <-ended) })

	address, err := url.Parse(server.URL())
	testkit.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport = &http.Transport{DisableKeepAlives: true} // or the server waits for its spare connections as it stops
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := s.interceptor.Load(); intercept == nil || *intercept == nil || !(*intercept)(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	s.URL = front.URL
	return s
}

// intercept takes nil to stop.
func (s *site) intercept(i interceptor) { s.interceptor.Store(&i) }

// put makes a snapshot the present one, for longer than a test lasts.
func (s *site) put(snapshot status.Snapshot) {
	snapshot.Expires = time.Now().Add(time.Hour)
	s.Board.Put(snapshot)
	for _, in := range snapshot.Incidents {
		s.History.Incidents.Add(in, in.At)
	}
}

// record fills the history as one source's detector would have, with a window at each step from one time to another.
func (s *site) record(from, to time.Time, every time.Duration, window func(at time.Time) status.Snapshot) {
	s.t.Helper()
	var recorder *history.Recorder
	for at := from; !at.After(to); at = at.Add(every) {
		snapshot := window(at)
		if recorder == nil {
			recorder = history.NewRecorder(snapshot.Source, s.History.Loads)
		}
		recorder.Add(&snapshot, time.Now())
		for _, in := range snapshot.Incidents {
			s.History.Incidents.Add(in, in.At)
		}
		s.store(recorder.Due(time.Now()))
	}
	s.store(recorder.Rest(time.Now()))
}

func (s *site) recordSpells(source string, spells ...decision.Spell) {
	s.t.Helper()
	recorder := history.NewHarmRecorder(source)
	recorder.Add(spells)
	s.store(recorder.Due(time.Now()))
}

func (s *site) store(records []history.Record, err error) {
	s.t.Helper()
	testkit.Must(s.t, err)
	for _, record := range records {
		testkit.Must(s.t, s.History.Put(record, time.Now()))
	}
}

// changePolicy gives change a shallow copy.
func (s *site) changePolicy(change func(*policy.Policy)) {
	p := *s.Policy.Get()
	change(&p)
	s.Policy.Set(&p)
}

func (s *site) requireToken(token string) {
	s.changePolicy(func(p *policy.Policy) { p.HTTP.Tokens = []string{token} })
}
