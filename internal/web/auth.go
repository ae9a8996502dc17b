package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
)

// requireToken admits a request that has one of the tokens, if there are any,
// as a bearer token or, for browsers, as the password of any user.
func requireToken(tokens []string, next http.Handler) http.Handler {
	if len(tokens) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Digests have one length, so the comparison does not reveal a token's.
		offered := sha256.Sum256([]byte(offeredToken(r)))
		if slices.ContainsFunc(tokens, func(token string) bool {
			wanted := sha256.Sum256([]byte(token))
			return subtle.ConstantTimeCompare(offered[:], wanted[:]) == 1
		}) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="keyheat", charset="UTF-8"`)
		refuse(w, http.StatusUnauthorized, "send one of the policy's http.tokens, as a bearer token or as the password")
	})
}

func offeredToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	return password
}
