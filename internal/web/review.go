package web

import (
	"io"
	"net/http"
	"time"

	"github.com/keyheat/keyheat/internal/explain/review"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/web/page"
)

func (h handlers) reviews(w http.ResponseWriter, r *http.Request) {
	if reviews, ok := h.review(w, r, h.Policy.Get().Sources); ok {
		respond(w, http.StatusOK, review.List{Reviews: reviews})
	}
}

func (h handlers) reviewPage(w http.ResponseWriter, r *http.Request) {
	if reviews, ok := h.review(w, r, h.Policy.Get().Sources[:1]); ok {
		h.render(w, http.StatusOK, func(out io.Writer) error {
			return page.WriteReview(out, h.live(r), reviews[0], r.URL.Query().Get("since"))
		})
	}
}

// review is of the source that the request names, or else of those given. It answers the request itself if it cannot.
func (h handlers) review(w http.ResponseWriter, r *http.Request, sources []*policy.Source) (reviews []review.Review, ok bool) {
	now, records := time.Now(), review.Records{Policy: h.Policy.Get(), History: h.History, Decisions: h.Decisions}
	if name := r.URL.Query().Get("source"); name != "" {
		source, err := records.Policy.Source(name)
		if err != nil {
			refuse(w, http.StatusNotFound, "%v", err)
			return nil, false
		}
		sources = []*policy.Source{source}
	}
	since, ok := sinceIn(w, r, now)
	if !ok || !loaded(w, r, "past incidents", h.Loading.Incidents) || !loaded(w, r, "past loads", h.Loading.Loads) || !loaded(w, r, "silences", h.Loading.Decisions) {
		return nil, false
	}
	for _, source := range sources {
		reviews = append(reviews, review.Of(source, records, since, now))
	}
	return reviews, true
}
