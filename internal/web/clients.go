package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/keyheat/keyheat/internal/base/token"
	"github.com/keyheat/keyheat/internal/policy"
)

// A scope holds the entries of http.client_tokens that have a request's token.
type scope []policy.ClientToken

type scopeKey struct{}

func (s scope) covers(source string) bool {
	return slices.ContainsFunc(s, func(t policy.ClientToken) bool { return t.Covers(source) })
}

// inScope is false only for a request that a client token admitted, and a source that the token does not cover.
func inScope(r *http.Request, source string) bool {
	s, isClient := r.Context().Value(scopeKey{}).(scope)
	return !isClient || s.covers(source)
}

// admitClients lets a client's token past a guard, for the sources that it covers.
func (h handlers) admitClients(guard func(http.Handler) http.Handler, next http.Handler) http.Handler {
	guarded, origins := guard(next), http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := h.Policy.Get()
		s, source := h.scopeOf(offeredToken(r), p), sourceNameOf(r)
		if source == "" && len(p.Sources) == 1 {
			source = p.Sources[0].Name
		}
		switch {
		case len(s) == 0 || origins.Check(r) != nil:
			guarded.ServeHTTP(w, r)
		case source != "" && !s.covers(source):
			refuse(w, http.StatusForbidden, "this token is limited to other sources: see its entry in the policy's http.client_tokens")
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), scopeKey{}, s)))
		}
	})
}

func (h handlers) scopeOf(offered string, p *policy.Policy) scope {
	tokens := slices.Concat(p.HTTP.ClientTokens, h.OwnClients)
	return slices.DeleteFunc(tokens, func(t policy.ClientToken) bool { return !token.Equal(offered, t.Token) })
}
