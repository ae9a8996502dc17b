package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/web/exporter"
)

const maxEchoedRunes = 300

type handlers struct {
	Options
	unpacker  *unpacker
	startedAt time.Time
}

func routes(o Options) http.Handler {
	h := handlers{o, newUnpacker(), time.Now().UTC()}
	mux := http.NewServeMux()
	// Each path has its own allowance, so that a crowd on the page cannot cost a scrape.
	read := func(pattern string, inFlight int, next http.Handler) {
		mux.Handle(pattern, h.requireToken(ignoreBody(limitInFlight(inFlight, next))))
	}
	write := func(pattern string, next http.Handler) {
		mux.Handle(pattern, h.requireToken(h.guardWrite(limitBodies(otherBodies, limitInFlight(maxPosts, next)))))
	}
	page := func(pattern string, inFlight int, next http.HandlerFunc) {
		mux.Handle(pattern, h.asPage(limitInFlight(inFlight, h.tidyQuery(next))))
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", h.ready)
	read("GET /metrics", maxRenders, h.metrics())
	page("GET /{$}", maxRenders, h.statusPage)
	page("GET /incidents", maxSearches, h.incidentsPage)
	page("GET /incidents/{id}", maxRenders, h.incidentPage)
	page("GET /keys", maxSearches, h.keyPage)
	page("GET /groups", maxSearches, h.groupPage)
	page("GET /search", maxSearches, h.searchPage)
	page("GET /review", maxReviews, h.reviewPage)
	read("GET /api/v1/incidents", maxAPICalls, limitWhen(searches, maxSearches, http.HandlerFunc(h.incidents)))
	read("GET /api/v1/incidents/{id}", maxRenders, taking(h.incident))
	read("GET /api/v1/top", maxAPICalls, http.HandlerFunc(h.top))
	read("GET /api/v1/keys", maxSearches, taking(h.keys, "source", "key", "key_base64", "by", "since"))
	read("GET /api/v1/explain", maxSearches, taking(h.explain, "source", "at"))
	read("GET /api/v1/review", maxReviews, taking(h.reviews, "source", "since"))
	read("GET /api/v1/silences", maxRenders, taking(h.silences, "source", "state"))
	read("GET /api/v1/policy", maxRenders, taking(h.policies))
	write("POST /api/v1/silences", taking(h.silence))
	write("DELETE /api/v1/silences/{id}", taking(h.expire, "by"))
	write("POST /api/v1/incidents/{id}/ack", taking(h.acknowledge))
	mux.Handle("GET /api/v1/hotlist", h.admitClients(h.requireToken, ignoreBody(limitInFlight(maxAPICalls, http.HandlerFunc(h.hotlist)))))
	mux.Handle("POST /api/v1/hotlist/match", h.admitClients(h.guardRecords, limitBodies(otherBodies, taking(h.match, "source"))))
	posts := newBodyBudget(recordBodies)
	mux.Handle("POST /api/v1/records", h.admitClients(h.guardRecords, posts.limit(taking(h.records, "source"))))
	export := func(path string, next http.HandlerFunc) {
		mux.Handle("POST /otlp/{source}/v1/"+path, speakOTLP(h.admitClients(h.guardRecords, posts.limit(taking(next)))))
	}
	export("logs", h.exportRecords(otlp.Logs))
	export("traces", h.exportRecords(otlp.Spans))
	export("metrics", h.exportMetrics)
	mux.Handle("POST /api/v1/changes", limitBodies(otherBodies, limitInFlight(maxPosts, http.HandlerFunc(h.changes))))
	routed := h.catchStrays(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache, private")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		routed.ServeHTTP(w, r)
	})
}

func (h handlers) ready(w http.ResponseWriter, _ *http.Request) {
	if h.Ready != nil {
		if err := h.Ready(); err != nil {
			http.Error(w, "not ready: "+phrase.Printable(err.Error(), maxEchoedRunes), http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = fmt.Fprintln(w, "ready")
}

func (h handlers) metrics() http.Handler {
	board := prometheus.NewRegistry()
	board.MustRegister(exporter.New(h.sources, h.Policy, h.Version))
	return promhttp.HandlerFor(prometheus.Gatherers{h.Metrics.Registry, board}, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(h.Log.Handler(), slog.LevelWarn),
	})
}

func (h handlers) changes(w http.ResponseWriter, r *http.Request) {
	if h.Changes == nil {
		refuse(w, http.StatusNotFound, "this endpoint is off: set changes.secret in the policy")
		return
	}
	h.Changes.ServeHTTP(w, r)
}
