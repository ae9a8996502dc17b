package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/explanation"
	"github.com/keyheat/keyheat/internal/explain/review"
	"github.com/keyheat/keyheat/internal/state/grouping"
	"github.com/keyheat/keyheat/internal/state/status"
)

// A sourceState goes with every answer, since an empty list from a source that
// nobody watches is not good news.
type sourceState struct {
	Source    string       `json:"source"`
	State     status.State `json:"state"`
	At        time.Time    `json:"at,omitzero"`
	Published time.Time    `json:"published,omitzero"`
}

func stateOf(s status.Source) sourceState { return sourceState{s.Source, s.State, s.At, s.Published} }

// sources returns every source, with who is on its incidents and what silences them.
func (h handlers) sources(now time.Time) []status.Source {
	sources := h.Board.Sources(h.Policy.Get(), now)
	for i := range sources {
		sources[i].Incidents = h.Decisions.AnnotateAll(sources[i].Incidents, now)
	}
	return sources
}

// relate fills in what is related to some incidents, of those that are firing or have lately resolved.
func (h handlers) relate(incidents ...[]alert.Incident) {
	var all, present []*alert.Incident
	for _, list := range incidents {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	for _, s := range h.Board.Latest() {
		for i := range s.Incidents {
			present = append(present, &s.Incidents[i])
		}
	}
	grouping.RelateAll(h.Policy.Get(), all, present)
}

// chosenSources returns the source that the request names, or else all that its token covers.
// It answers the request itself when there is no such source.
func (h handlers) chosenSources(w http.ResponseWriter, r *http.Request) ([]status.Source, bool) {
	sources := slices.DeleteFunc(h.sources(time.Now()), func(s status.Source) bool { return !inScope(r, s.Source) })
	name := r.URL.Query().Get("source")
	if name == "" {
		return sources, true
	}
	i := slices.IndexFunc(sources, func(s status.Source) bool { return s.Source == name })
	switch {
	case len(sources) == 0:
		refuse(w, http.StatusNotFound, "no source %q is watched here", name)
		return nil, false
	case i < 0:
		refuse(w, http.StatusNotFound, "no source %q, only %s", name, namesOf(sources))
		return nil, false
	}
	return sources[i : i+1], true
}

// oneSource answers the request itself unless it is about one source.
func (h handlers) oneSource(w http.ResponseWriter, r *http.Request) (status.Source, bool) {
	sources, ok := h.chosenSources(w, r)
	if ok && len(sources) == 1 {
		return sources[0], true
	}
	if ok {
		refuse(w, http.StatusBadRequest, "choose one of %s with ?source=", namesOf(sources))
	}
	return status.Source{}, false
}

func namesOf(sources []status.Source) string {
	names := make([]string, len(sources))
	for i, s := range sources {
		names[i] = s.Source
	}
	return strings.Join(names, ", ")
}

type refusal struct {
	Error string `json:"error"`
}

// refuse answers with JSON, unless the writer has a form of its own, as a page's and OTLP's have.
func refuse(w http.ResponseWriter, code int, format string, args ...any) {
	why := phrase.Printable(fmt.Sprintf(format, args...), maxEchoedRunes)
	if own, ok := w.(interface{ refuse(code int, why string) }); ok {
		own.refuse(code, why)
		return
	}
	respond(w, code, refusal{why})
}

type answer interface {
	incidentList | incidentStory | topKeys | topGroups | keyStory | silenceList | policyList | alert.Silence | alert.Acknowledgement | partialPost | matchAnswer |
		explanation.Explanation | review.List | refusal
}

func respond[T answer](w http.ResponseWriter, code int, answer T) {
	body, err := json.Marshal(answer)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(append(body, '\n'))
}
