package web

import (
	"encoding/base64"
	"net/http"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/history"
)

// A keyStory is all that is known of one key.
type keyStory struct {
	Stale bool `json:"stale"`
	sourceState
	Key       string      `json:"key"` // as it is stored, without what is redacted
	KeyBase64 string      `json:"key_base64,omitempty"`
	Rule      *alert.Rule `json:"rule,omitempty"`
	By        string      `json:"by"`
	Now       *keyNow     `json:"now,omitempty"` // in the latest window
	history.KeyPast
	Incidents        []alert.Incident `json:"incidents"`
	OmittedIncidents int              `json:"omitted_incidents,omitempty"`
}

type keyNow struct {
	Listed    bool    `json:"listed"`
	Low       float64 `json:"low"`
	High      float64 `json:"high"`
	Partition string  `json:"partition,omitempty"`
}

func (h handlers) keys(w http.ResponseWriter, r *http.Request) {
	now, p := time.Now(), h.Policy.Get()
	s, by, ok := h.sourceAndMeasure(w, r)
	if !ok {
		return
	}
	since, ok := timeIn(w, r, "since", now)
	if !ok {
		return
	}
	key, ok := keyIn(w, r)
	if !ok || !loaded(w, r, "past incidents", h.Loading.Incidents) || !loaded(w, r, "past top keys", h.Loading.Loads) {
		return
	}
	story := keyStory{Stale: rankingOf(s, by).Stale, sourceState: stateOf(s), By: by.String()}
	if source, err := p.Source(s.Source); err == nil { // another replica's policy may have a source that this one's lacks
		stored := place.Key(source, p.Secret(), key)
		story.Rule = source.ShownRule(source.StoredKeyOfTyped(key, stored, now), now)
		key = stored
	}
	story.Key, story.KeyBase64 = phrase.SpellKey(key)
	if !s.At.IsZero() && s.Shows(by) {
		row, listed := s.LookUp(story.Key, story.KeyBase64, by)
		story.Now = &keyNow{listed, row.Low, row.High, row.Partition}
	}
	story.KeyPast = h.History.Loads.Key(s.Source, story.Key, story.KeyBase64, by, since, now)
	wanted := history.Query{Since: since, Keys: map[string]string{s.Source: story.Key}, Exact: true, Limit: maxListedIncidents}
	story.Incidents, story.OmittedIncidents = h.History.Incidents.Find(wanted, now)
	story.Incidents = h.Decisions.AnnotateAll(story.Incidents, now)
	respond(w, http.StatusOK, story)
}

func keyIn(w http.ResponseWriter, r *http.Request) (string, bool) {
	key := r.URL.Query().Get("key")
	exact, err := base64.StdEncoding.DecodeString(r.URL.Query().Get("key_base64"))
	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, "key_base64: %v", err)
	case len(exact) > 0:
		return string(exact), true
	case key == "":
		refuse(w, http.StatusBadRequest, "name a key with ?key=")
	default:
		return key, true
	}
	return "", false
}
