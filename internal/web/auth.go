package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/token"
)

// requireToken admits a request that has one of http.tokens, as a bearer token or, for browsers,
// as the password of any user. Only a policy with no token of either kind lets others in.
func (h handlers) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch settings := h.Policy.Get().HTTP; {
		case isAmong(offeredToken(r), settings.Tokens):
			next.ServeHTTP(w, r)
		case settings.HasTokens():
			// A browser sends its token unasked only below the path that first wanted it. Elsewhere it needs this challenge.
			challenge := `Basic realm="keyheat", charset="UTF-8"`
			if fromScript(r) && r.Method == http.MethodGet { // a refresh, for which a browser must not prompt every two seconds
				challenge = `Bearer realm="keyheat"`
			}
			w.Header().Set("WWW-Authenticate", challenge)
			refuse(w, http.StatusUnauthorized, "send one of the policy's http.tokens, as a bearer token or as the password")
		case h.onLoopback && !namesLoopback(r):
			refuse(w, http.StatusForbidden, "reach keyheat as localhost or 127.0.0.1, or set http.tokens in the policy")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// fromScript reports a request by a page's own script. An app's built-in browser may put its name in this header of any request.
func fromScript(r *http.Request) bool { return r.Header.Get("X-Requested-With") == "keyheat" }

// guardRecords asks for a token if the policy has one of either kind, and beyond loopback.
func (h handlers) guardRecords(next http.Handler) http.Handler {
	next = h.guardWrite(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens := h.Policy.Get().HTTP
		open := !tokens.HasTokens() && h.takesWrites(r)
		if open || isAmong(offeredToken(r), tokens.Tokens) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="keyheat"`)
		refuse(w, http.StatusUnauthorized, "send one of the policy's http.client_tokens as a bearer token; with none set, keyheat must listen on loopback and be reached as localhost")
	})
}

func isAmong(offered string, tokens []string) bool {
	return slices.ContainsFunc(tokens, func(wanted string) bool { return token.Equal(offered, wanted) })
}

func offeredToken(r *http.Request) string {
	if bearer, given := token.Bearer(r.Header); given {
		return bearer
	}
	_, password, _ := r.BasicAuth()
	return password
}

// guardWrite refuses another site's page, with which a browser would send the token that it holds.
func (h handlers) guardWrite(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case origins.Check(r) != nil:
			refuse(w, http.StatusForbidden, "another site's page may not do this")
		case !h.takesWrites(r):
			refuse(w, http.StatusForbidden, "this needs a token, unless keyheat listens on loopback and is reached as localhost: set http.tokens in the policy")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (h handlers) takesWrites(r *http.Request) bool {
	return len(h.Policy.Get().HTTP.Tokens) > 0 || h.onLoopback && namesLoopback(r)
}

// namesLoopback tells a local caller from another site's page, since a site can point its own name at loopback.
func namesLoopback(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	address, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || address.IsLoopback()
}
