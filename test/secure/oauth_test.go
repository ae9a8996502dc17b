//go:build integration

package secure

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyheat/keyheat/test/rig"
)

const (
	tokenLife = 2 * time.Second
	// Every token begins with this, which is {"alg" in base64.
	tokenStart = "eyJhbGci"
)

// A tokenServer stands in for an identity provider. A client's id is its user in Kafka.
type tokenServer struct {
	cluster *cluster
	issued  atomic.Int32
	down    atomic.Bool
}

func (s *tokenServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	user, secret, _ := r.BasicAuth()
	expires := time.Now().Add(tokenLife + 2*time.Second) // a JWT drops the fraction, and the machine may be slow
	if r.FormValue("scope") == "expired" {
		expires = time.Now().Add(-time.Minute)
	}
	token, err := s.cluster.SignToken(user, expires)
	switch {
	case err != nil, s.down.Load():
		http.Error(w, password, http.StatusServiceUnavailable)
	case secret != password:
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":"it is %s"}`, password)
	default:
		s.issued.Add(1)
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%.0f}`, token, tokenLife.Seconds())
	}
}

func oauth(t *testing.T, c *cluster) {
	tokens := &tokenServer{cluster: c}
	server := httptest.NewServer(tokens)
	t.Cleanup(server.Close)
	u := c.userAt(t, c.OAuthAddr)
	u.createInputs()
	u.grant(byPrefix...)
	u.Policy.Kafka = fmt.Sprintf("tls: {ca_file: %q}, sasl: {mechanism: oauthbearer, token_url: %q, client_id: %s, client_secret: %s, "+
		"scopes: [kafka], extensions: {logicalCluster: lkc-1}}", c.CAFile, server.URL, u.Group, password)
	u.requireRefused(map[string]string{
		strings.Replace(u.Policy.Kafka, password, "not-"+password, 1): "401 Unauthorized, invalid_client",
		strings.Replace(u.Policy.Kafka, "[kafka]", "[expired]", 1):    "invalid_token",
	})

	tokens.down.Store(true)
	replica := u.Launch()
	replica.AwaitOutput("no token from kafka.sasl.token_url: the server answered 503")
	tokens.down.Store(false)
	replica.AwaitReady()
	// By the third token after this one, the broker would have ended each session that began with it.
	outlived := tokens.issued.Load() + 3
	traffic := u.Traffic(rig.Load{})
	u.Eventually(func() error {
		if issued := tokens.issued.Load(); issued < outlived {
			return fmt.Errorf("%d tokens so far, want %d", issued, outlived)
		}
		return nil
	})
	u.requireAllWorks(replica, traffic)
	if log := replica.Stderr(); strings.Contains(log, password) || strings.Contains(log, tokenStart) {
		t.Errorf("a secret or a token is in:\n%s", log)
	}
}
