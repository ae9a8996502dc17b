// Package token reads and compares the secrets by which an HTTP request proves itself.
package token

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Bearer returns the token of an Authorization header in the Bearer scheme.
func Bearer(header http.Header) (token string, given bool) {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return strings.TrimSpace(token), true
}

// Equal compares hashes, so that its time shows neither the content nor the length of wanted.
func Equal(offered, wanted string) bool {
	x, y := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte(wanted))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
