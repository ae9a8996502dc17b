package conn

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// handlerTransport answers without a network, so that time can be virtual.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	h(answer, request)
	if request.Context().Err() != nil {
		return nil, request.Context().Err()
	}
	return answer.Result(), nil
}

func oauthLogin(tokenURL string) *policy.SASL {
	return &policy.SASL{Mechanism: policy.SASLOAuth, TokenURL: tokenURL, ClientID: "id", ClientSecret: "hunter2"}
}

func tokensFrom(server http.HandlerFunc) *tokenCache {
	tokens := newTokenCache(oauthLogin("http://127.0.0.1/token"))
	tokens.client.Transport = handlerTransport(server)
	return tokens
}

// brokerThatLetsIn accepts any mechanism, and shows each login to see.
func brokerThatLetsIn(t *testing.T, see func(login []byte), options ...kfake.Opt) []string {
	broker, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	testkit.Must(t, err)
	t.Cleanup(broker.Close)
	broker.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return request.ResponseKind(), nil, true
	})
	broker.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		login := request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes
		see(login)
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if login[0] == '{' { // MSK answers with a document
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
		}
		return response, nil, true
	})
	return broker.ListenAddrs()
}

func TestClientsShareOneToken(t *testing.T) {
	var requests, logins atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		id, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s/%s/%s/%s","expires_in":3600}`, r.FormValue("grant_type"), id, secret, r.FormValue("scope"))
	}))
	defer server.Close()
	login := oauthLogin(server.URL)
	login.Scopes, login.Extensions = []string{"a", "b"}, map[string]string{"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}
	brokers := brokerThatLetsIn(t, func(got []byte) {
		logins.Add(1)
		if string(got) != "n,,\x01auth=Bearer client_credentials/id/hunter2/a b\x01identityPoolId=pool-2\x01logicalCluster=lkc-1\x01\x01" {
			t.Errorf("the login is %q", got)
		}
	})
	cluster, err := NewCluster(policy.Kafka{Brokers: brokers, SASL: login}, nil)
	testkit.Must(t, err)
	const clients = 4
	var connecting sync.WaitGroup
	for range clients {
		connecting.Go(func() {
			client, err := cluster.Connect(t.Context())
			if err == nil {
				defer client.Close()
				err = client.Ping(t.Context())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	connecting.Wait()
	if requests.Load() != 1 || logins.Load() < clients {
		t.Errorf("%d token requests for %d logins", requests.Load(), logins.Load())
	}
}

func TestTokenIsRenewedBeforeItExpires(t *testing.T) {
	for expiry, kept := range map[string]time.Duration{`,"expires_in":1000`: 800 * time.Second, "": unstatedTokenUse} {
		virtualtime.Test(t, func(t *testing.T) {
			issued := 0
			tokens := tokensFrom(func(w http.ResponseWriter, _ *http.Request) {
				issued++
				fmt.Fprintf(w, `{"access_token":"%d"%s}`, issued, expiry)
			})
			got := ""
			for _, wait := range []time.Duration{0, kept - time.Second, time.Second} {
				time.Sleep(wait)
				token, err := tokens.get()
				testkit.Must(t, err)
				got += token
			}
			if got != "112" {
				t.Errorf("with %q, the tokens were %s", expiry, got)
			}
		})
	}
}

func TestSilentTokenServerCostsOneTimeout(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		silent := true
		tokens := tokensFrom(func(w http.ResponseWriter, r *http.Request) {
			if silent {
				<-r.Context().Done()
			}
			fmt.Fprint(w, `{"access_token":"a"}`)
		})
		began := time.Now()
		for range 10 {
			_, err := tokens.get()
			if !strings.HasSuffix(fmt.Sprint(err), "token_url: no answer in 3s") {
				t.Fatalf("got %v", err)
			}
		}
		if waited := time.Since(began); waited != credentialsTimeout {
			t.Errorf("waited %v", waited)
		}
		silent = false
		time.Sleep(tokenFailureKept)
		_, err := tokens.get()
		testkit.Must(t, err)
	})
}

func TestFailedTokenRequestNamesItsCauseAndNoSecret(t *testing.T) {
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	answering := func(status int, body string) string {
		return serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", "/hunter2")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	notHTTP := serve(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, "hunter2\r\n\r\n")
		conn.Close()
	})
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	brokers := brokerThatLetsIn(t, func([]byte) { t.Error("a login was sent") })
	for want, address := range map[string]string{
		"401 Unauthorized, invalid_client (check client_id, client_secret and scopes)": answering(401, `{"error":"invalid_client","error_description":"hunter2"}`),

		"the server answered 403 Forbidden":             answering(403, `{"error":"hunter2"}`),
		"the server answered 502 Bad Gateway":           answering(502, "<html>hunter2"),
		"the server answered 307 Temporary Redirect":    answering(307, ""),
		"the answer holds no access_token":              answering(200, `{"access_token":"a","expires_in":"hunter2"}`),
		"the server does not speak TLS":                 strings.Replace(answering(200, ""), "http", "https", 1),
		"the server hung up, or does not speak HTTP":    notHTTP,
		"x509: certificate signed by unknown authority": untrusted.URL,
		"connection refused":                            "http://" + net.JoinHostPort("127.0.0.1", testkit.FreePort(t)),
	} {
		cluster, err := NewCluster(policy.Kafka{Brokers: brokers, SASL: oauthLogin(address + "/?hunter2")}, nil)
		testkit.Must(t, err)
		_, err = cluster.Connect(t.Context())
		got := fmt.Sprint(err)
		if !strings.Contains(got, "no token from kafka.sasl.token_url: ") || !strings.HasSuffix(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
