package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

const (
	requestTimeout = 3 * time.Second
	maxAnswerBytes = 4 << 20
)

// api makes requests to keyheat. Its errors quote no answer, which may hold a key.
type api struct {
	base   *url.URL
	source string
	token  string
	http   http.Client
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func newAPI(cfg Config) (*api, error) {
	base, err := url.Parse(cfg.URL)
	switch {
	case err != nil, base.Hostname() == "", base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("keyheat: Config.URL must be like http://keyheat:9477")
	case base.User != nil, base.RawQuery != "":
		return nil, errors.New("keyheat: Config.URL takes no user, password or query: set Config.Token and Config.Source")
	case cfg.Source == "":
		return nil, errors.New("keyheat: Config.Source must name a source of the policy")
	case strings.ContainsFunc(cfg.Token, unicode.IsControl):
		return nil, errors.New("keyheat: Config.Token holds a newline or another control character")
	}
	base.RawQuery = url.Values{"source": {cfg.Source}}.Encode()

	a := &api{base: base, source: cfg.Source, token: cfg.Token}
	if cfg.HTTPClient != nil {
		a.http = *cfg.HTTPClient
	}
	// A redirect would take the token and the keys somewhere else.
	a.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return a, nil
}

type ownRequestKey struct{}

// IsOwnRequest reports whether ctx is that of a request to keyheat. A hook on
// http.DefaultTransport must pass those over, or an idle process would never rest.
func IsOwnRequest(ctx context.Context) bool { return ctx.Value(ownRequestKey{}) != nil }

// call makes one request under /api/v1, and reads its answer whole.
func (a *api) call(ctx context.Context, method, path string, header http.Header, body []byte) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ctx = context.WithValue(ctx, ownRequestKey{}, true)

	address := a.base.JoinPath("api/v1", path).String()
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	maps.Copy(request.Header, header)
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := a.http.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()

	content, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		return answer{}, err
	}
	if len(content) > maxAnswerBytes {
		return answer{}, fmt.Errorf("the answer is over %d MiB", maxAnswerBytes>>20)
	}
	return answer{status: response.StatusCode, header: response.Header, body: content}, nil
}

// refusal is the error for an answer whose status was not the one hoped for.
func (a answer) refusal() error {
	var hint string
	switch a.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		hint = ": check Config.Token"
	case http.StatusNotFound:
		hint = ": check Config.URL and Config.Source"
	}
	return fmt.Errorf("the answer was %d %s%s", a.status, http.StatusText(a.status), hint)
}
