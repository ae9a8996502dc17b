package web

import (
	"io"
	"net/http"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/timetext"
	"github.com/keyheat/keyheat/internal/web/page"
)

const maxKeptCards = 50

func (h handlers) statusPage(w http.ResponseWriter, r *http.Request) {
	asked, ok := h.overviewAsked(w, r)
	if !ok {
		return
	}
	live := h.live(r)
	if !asked.At.IsZero() {
		past, code := page.PastOf(live, asked), http.StatusOK
		if !past.OnRecord {
			code = http.StatusNotFound
		}
		h.render(w, code, past.Write)
		return
	}
	var incidents [][]alert.Incident
	for _, s := range live.Sources {
		incidents = append(incidents, s.Incidents)
	}
	h.relate(incidents...)
	h.render(w, http.StatusOK, func(out io.Writer) error { return page.WriteLive(out, live, asked) })
}

// overviewAsked answers the request itself if it cannot be met.
func (h handlers) overviewAsked(w http.ResponseWriter, r *http.Request) (asked page.Overview, ok bool) {
	query := r.URL.Query()
	asked = page.Overview{Source: query.Get("source"), Shown: query.Get("shown"), Keep: query["keep"][:min(len(query["keep"]), maxKeptCards)]}
	if span := query.Get("span"); span != "" {
		var err error
		if asked.Span, err = timetext.ParseDuration(span); err != nil {
			refuse(w, http.StatusBadRequest, "span: %v", err)
			return asked, false
		}
	}
	if query.Get("at") == "" {
		return asked, true
	}
	asked.At, ok = pastTimeIn(w, r, time.Now())
	return asked, ok && loaded(w, r, "past loads", h.Loading.Loads) && loaded(w, r, "past incidents", h.Loading.Incidents)
}
