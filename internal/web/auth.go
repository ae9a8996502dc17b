package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// requireToken admits a request that has one of the policy's tokens, if there are any,
// as a bearer token or, for browsers, as the password of any user.
func (h handlers) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens := h.Policy.Get().HTTP.Tokens
		if len(tokens) == 0 || isAmong(offeredToken(r), tokens) {
			next.ServeHTTP(w, r)
			return
		}
		challenge := `Basic realm="keyheat", charset="UTF-8"`
		if r.Header.Get("X-Requested-With") != "" { // the page's script, for which a browser must not prompt every two seconds
			challenge = `Bearer realm="keyheat"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
		refuse(w, http.StatusUnauthorized, "send one of the policy's http.tokens, as a bearer token or as the password")
	})
}

// admitClients lets a client's token past a guard.
func (h handlers) admitClients(guard func(http.Handler) http.Handler, next http.Handler) http.Handler {
	guarded, origins := guard(next), http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isAmong(offeredToken(r), h.Policy.Get().HTTP.ClientTokens) && origins.Check(r) == nil {
			next.ServeHTTP(w, r)
		} else {
			guarded.ServeHTTP(w, r)
		}
	})
}

// guardRecords asks for a token if the policy has one of either kind, and beyond loopback.
func (h handlers) guardRecords(next http.Handler) http.Handler {
	next = h.guardWrite(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens := h.Policy.Get().HTTP
		open := len(tokens.Tokens)+len(tokens.ClientTokens) == 0 && h.takesWrites(r)
		if open || isAmong(offeredToken(r), tokens.Tokens) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="keyheat"`)
		refuse(w, http.StatusUnauthorized, "send one of the policy's http.client_tokens as a bearer token; with none set, keyheat must listen on loopback and be reached as localhost")
	})
}

func isAmong(token string, tokens []string) bool {
	// Digests have one length, so the comparison does not reveal a token's.
	offered := sha256.Sum256([]byte(token))
	return slices.ContainsFunc(tokens, func(token string) bool {
		wanted := sha256.Sum256([]byte(token))
		return subtle.ConstantTimeCompare(offered[:], wanted[:]) == 1
	})
}

func offeredToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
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

// takesWrites checks the host's name too, since another site can point its own name at loopback.
func (h handlers) takesWrites(r *http.Request) bool {
	if len(h.Policy.Get().HTTP.Tokens) > 0 {
		return true
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	address, _ := netip.ParseAddr(host)
	return h.onLoopback && (strings.EqualFold(host, "localhost") || address.IsLoopback())
}
