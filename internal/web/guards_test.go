package web

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestTokensGuardAllButProbesAndChanges(t *testing.T) {
	o := options()
	o.Policy.Get().HTTP.Tokens = []string{"the-old-token-0001", "the-new-token-0002"}
	o.Changes = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	handler := routes(o)
	basic := func(credentials string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
	}
	for authorization, want := range map[string]int{
		"": 401, "Bearer ": 401, "Bearer the-old-token-000": 401, basic("the-old-token-0001:"): 401,
		"Bearer the-old-token-0001": 200, "bearer the-new-token-0002": 200, basic("anyone:the-new-token-0002"): 200,
	} {
		for _, path := range []string{"/", "/metrics", "/api/v1/incidents", "/api/v1/top", "/api/v1/hotlist"} {
			if got := call(handler, "GET "+path, "Authorization: "+authorization).Code; got != want {
				t.Errorf("%s with %q: got %d, want %d", path, authorization, got, want)
			}
		}
	}
	for request, want := range map[string]int{"GET /healthz": 200, "GET /readyz": 200, "POST /api/v1/changes": 202} {
		if got := call(handler, request).Code; got != want {
			t.Errorf("%s: got %d, want %d", request, got, want)
		}
	}
}

func TestBodyIsLimitedWhetherOrNotItsLengthIsDeclared(t *testing.T) {
	o := options()
	o.Changes = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	full := strings.Repeat("x", maxBodyBytes)
	for body, want := range map[io.Reader]int{
		strings.NewReader(full): 200, strings.NewReader(full + "x"): 413, io.MultiReader(strings.NewReader(full + "x")): 413,
		io.MultiReader(strings.NewReader("{}"), iotest.ErrReader(io.ErrUnexpectedEOF)): 400,
	} {
		w := httptest.NewRecorder()
		if routes(o).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/api/v1/changes", body)); w.Code != want {
			t.Errorf("got %d, want %d", w.Code, want)
		}
	}
}

func TestACrowdOnOnePathIsRefusedAndSparesTheOthers(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o, release := options(), make(chan struct{})
		o.Changes = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release })
		handler := routes(o)
		for range maxPosts {
			go call(handler, "POST /api/v1/changes")
		}
		synctest.Wait()
		if got := call(handler, "POST /api/v1/changes"); got.Code != 503 || got.Header().Get("Retry-After") == "" {
			t.Errorf("past the limit, got %d %v", got.Code, got.Header())
		}
		if got := call(handler, "GET /api/v1/hotlist").Code; got != 200 {
			t.Errorf("on another path, got %d", got)
		}
		close(release)
		synctest.Wait()
		if got := call(handler, "POST /api/v1/changes").Code; got != 200 {
			t.Errorf("afterwards, got %d", got)
		}
	})
}

type closable struct {
	net.Conn
	closed bool
}

func (c *closable) Close() error {
	c.closed = true
	return nil
}

func TestConnectionPastTheLimitIsClosed(t *testing.T) {
	changed := limitConnections(1)
	var first, refused, later closable
	changed(&first, http.StateNew)
	changed(&refused, http.StateNew)
	changed(&refused, http.StateClosed)
	changed(&first, http.StateClosed)
	changed(&later, http.StateNew)
	if first.closed || !refused.closed || later.closed {
		t.Errorf("closed: first %t, second %t, later %t", first.closed, refused.closed, later.closed)
	}
}
