package web

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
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
