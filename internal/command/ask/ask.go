// Package ask puts a command's question to a running keyheat, over its HTTP API.
package ask

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/explanation"
	"github.com/keyheat/keyheat/internal/explain/review"
	"github.com/keyheat/keyheat/internal/policy"
)

const (
	timeout        = 30 * time.Second
	maxAnswerBytes = 16 << 20
)

// A Client asks one keyheat.
type Client struct {
	address *url.URL
	token   string
	http    *http.Client
}

// AddressOf returns where a keyheat with this policy is found from its own machine.
func AddressOf(p *policy.Policy) string {
	host, port, _ := net.SplitHostPort(p.Listen) // the policy has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if p.HTTP.TLS != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// New returns a client that sends the policy's first token, and trusts its certificate besides the system's.
func New(address string, settings policy.HTTP) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("--url: want the status page's address, such as http://127.0.0.1:9477") // the one given may hold a password
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if settings.TLS != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: rootsWith(settings.TLS.CertFile), MinVersion: tls.VersionTLS12}
	}
	c := &Client{address: parsed, http: &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the token goes nowhere else
	}}
	if len(settings.Tokens) > 0 {
		c.token = settings.Tokens[0]
	}
	return c, nil
}

// rootsWith passes over a file that cannot be read, since only the server's machine need have it.
func rootsWith(certificate policy.Path) *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if text, err := os.ReadFile(string(certificate)); err == nil {
		roots.AppendCertsFromPEM(text)
	}
	return roots
}

// Explain asks about a source, which may be empty if there is one, at a time, which is zero for the present.
func (c *Client) Explain(ctx context.Context, source string, at time.Time) (explanation.Explanation, error) {
	return get(ctx, c, "explain", queryOf(source, "at", at), "explanation", func(e explanation.Explanation) bool { return e.Source != "" })
}

// Review asks about a source, or all if that is empty, since a time, which is zero for the usual period.
func (c *Client) Review(ctx context.Context, source string, since time.Time) ([]review.Review, error) {
	list, err := get(ctx, c, "review", queryOf(source, "since", since), "review", func(l review.List) bool { return len(l.Reviews) > 0 })
	return list.Reviews, err
}

func queryOf(source, parameter string, at time.Time) url.Values {
	query := url.Values{"source": {source}}
	if !at.IsZero() {
		query.Set(parameter, at.UTC().Format(time.RFC3339))
	}
	return query
}

// get calls a route. isAnswer tells what keyheat would say from any other JSON.
func get[T explanation.Explanation | review.List](ctx context.Context, c *Client, route string, query url.Values, noun string, isAnswer func(T) bool) (answer T, err error) {
	address := c.address.JoinPath("api/v1", route)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return answer, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil { // its outer part repeats the address, whose user may be a token
		return answer, fmt.Errorf("cannot ask the keyheat at %s: %w; if it is elsewhere, give --url", c.address.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	var refusal struct {
		Error string `json:"error"`
	}
	switch ok := response.StatusCode == http.StatusOK; {
	case ok && body.Decode(&answer) == nil && isAnswer(answer):
		return answer, nil
	case !ok && body.Decode(&refusal) == nil && refusal.Error != "":
		return answer, fmt.Errorf("the keyheat at %s says: %s", c.address.Host, phrase.Line(refusal.Error))
	}
	return answer, fmt.Errorf("%s answers with status %d and no %s: it is not keyheat, or is an older release", c.address.Host, response.StatusCode, noun)
}
