package web

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/keyheat/keyheat/internal/explain/postmortem"
	"github.com/keyheat/keyheat/internal/web/page"
)

// incidentPage serves the draft of a post-mortem too, since a route's wildcard cannot have a suffix.
func (h handlers) incidentPage(w http.ResponseWriter, r *http.Request) {
	id, asDraft := strings.CutSuffix(r.PathValue("id"), ".md")
	updates, err := h.story(r, id)
	if len(updates) == 0 {
		code, why := http.StatusNotFound, "Incidents are kept for 30 days, and by keyheat watch only until it stops."
		if err != nil {
			code, why = http.StatusServiceUnavailable, fmt.Sprintf("Past incidents are not available: %v.", err)
		}
		h.render(w, code, func(out io.Writer) error { return page.WriteNoIncident(out, h.live(r), id, why) })
		return
	}
	if asDraft { // which will not refresh, as the page does; without these two, it still has the latest updates
		_, _ = await(r, h.Loading.Loads), await(r, h.Loading.Decisions)
	}
	live := h.live(r)
	record := postmortem.Of(updates[len(updates)-1], h.History.Stories.Of(id, updates), h.Decisions, live.Now)
	if asDraft {
		w.Header().Set("Content-Type", "text/markdown; charset=utf-8")
		_, _ = io.WriteString(w, record.Draft(live.Policy.Notify.StatusURL))
		return
	}
	h.render(w, http.StatusOK, func(out io.Writer) error { return page.WriteIncident(out, live, record, h.firing()) })
}
