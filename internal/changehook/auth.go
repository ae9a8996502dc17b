package changehook

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
)

// authentic reports whether a request proves the secret in any of the ways that senders have.
func authentic(header http.Header, body []byte, secret string) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := fmt.Sprintf("sha256=%x", mac.Sum(nil))
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && equal(strings.TrimSpace(token), secret) ||
		equal(header.Get("X-Gitlab-Token"), secret) ||
		equal(header.Get("X-Hub-Signature-256"), signature) || // GitHub
		equal(header.Get("X-Signature"), signature) // Flux
}

// equal compares hashes, so that its time shows neither the content nor the length of want.
func equal(got, want string) bool {
	a, b := sha256.Sum256([]byte(got)), sha256.Sum256([]byte(want))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
