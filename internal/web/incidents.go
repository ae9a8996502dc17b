package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
)

const maxListedIncidents = 500

var pastParameters = []string{"source", "state", "since", "key"}

type incidentList struct {
	Stale     bool             `json:"stale"`
	Sources   []sourceState    `json:"sources"`
	Incidents []alert.Incident `json:"incidents"`
	Omitted   int              `json:"omitted,omitempty"` // older ones
}

// An incidentStory is an incident's latest update, with all those that are kept.
type incidentStory struct {
	alert.Incident
	Updates []alert.Incident `json:"updates"` // oldest first
	// Acknowledgements has all that it has had, oldest first. Some may have lapsed.
	Acknowledgements []alert.Acknowledgement `json:"acknowledgements,omitempty"`
}

func (h handlers) incidents(w http.ResponseWriter, r *http.Request) {
	sources, ok := h.chosenSources(w, r)
	if !ok {
		return
	}
	state, ok := stateIn(w, r)
	if !ok {
		return
	}
	list := incidentList{Incidents: presentIncidents(sources, state)}
	for _, s := range sources {
		list.Stale = list.Stale || s.State != status.Live
		list.Sources = append(list.Sources, stateOf(s))
	}
	if searches(r) {
		if !hasOnly(w, r, pastParameters...) {
			return
		}
		list.Incidents, list.Omitted, ok = h.pastIncidents(w, r)
	}
	if ok {
		h.relate(list.Incidents)
		respond(w, http.StatusOK, list)
	}
}

// searches reports that a request for incidents is one for the history.
func searches(r *http.Request) bool { return r.URL.Query().Has("since") || r.URL.Query().Has("key") }

func stateIn(w http.ResponseWriter, r *http.Request) (alert.State, bool) {
	state := alert.State(r.URL.Query().Get("state"))
	known := state == "" || state == alert.Firing || state == alert.Resolved
	if !known {
		refuse(w, http.StatusBadRequest, "unknown state %q: use %s or %s", state, alert.Firing, alert.Resolved)
	}
	return state, known
}

// presentIncidents lists the firing ones, and then the latest resolved.
func presentIncidents(sources []status.Source, state alert.State) []alert.Incident {
	firing, resolved := []alert.Incident{}, []alert.Incident{}
	for _, s := range sources {
		if state != alert.Resolved {
			firing = append(firing, s.Firing()...)
		}
		for _, in := range s.Incidents {
			if in.State == alert.Resolved && state != alert.Firing {
				resolved = append(resolved, in)
			}
		}
	}
	return append(firing, resolved...)
}

// pastIncidents searches the history. It answers the request itself if it cannot.
func (h handlers) pastIncidents(w http.ResponseWriter, r *http.Request) (found []alert.Incident, omitted int, ok bool) {
	now, query := time.Now(), r.URL.Query()
	state, ok := stateIn(w, r)
	if !ok {
		return nil, 0, false
	}
	since, ok := timeIn(w, r, "since", now)
	if !ok {
		return nil, 0, false
	}
	keys, err := history.KeysOf(h.Policy.Get(), query.Get("source"), query.Get("key"))
	if err != nil {
		refuse(w, http.StatusBadRequest, "%v", err)
		return nil, 0, false
	}
	if !loaded(w, r, "past incidents", h.Loading.Incidents) {
		return nil, 0, false
	}
	found, omitted = h.History.Incidents.Find(history.Query{Since: since, State: state, Keys: keys, Limit: maxListedIncidents}, now)
	return h.Decisions.AnnotateAll(found, now), omitted, true
}

func (h handlers) incident(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	updates, err := h.story(r, id)
	switch {
	case len(updates) > 0:
		respond(w, http.StatusOK, incidentStory{h.Decisions.Annotate(updates[len(updates)-1], time.Now()), updates, h.Decisions.Acknowledgements(id)})
	case err != nil:
		refuse(w, http.StatusServiceUnavailable, "past incidents are not available: %v", err)
	default:
		refuse(w, http.StatusNotFound, "no incident %q in the last 30 days", id)
	}
}

// story returns an incident's updates, oldest first. The error says why there may be more.
func (h handlers) story(r *http.Request, id string) ([]alert.Incident, error) {
	err := await(r, h.Loading.Incidents)
	updates := h.updatesOf(id)
	h.relate(updates[max(len(updates)-1, 0):])
	return updates, err
}

func (o Options) updatesOf(id string) []alert.Incident {
	if updates := o.History.Incidents.Updates(id, time.Now()); len(updates) > 0 {
		return updates
	}
	for _, s := range o.Board.Latest() { // which may have heard of it first
		if i := slices.IndexFunc(s.Incidents, func(in alert.Incident) bool { return in.ID == id }); i >= 0 {
			return []alert.Incident{s.Incidents[i]}
		}
	}
	return nil
}

// firing goes by the history as well as the board, since either may hear of an incident first.
func (o Options) firing() []alert.Incident {
	firing := o.History.Incidents.Firing(time.Now())
	for _, s := range o.Board.Latest() {
		for _, in := range s.Incidents {
			if _, known := o.History.Incidents.Latest(in.ID, time.Now()); !known && in.State == alert.Firing {
				firing = append(firing, in)
			}
		}
	}
	return firing
}
