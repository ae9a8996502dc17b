package ask_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/command/ask"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

func TestExplainSendsThePolicysTokenAndTrustsItsCertificate(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer first" || r.URL.String() != "/under/api/v1/explain?at=2026-05-04T12%3A00%3A00Z&source=shop" {
			t.Errorf("asked for %s with %v", r.URL, r.Header)
		}
		fmt.Fprint(w, `{"source":"shop","spells":[{"text":["a\u001b[2J","b"]}]}`)
	}))
	defer server.Close()
	certificate := testkit.WriteFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	client, err := ask.New(server.URL+"/under/", policy.HTTP{Tokens: []string{"first", "second"}, TLS: &policy.HTTPTLS{CertFile: policy.Path(certificate)}})
	testkit.Must(t, err)
	e, err := client.Explain(t.Context(), "shop", time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC))
	if err != nil || !strings.HasSuffix(e.String(), "a\\x1b[2J\n    b") {
		t.Errorf("got %q, %v", e, err)
	}
}

func TestExplainSaysWhyThereIsNoAnswer(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		`says: no source "x"`: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"no source \"x\""}`, http.StatusNotFound)
		},
		"an older release": http.NotFound,
		"status 302":       http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP,
		"cannot ask":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server := httptest.NewServer(handler)
		client, err := ask.New(strings.Replace(server.URL, "//", "//secret:secret@", 1), policy.HTTP{})
		testkit.Must(t, err)
		if _, err := client.Explain(t.Context(), "x", time.Time{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
}

func TestAddressOf(t *testing.T) {
	for want, p := range map[string]policy.Policy{
		"http://localhost:1":  {Listen: "0.0.0.0:1"},
		"http://[::1]:2":      {Listen: "[::1]:2"},
		"https://localhost:3": {Listen: ":3", HTTP: policy.HTTP{TLS: &policy.HTTPTLS{}}},
	} {
		if got := ask.AddressOf(&p); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
