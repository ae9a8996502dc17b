package web

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/keyheat/keyheat/internal/web/page"
)

func (h handlers) live(r *http.Request) page.Live {
	now := time.Now()
	return page.Live{
		Board: h.Board, Sources: h.sources(now), Policy: h.Policy.Get(), Decisions: h.Decisions,
		History: h.History,
		Reload:  h.reloadStatus(), Loading: h.Loading, TakesWrites: h.takesWrites(r), Now: now, Version: h.Version,
	}
}

func (h handlers) incidentsPage(w http.ResponseWriter, r *http.Request) {
	found, omitted, ok := h.pastIncidents(w, r)
	if !ok {
		return
	}
	query := h.withKeyHidden(r.URL.Query())
	search := page.Search{Source: query.Get("source"), Key: query.Get("key"), Since: query.Get("since"), Found: found, Omitted: omitted}
	h.render(w, http.StatusOK, func(out io.Writer) error { return page.WriteSearch(out, h.live(r), search) })
}

func (h handlers) render(w http.ResponseWriter, code int, write func(io.Writer) error) {
	var html bytes.Buffer
	if err := write(&html); err != nil {
		h.Log.Error("cannot render the status page", "error", err)
		http.Error(w, "cannot render the status page; see this replica's log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// The page carries the rest of its policy, as a report must; this part works only in a header.
	w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
	w.WriteHeader(code)
	_, _ = html.WriteTo(w)
}
