package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/keyheat/keyheat/alert"
)

func postJSON[T event | []postableAlert](ctx context.Context, transport http.RoundTripper, address string, payload T) error {
	body, err := json.Marshal(payload)
	if err != nil {
		return &alert.DeliveryError{Failure: alert.Refused, Reason: err.Error()}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return &alert.DeliveryError{Failure: alert.Denied, Reason: "the URL is malformed"}
	}
	request.Header.Set("Content-Type", "application/json")
	_, err = alert.Deliver(transport, request)
	return err
}
