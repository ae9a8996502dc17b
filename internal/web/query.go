package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/timetext"
	"github.com/keyheat/keyheat/internal/state/loading"
)

// A replica that has just started has this long to read its history before a request is refused.
const loadingWait = 5 * time.Second

// taking serves only the requests whose query has nothing but these parameters.
func taking(next http.HandlerFunc, parameters ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hasOnly(w, r, parameters...) {
			next(w, r)
		}
	})
}

// hasOnly answers the request itself if it has another parameter, which would seem to have been heeded.
func hasOnly(w http.ResponseWriter, r *http.Request, parameters ...string) bool {
	query, ok := queryIn(w, r)
	if !ok {
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case len(parameters) == 0:
			refuse(w, http.StatusBadRequest, "unknown parameter %q: this route takes none", name)
		case !slices.Contains(parameters, name):
			refuse(w, http.StatusBadRequest, "unknown parameter %q: use %s", name, strings.Join(parameters, ", "))
		case len(query[name]) > 1:
			refuse(w, http.StatusBadRequest, "parameter %q is given more than once", name)
		default:
			continue
		}
		return false
	}
	return true
}

// queryIn answers the request itself if part of its query would be lost.
func queryIn(w http.ResponseWriter, r *http.Request) (url.Values, bool) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		refuse(w, http.StatusBadRequest, "the query cannot be read (percent-encode a key): %v", err)
	}
	return query, err == nil
}

// sinceIn is timeIn for the start of a period, which must have come.
func sinceIn(w http.ResponseWriter, r *http.Request, now time.Time) (time.Time, bool) {
	since, ok := timeIn(w, r, "since", now)
	if ok && since.After(now) {
		refuse(w, http.StatusBadRequest, "since: %s has not yet come", since.UTC().Format(time.RFC3339))
		return since, false
	}
	return since, ok
}

// timeIn returns a parameter's time, which is zero if it is empty. It answers the request itself if that is no time.
func timeIn(w http.ResponseWriter, r *http.Request, parameter string, now time.Time) (time.Time, bool) {
	text := strings.TrimSpace(r.URL.Query().Get(parameter))
	if text == "" {
		return time.Time{}, true
	}
	at, err := timetext.ParseTime(text, now)
	if err != nil {
		refuse(w, http.StatusBadRequest, "%s: %v", parameter, err)
	}
	return at, err == nil
}

// loaded answers the request itself unless the replica has what is asked for.
func loaded(w http.ResponseWriter, r *http.Request, what string, state *loading.State) bool {
	err := await(r, state)
	if err != nil {
		w.Header().Set("Retry-After", "5")
		refuse(w, http.StatusServiceUnavailable, "%s are not available: %v", what, err)
	}
	return err == nil
}

func await(r *http.Request, state *loading.State) error {
	ctx, cancel := context.WithTimeout(r.Context(), loadingWait)
	defer cancel()
	return state.Await(ctx)
}
