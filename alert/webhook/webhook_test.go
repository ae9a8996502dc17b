package webhook_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/webhook"
)

func TestSendsSignedJSON(t *testing.T) {
	var header http.Header
	var body []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header = r.Header
		body, _ = io.ReadAll(r.Body)
		w.WriteHeader(http.StatusAccepted)
	}))
	defer server.Close()
	in := alert.Incident{Schema: alert.Schema, ID: "5be1", Seq: 2, Key: "<!channel>\x1b[2J`" + strings.Repeat("k", 4096)}
	client := webhook.Client{URL: server.URL, Key: []byte("sixteen byte key")}
	if err := client.Send(t.Context(), in, time.Unix(1777864200, 0)); err != nil {
		t.Fatal(err)
	}
	var got alert.Incident
	if err := json.Unmarshal(body, &got); err != nil || got.Key != in.Key {
		t.Errorf("the key did not survive: %v in %s", err, body)
	}
	for name, want := range map[string]string{
		"Content-Type": "application/json", "Webhook-Id": "5be1-2", "Webhook-Timestamp": "1777864200",
		"Webhook-Signature": webhook.Sign(client.Key, "5be1-2", "1777864200", body),
	} {
		if header.Get(name) != want {
			t.Errorf("%s is %q, want %q", name, header.Get(name), want)
		}
	}
}

// The expected value comes from the Standard Webhooks library for Go, v1.3.0.
func TestSignatureMatchesTheStandard(t *testing.T) {
	const want = "v1,dBTIUREhpydRxn9On7k6jlRIaK/3r/ERsnc56acc/dU="
	for _, secret := range []string{"sixteen byte key", "whsec_c2l4dGVlbiBieXRlIGtleQ=="} {
		key, err := webhook.ParseSecret(secret)
		if got := webhook.Sign(key, "5be1-2", "1777864200", []byte(`{"id":"5be1"}`)); err != nil || got != want {
			t.Errorf("%s: got %s, %v", secret, got, err)
		}
	}
}

func TestFailuresHoldNoSecret(t *testing.T) {
	answer := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "cannot serve "+r.URL.Path, status)
		}
	}
	for _, tc := range []struct {
		handler http.HandlerFunc
		want    alert.Failure
		says    string
	}{
		{answer(307), alert.Denied, "redirects are not followed"},
		{answer(401), alert.Denied, "HTTP 401"},
		{answer(413), alert.Refused, "HTTP 413"},
		{answer(429), alert.Unavailable, "HTTP 429"},
		{answer(503), alert.Unclear, "HTTP 503"},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, alert.Unclear, "without an answer"},
		{nil, alert.Unavailable, "connection refused"},
	} {
		server := httptest.NewServer(tc.handler)
		if tc.handler == nil {
			server.Close()
		}
		err := webhook.Client{URL: server.URL + "/hush"}.Send(t.Context(), alert.Incident{}, time.Now())
		failed, ok := errors.AsType[*alert.DeliveryError](err)
		if !ok || failed.Failure != tc.want || !strings.Contains(failed.Reason, tc.says) || strings.Contains(failed.Reason+failed.Code, "hush") {
			t.Errorf("want %q, got %#v", tc.says, err)
		}
		server.Close()
	}
}
