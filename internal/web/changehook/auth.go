package changehook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/token"
)

// authentic reports whether a request proves the secret in any of the ways that senders have.
func authentic(header http.Header, body []byte, secret string, now time.Time) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := fmt.Sprintf("sha256=%x", mac.Sum(nil))
	bearer, given := token.Bearer(header)
	return given && token.Equal(bearer, secret) ||
		token.Equal(header.Get("X-Gitlab-Token"), secret) ||
		token.Equal(header.Get("X-Hub-Signature-256"), signature) || // GitHub
		token.Equal(header.Get("X-Signature"), signature) || // Flux
		signedAsStandard(header, body, secret, now)
}

// signedAsStandard checks a signature by the Standard Webhooks scheme, which GitLab's signing token uses.
func signedAsStandard(header http.Header, body []byte, secret string, now time.Time) bool {
	const tolerance = 5 * time.Minute // beyond it, a request may be a replay
	timestamp := header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > tolerance {
		return false
	}
	key := []byte(secret)
	if encoded, found := strings.CutPrefix(secret, "whsec_"); found {
		key, err = base64.StdEncoding.DecodeString(encoded)
	}
	if err != nil || len(key) == 0 {
		return false
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", header.Get("Webhook-Id"), timestamp, body)
	want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	signatures := strings.Fields(strings.Join(header.Values("Webhook-Signature"), " "))
	return slices.ContainsFunc(signatures, func(signature string) bool { return token.Equal(signature, want) })
}
