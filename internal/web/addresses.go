package web

import (
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/web/page"
)

// redirect keeps its address relative, which http.Redirect would not.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusFound)
}

// catchStrays answers a GET that no route takes. It leads past a trailing slash or a capital letter, or else gives a page.
func (h handlers) catchStrays(mux *http.ServeMux) http.Handler {
	hasRoute := func(r *http.Request, address string) bool {
		_, pattern := mux.Handler(&http.Request{Method: r.Method, Host: r.Host, URL: &url.URL{Path: address}})
		return pattern != ""
	}
	missing := h.asPage(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "the links and the search above lead to every page that there is")
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern != "" || r.Method != http.MethodGet && r.Method != http.MethodHead {
			mux.ServeHTTP(w, r)
			return
		}
		switch meant := path.Clean("/" + strings.ToLower(strings.TrimSpace(r.URL.Path))); {
		case hasRoute(r, meant):
			redirect(w, rootOf(r)+strings.TrimPrefix((&url.URL{Path: meant, RawQuery: r.URL.RawQuery}).String(), "/"))
		case strings.HasPrefix(meant, "/api/") || strings.HasPrefix(meant, "/otlp/"): // for programs, and perhaps by another method
			mux.ServeHTTP(w, r)
		default:
			missing.ServeHTTP(w, r)
		}
	})
}

// tidyQuery puts right the case and the spaces of what a page's address chooses. A page ignores the parameters that it does not know.
func (h handlers) tidyQuery(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, ok := queryIn(w, r)
		if !ok {
			return
		}
		for _, choice := range []string{"by", "of", "state"} {
			if query.Has(choice) {
				query.Set(choice, strings.ToLower(strings.TrimSpace(query.Get(choice))))
			}
		}
		if asked := query.Get("source"); asked != "" {
			name, found := sourceMeant(h.Board.Sources(h.Policy.Get(), time.Now()), asked)
			if !found {
				problem := page.Problem{Root: rootOf(r), Heading: "There is no source named " + phrase.Name(asked)}
				h.render(w, http.StatusNotFound, func(out io.Writer) error {
					return page.WriteSourceChoice(out, h.live(r), problem, h.withKeyHidden(query))
				})
				return
			}
			query.Set("source", name)
		}
		tidy := r.Clone(r.Context())
		tidy.URL.RawQuery = query.Encode()
		next.ServeHTTP(w, tidy)
	})
}

func sourceMeant(sources []status.Source, typed string) (name string, found bool) {
	i := slices.IndexFunc(sources, func(s status.Source) bool { return s.Source == typed })
	if i < 0 {
		i = slices.IndexFunc(sources, func(s status.Source) bool { return strings.EqualFold(s.Source, strings.TrimSpace(typed)) })
	}
	if i < 0 {
		return "", false
	}
	return sources[i].Source, true
}
