package web

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/web/exporter"
	"github.com/keyheat/keyheat/internal/web/page"
)

const maxEchoedRunes = 300

type handlers struct{ Options }

func routes(o Options) http.Handler {
	h := handlers{o}
	// Each path has its own allowance, so that a crowd on the page cannot cost a scrape.
	guarded := func(inFlight int, next http.Handler) http.Handler {
		return requireToken(o.Policy.HTTP.Tokens, limitInFlight(inFlight, next))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", h.ready)
	mux.Handle("GET /metrics", guarded(maxRenders, h.metrics()))
	mux.Handle("GET /{$}", guarded(maxRenders, gzhttp.GzipHandler(http.HandlerFunc(h.page))))
	mux.Handle("GET /api/v1/incidents", guarded(maxAPICalls, http.HandlerFunc(h.incidents)))
	mux.Handle("GET /api/v1/top", guarded(maxAPICalls, http.HandlerFunc(h.top)))
	mux.Handle("GET /api/v1/hotlist", guarded(maxAPICalls, http.HandlerFunc(h.hotlist)))
	mux.Handle("POST /api/v1/changes", limitInFlight(maxPosts, limitBody(http.HandlerFunc(h.changes))))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache, private")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func (h handlers) ready(w http.ResponseWriter, _ *http.Request) {
	if h.Ready != nil {
		if err := h.Ready(); err != nil {
			http.Error(w, "not ready: "+alert.Printable(err.Error(), maxEchoedRunes), http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = fmt.Fprintln(w, "ready")
}

func (h handlers) metrics() http.Handler {
	board := prometheus.NewRegistry()
	board.MustRegister(exporter.New(h.Policy, h.Board, h.Version))
	return promhttp.HandlerFor(prometheus.Gatherers{h.Metrics.Registry, board}, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(h.Log.Handler(), slog.LevelWarn),
	})
}

func (h handlers) page(w http.ResponseWriter, r *http.Request) {
	now := time.Now()
	var html bytes.Buffer
	err := page.WriteLive(&html, page.Live{
		Board: h.Board, Sources: h.Board.Sources(h.Policy, now), Chosen: r.URL.Query().Get("source"), Now: now, Version: h.Version,
	})
	if err != nil {
		h.Log.Error("cannot render the status page", "error", err)
		http.Error(w, "cannot render the status page; see this replica's log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// The page carries the rest of its policy, as a report must; this part works only in a header.
	w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
	_, _ = html.WriteTo(w)
}

func (h handlers) changes(w http.ResponseWriter, r *http.Request) {
	if h.Changes == nil {
		refuse(w, http.StatusNotFound, "this endpoint is off: set changes.secret in the policy")
		return
	}
	h.Changes.ServeHTTP(w, r)
}
