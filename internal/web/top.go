package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

// A ranking is what the answers about keys and about groups share.
type ranking struct {
	Stale bool `json:"stale"`
	sourceState
	By    string   `json:"by"`
	Total *float64 `json:"total,omitempty"` // absent when the window does not show the measure
	*past
}

// past goes with an answer about an earlier time. Each figure is the highest of any window between From and To.
type past struct {
	From       time.Time         `json:"from"`
	To         time.Time         `json:"to"`
	Partitions []rankedPartition `json:"partitions"`
	// UnlistedAtMost bounds any key that is not listed.
	UnlistedAtMost float64 `json:"unlisted_at_most"`
}

type rankedPartition struct {
	Name     string  `json:"name"`
	Rate     float64 `json:"rate"`
	Strained bool    `json:"strained,omitempty"`
}

type topKeys struct {
	ranking
	Capacity        float64      `json:"capacity,omitempty"`
	KeyError        *float64     `json:"key_error,omitempty"`
	DistinctKeys    uint64       `json:"distinct_keys"`
	DistinctTenants uint64       `json:"distinct_tenants"`
	Keys            []status.Key `json:"keys"`
}

type topGroups struct {
	ranking
	Of     string        `json:"of"`
	Groups []rankedGroup `json:"groups"`
}

type rankedGroup struct {
	Name       string  `json:"name"`
	NameBase64 string  `json:"name_base64,omitempty"`
	Rate       float64 `json:"rate"`
}

func (h handlers) top(w http.ResponseWriter, r *http.Request) {
	s, by, ok := h.sourceAndMeasure(w, r)
	var then *past
	if ok && r.URL.Query().Has("at") {
		s.Snapshot, then, ok = h.snapshotAt(w, r, s, by)
	}
	if !ok {
		return
	}
	ranked := rankingOf(s, by)
	if then != nil {
		ranked.Stale, ranked.past = false, then // the past does not age
	}
	switch of := cmp.Or(r.URL.Query().Get("of"), subject.OfKey); {
	case of == subject.OfKey:
		respond(w, http.StatusOK, topKeysOf(ranked, s, by))
	case slices.Contains(status.GroupKinds, of):
		respond(w, http.StatusOK, topGroupsOf(ranked, s, of, by))
	default:
		refuse(w, http.StatusBadRequest, "cannot rank %q: for of, use %s, %s", of, subject.OfKey, strings.Join(status.GroupKinds, ", "))
	}
}

// sourceAndMeasure answers the request itself unless it is about one source, in a known measure.
func (h handlers) sourceAndMeasure(w http.ResponseWriter, r *http.Request) (status.Source, measure.Measure, bool) {
	source, ok := h.oneSource(w, r)
	by, err := measure.Parse(cmp.Or(r.URL.Query().Get("by"), measure.Requests.String()))
	switch {
	case !ok:
	case err != nil:
		refuse(w, http.StatusBadRequest, "%v", err)
	default:
		return source, by, true
	}
	return status.Source{}, by, false
}

// snapshotAt answers the request itself if nothing is known of the time that it asks about.
func (h handlers) snapshotAt(w http.ResponseWriter, r *http.Request, s status.Source, by measure.Measure) (status.Snapshot, *past, bool) {
	now := time.Now()
	if !hasOnly(w, r, "source", "by", "of", "at") {
		return status.Snapshot{}, nil, false
	}
	at, ok := pastTimeIn(w, r, now)
	if !ok || !loaded(w, r, "past top keys", h.Loading.Loads) {
		return status.Snapshot{}, nil, false
	}
	m, known := h.History.Loads.MomentOf(s, at, 0, now)
	if !known {
		refuse(w, http.StatusNotFound, "nothing is on record for %s at %s: it had no traffic or was not watched, or that is over 7 days ago", s.Source, at.UTC().Format(time.RFC3339))
		return status.Snapshot{}, nil, false
	}
	return m.Snapshot, pastOf(&m.Snapshot, by, m.From, m.To), true
}

// pastTimeIn answers the request itself unless its parameter "at" is a time that has come.
func pastTimeIn(w http.ResponseWriter, r *http.Request, now time.Time) (time.Time, bool) {
	at, ok := timeIn(w, r, "at", now)
	switch {
	case !ok:
	case at.IsZero():
		refuse(w, http.StatusBadRequest, "at: give a time, or leave the parameter out")
	case at.After(now.Add(time.Minute)):
		refuse(w, http.StatusBadRequest, "at: %s has not yet come", at.UTC().Format(time.RFC3339))
	default:
		return at, true
	}
	return at, false
}

func pastOf(s *status.Snapshot, by measure.Measure, from, to time.Time) *past {
	unlisted, _ := s.Bounds("", "", by)
	then := &past{From: from, To: to, Partitions: []rankedPartition{}, UnlistedAtMost: unlisted.High}
	for _, p := range s.Partitions {
		then.Partitions = append(then.Partitions, rankedPartition{p.Name, p.Rates[by], p.Strained})
	}
	slices.SortStableFunc(then.Partitions, func(x, y rankedPartition) int { return cmp.Compare(y.Rate, x.Rate) })
	return then
}

func rankingOf(s status.Source, by measure.Measure) ranking {
	r := ranking{Stale: s.State != status.Live, sourceState: stateOf(s), By: by.String()}
	if s.Shows(by) {
		r.Total = new(s.Total[by])
	}
	return r
}

func topKeysOf(ranked ranking, s status.Source, by measure.Measure) topKeys {
	top := topKeys{
		ranking: ranked, Capacity: s.Capacity[by], DistinctKeys: s.DistinctKeys, DistinctTenants: s.DistinctTenants,
		Keys: append([]status.Key{}, s.Keys[by]...),
	}
	if s.Shows(by) {
		top.KeyError = new(s.KeyError[by])
	}
	return top
}

func topGroupsOf(ranked ranking, s status.Source, of string, by measure.Measure) topGroups {
	top := topGroups{ranking: ranked, Of: of, Groups: []rankedGroup{}}
	for _, g := range s.TopGroups(of, by) {
		top.Groups = append(top.Groups, rankedGroup{g.Name, g.NameBase64, g.Rates[by]})
	}
	return top
}
