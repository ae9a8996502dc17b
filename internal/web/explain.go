package web

import (
	"errors"
	"net/http"
	"time"

	"github.com/keyheat/keyheat/internal/explain/explanation"
)

func (h handlers) explain(w http.ResponseWriter, r *http.Request) {
	source, ok := h.oneSource(w, r)
	if !ok {
		return
	}
	at, ok := timeIn(w, r, "at", time.Now())
	if !ok || !at.IsZero() && !loaded(w, r, "past spells", h.Loading.Loads) {
		return
	}
	e, err := explanation.Of(source, h.History, at, time.Now())
	switch {
	case errors.Is(err, explanation.ErrFuture):
		refuse(w, http.StatusBadRequest, "at: %v", err)
	case err != nil:
		refuse(w, http.StatusNotFound, "%v", err)
	default:
		e.NoteMissingHistory(h.Loading.Loads.Problem())
		respond(w, http.StatusOK, e)
	}
}
