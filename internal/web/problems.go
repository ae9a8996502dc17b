package web

import (
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/web/page"
)

// A pageWriter answers someone at a browser, so refuse gives it a page in place of JSON.
type pageWriter struct {
	http.ResponseWriter
	h handlers
	r *http.Request
}

// asPage serves a page to those who have a token, and answers each refusal with a page.
func (h handlers) asPage(next http.Handler) http.Handler {
	next = h.requireToken(ignoreBody(next))
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !fromScript(r) { // or it is the script, which would put the refusal in place of what is being read
			w = pageWriter{w, h, r}
		}
		next.ServeHTTP(w, r)
	}))
}

// refuse tells nothing of this keyheat, since the reader may have no token.
func (w pageWriter) refuse(code int, why string) {
	problem := page.Problem{Root: rootOf(w.r), Now: time.Now(), Why: why}
	switch code {
	case http.StatusBadRequest:
		problem.Heading, problem.Correct = "keyheat cannot read that", w.h.withKeyHidden(w.r.URL.Query())
	case http.StatusUnauthorized:
		problem.Heading, problem.Retry = "This page needs a token", "Enter the token"
		problem.Why = "When the browser asks, give your name as the user, and one of the policy's http.tokens as the password."
	case http.StatusForbidden:
		problem.Heading = "This page is not allowed"
	case http.StatusNotFound:
		problem.Heading = "There is no such page"
	default:
		problem.Heading, problem.Retry = "This page is not available just now", "Try again"
	}
	w.h.render(w.ResponseWriter, code, func(out io.Writer) error { return page.WriteProblem(out, problem) })
}

// withKeyHidden returns a query that a page may repeat. One that names no known source is taken to mean any.
func (h handlers) withKeyHidden(query url.Values) url.Values {
	p := h.Policy.Get()
	sources := p.Sources
	if source, err := p.Source(query.Get("source")); err == nil {
		sources = []*policy.Source{source}
	}
	if hidden, is := place.Hidden(sources, p.Secret(), query.Get("key")); is && !strings.Contains(query.Get("key"), "*") {
		query.Set("key", hidden)
	}
	return query
}

// rootOf is the way from a page to the overview. It is relative, since a proxy may serve keyheat below a path.
func rootOf(r *http.Request) string {
	if depth := strings.Count(r.URL.EscapedPath(), "/") - 1; depth > 0 {
		return strings.Repeat("../", depth)
	}
	return "./"
}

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
