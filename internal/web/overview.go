package web

import (
	"io"
	"net/http"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/web/page"
)

func (h handlers) statusPage(w http.ResponseWriter, r *http.Request) {
	live, query := h.live(r), r.URL.Query()
	var incidents [][]alert.Incident
	for _, s := range live.Sources {
		incidents = append(incidents, s.Incidents)
	}
	h.relate(incidents...)
	chosen := query.Get("source")
	if chosen != "" && !slices.ContainsFunc(live.Sources, func(s status.Source) bool { return s.Source == chosen }) {
		h.render(w, http.StatusNotFound, func(out io.Writer) error { return page.WriteNoSource(out, live, chosen) })
		return
	}
	h.render(w, http.StatusOK, func(out io.Writer) error { return page.WriteLive(out, live, chosen, query["keep"]) })
}
