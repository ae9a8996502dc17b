// Package webhook posts incidents as JSON, signed in the Standard Webhooks scheme.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
)

const minKeyBytes = 16

// A Client posts to one URL.
type Client struct {
	URL       string
	Key       []byte            // from ParseSecret
	Transport http.RoundTripper // nil for the default
}

// ParseSecret returns the signing key: the base64 after "whsec_", or else the
// secret's own bytes.
func ParseSecret(secret string) ([]byte, error) {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, errors.New("what follows whsec_ must be base64")
		}
	}
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("use a secret of at least %d bytes", minKeyBytes)
	}
	return key, nil
}

// Send posts one update, once, signed as of now. Every error is an *alert.DeliveryError.
func (c Client) Send(ctx context.Context, in alert.Incident, now time.Time) error {
	body, err := json.Marshal(in)
	if err != nil {
		return &alert.DeliveryError{Failure: alert.Refused, Reason: err.Error()}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return &alert.DeliveryError{Failure: alert.Denied, Reason: "the URL is malformed"}
	}
	id, timestamp := fmt.Sprintf("%s-%d", url.QueryEscape(in.ID), in.Seq), strconv.FormatInt(now.Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", sign(c.Key, id, timestamp, body))
	_, err = alert.Deliver(c.Transport, request)
	return err
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
