package nethttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/client/nethttp"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

type record = keyheattest.Record

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func inMemory(h http.Handler) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		h.ServeHTTP(recorder, r)
		return recorder.Result(), nil
	}
}

// origin answers in 5 ms with 4 bytes, and the status that the query gives.
var origin = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	time.Sleep(5 * time.Millisecond)
	w.Header().Set("Content-Length", "4")
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		w.WriteHeader(status)
	}
	_, _ = io.WriteString(w, "body")
})

type keyFunc = func(*http.Request) string

// bothSides runs test with origin behind the transport, and then behind the handler.
func bothSides(t *testing.T, key keyFunc, test func(*testing.T, *keyheattest.Server, *client.Client, http.RoundTripper)) {
	for name, hook := range map[string]func(*client.Client) http.RoundTripper{
		"transport": func(c *client.Client) http.RoundTripper { return nethttp.Transport(c, inMemory(origin), key) },
		"handler":   func(c *client.Client) http.RoundTripper { return inMemory(nethttp.Handler(c, origin, key)) },
	} {
		t.Run(name, func(t *testing.T) {
			virtualtime.Test(t, func(t *testing.T) {
				keyheat := keyheattest.New(t)
				c := keyheat.NewClient()
				test(t, keyheat, c, hook(c))
			})
		})
	}
}

func send(t *testing.T, via http.RoundTripper, method, target, body string) {
	t.Helper()
	response, err := via.RoundTrip(httptest.NewRequest(method, target, strings.NewReader(body)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, _ := io.ReadAll(response.Body); string(got) != "body" {
		t.Errorf("%s %s: got the body %q", method, target, got)
	}
}

// wantRecord checks the one record of want.Key, but for its times.
func wantRecord(t *testing.T, keyheat *keyheattest.Server, want record) {
	t.Helper()
	got := keyheat.Records().Of(want.Key)
	if len(got) != 1 {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	want.End, want.Span = got[0].End, got[0].Span
	if got[0] != want {
		t.Errorf("got  %+v\nwant %+v", got[0], want)
	}
}

func TestARequestIsReportedByItsPathMethodAndStatus(t *testing.T) {
	bothSides(t, nil, func(t *testing.T, keyheat *keyheattest.Server, _ *client.Client, via http.RoundTripper) {
		for _, test := range []struct {
			method, query, body string
			want                record
		}{
			{"GET", "page=2", "", record{Op: "GET", Key: "/ok", Bytes: 4}},
			{"OPTIONS", "status=404", "", record{Op: "OPTIONS", Key: "/absent", Bytes: 4}},
			{"GET", "status=429", "", record{Op: "GET", Key: "/throttled", Bytes: 4, Throttled: true}},
			{"GET", "status=500", "", record{Op: "GET", Key: "/failed", Bytes: 4, Failed: true}},
			{"PUT", "", "123456", record{Op: "PUT", Key: "/put", Bytes: 10, Write: true}},
			{"PURGE", "", "", record{Key: "/purge", Bytes: 4, Write: true}},
		} {
			send(t, via, test.method, test.want.Key+"?"+test.query, test.body)
			test.want.Count, test.want.LatencyMS = 1, 5
			wantRecord(t, keyheat, test.want)
		}
	})
}

func TestAKeyFunctionNamesTheKey(t *testing.T) {
	byUser := func(r *http.Request) string { return r.URL.Query().Get("user") }
	bothSides(t, byUser, func(t *testing.T, keyheat *keyheattest.Server, _ *client.Client, via http.RoundTripper) {
		send(t, via, "GET", "/feed?user=7", "")
		send(t, via, "GET", "/feed", "")
		wantRecord(t, keyheat, record{Op: "GET", Key: "7", Count: 1, Bytes: 4, LatencyMS: 5})
		wantRecord(t, keyheat, record{Op: "GET", Rest: true, Count: 1, Bytes: 4, LatencyMS: 5})
	})
}

func hot(action core.Action, rate float64) keyheattest.Entry {
	apply := []keyheattest.Remedy{{Action: action, TTL: time.Hour, Rate: rate}}
	return keyheattest.Entry{Key: "/hot", Class: "mutable", Apply: apply}
}

func TestOnlyAnUnsafeMethodDropsACachedCopy(t *testing.T) {
	bothSides(t, nil, func(t *testing.T, keyheat *keyheattest.Server, c *client.Client, via http.RoundTripper) {
		keyheat.SetHotlist(hot(core.LocalCache, 0))
		stored := "old"
		cache := client.NewCache(c, func(context.Context, string) (string, error) { return stored, nil })
		_, _ = cache.Get(t.Context(), "/hot")
		stored = "new"
		for _, step := range [][2]string{{"GET", "old"}, {"POST", "new"}} {
			send(t, via, step[0], "/hot", "")
			got, _ := cache.Get(t.Context(), "/hot")
			if got != step[1] {
				t.Errorf("after a %s: got %q", step[0], got)
			}
		}
	})
}

type closeNoter struct {
	io.Reader
	closed bool
}

func (c *closeNoter) Close() error {
	c.closed = true
	return nil
}

func TestTheTransportDoesNotSendALimitedRequest(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		via := nethttp.Transport(keyheat.NewClient(), inMemory(origin), nil)
		keyheat.SetHotlist(hot(core.LimitKey, 1))
		send(t, via, "GET", "/hot", "")

		body := &closeNoter{Reader: strings.NewReader("x")}
		_, err := (&http.Client{Transport: via}).Post("http://127.0.0.1:1/hot", "", body) //nolint:bodyclose // there is no response
		if _, limited := errors.AsType[*client.LimitError](err); !limited || !body.closed {
			t.Errorf("got the error %v, and a closed body: %t", err, body.closed)
		}
		writes := keyheat.Records().Where(func(r record) bool { return r.Write })
		if writes.Absorbed(core.LimitKey) != 1 || writes.Load() != 0 {
			t.Errorf("got %+v", writes)
		}
	})
}

func TestNoResponseIsAFailureUnlessTheCallerCancelled(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		broken := roundTripper(func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
		via := nethttp.Transport(keyheat.NewClient(), broken, nil)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for path, ctx := range map[string]context.Context{"/broken": t.Context(), "/cancelled": cancelled} {
			_, err := via.RoundTrip(httptest.NewRequestWithContext(ctx, "GET", path, nil)) //nolint:bodyclose // there is no response
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s: got %v", path, err)
			}
		}
		wantRecord(t, keyheat, record{Op: "GET", Key: "/broken", Count: 1, Failed: true})
		wantRecord(t, keyheat, record{Op: "GET", Key: "/cancelled", Count: 1})
	})
}

func TestTheTransportPassesOverRequestsToKeyheat(t *testing.T) {
	keyheat := keyheattest.New(t)
	via := nethttp.Transport(keyheat.NewClient(), keyheat, nil)
	keyheat.NewClient(func(cfg *client.Config) { cfg.HTTPClient = &http.Client{Transport: via} })
	if records := keyheat.Records(); len(records) != 0 {
		t.Errorf("got %+v", records)
	}
}

func TestTheHandlerAnswersALimitedRequestWith429(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		handler := nethttp.Handler(keyheat.NewClient(), origin, nil)
		keyheat.SetHotlist(hot(core.LimitKey, 0.4))
		send(t, inMemory(handler), "GET", "/hot", "")

		refused := httptest.NewRecorder()
		handler.ServeHTTP(refused, httptest.NewRequest("GET", "/hot", nil))
		if refused.Code != http.StatusTooManyRequests || refused.Header().Get("Retry-After") != "3" {
			t.Errorf("got %d with %v", refused.Code, refused.Header())
		}
		records := keyheat.Records()
		if records.Load() != 1 || records.Absorbed(core.LimitKey) != 1 {
			t.Errorf("got %+v", records)
		}
	})
}

func TestTheHandlerReportsWhatItsCallerWasSent(t *testing.T) {
	for name, test := range map[string]struct {
		handle func(http.ResponseWriter)
		want   record
	}{
		"nothing": {func(http.ResponseWriter) {}, record{Op: "GET"}},
		"a copy": {func(w http.ResponseWriter) {
			_, _ = io.CopyN(w, strings.NewReader("12345"), 5)
		}, record{Op: "GET", Bytes: 5}},
		"early hints": {func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusBadGateway)
		}, record{Op: "GET", Failed: true}},
		"a status too late": {func(w http.ResponseWriter) {
			_, _ = io.WriteString(w, "1")
			w.WriteHeader(http.StatusBadGateway)
		}, record{Op: "GET", Bytes: 1}},
		"a stream": {func(w http.ResponseWriter) {
			time.Sleep(2 * time.Millisecond)
			w.(http.Flusher).Flush()
			time.Sleep(time.Minute)
		}, record{Op: "GET", LatencyMS: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			virtualtime.Test(t, func(t *testing.T) {
				keyheat := keyheattest.New(t)
				next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { test.handle(w) })
				nethttp.Handler(keyheat.NewClient(), next, nil).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
				test.want.Key, test.want.Count = "/", 1
				wantRecord(t, keyheat, test.want)
			})
		})
	}
}

func TestAPanicIsAFailureAndGoesOn(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		next := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("in the handler") })
		defer func() {
			if got := recover(); got != "in the handler" {
				t.Errorf("recovered %v", got)
			}
			wantRecord(t, keyheat, record{Op: "GET", Key: "/", Count: 1, Failed: true})
		}()
		nethttp.Handler(keyheat.NewClient(), next, nil).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
	})
}

func TestAHandlerCanStillFlushHijackAndSetDeadlines(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/flush", func(w http.ResponseWriter, r *http.Request) {
		if err := http.NewResponseController(w).SetWriteDeadline(time.Time{}); err != nil {
			t.Error(err)
		}
		_, _ = io.WriteString(w, "body")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/hijack", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nbody")
	})
	server := httptest.NewServer(nethttp.Handler(keyheattest.New(t).NewClient(), mux, nil))
	defer server.Close()

	for _, path := range []string{"/flush", "/hijack"} {
		response, err := server.Client().Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(io.LimitReader(response.Body, 4))
		if string(got) != "body" {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
		response.Body.Close()
	}
}

func TestAHandlersWriterKeepsEveryInterface(t *testing.T) {
	describe := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, is[interface{ CloseNotify() <-chan bool }](w), is[http.Flusher](w), is[http.Hijacker](w),
			is[http.Pusher](w), is[io.ReaderFrom](w), is[io.StringWriter](w), is[interface{ FlushError() error }](w))
	})
	mux := http.NewServeMux()
	mux.Handle("/bare", describe)
	mux.Handle("/wrapped", nethttp.Handler(keyheattest.New(t).NewClient(), describe, nil))
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(mux)
		server.EnableHTTP2 = http2
		server.StartTLS()
		t.Cleanup(server.Close)
		get := func(path string) string {
			response, err := server.Client().Get(server.URL + path)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return string(body)
		}
		if bare, wrapped := get("/bare"), get("/wrapped"); bare != wrapped || !strings.HasPrefix(wrapped, "true") {
			t.Errorf("with HTTP/2 %t: got %s, want %s", http2, wrapped, bare)
		}
	}
}

func is[I any](w http.ResponseWriter) bool {
	_, ok := w.(I)
	return ok
}

func TestAnErrorForACallerThatHasHungUpIsNoFailure(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		nethttp.Handler(keyheat.NewClient(), origin, nil).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, "GET", "/?status=502", nil))
		wantRecord(t, keyheat, record{Op: "GET", Key: "/", Count: 1, Bytes: 4, LatencyMS: 5})
	})
}

func isRefused(via http.RoundTripper, target string) bool {
	response, err := via.RoundTrip(httptest.NewRequest("GET", target, nil))
	if err != nil {
		return true
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusTooManyRequests
}

func TestALimitOnAPathRefusesOnlyItsHotIDAndKind(t *testing.T) {
	bothSides(t, nil, func(t *testing.T, keyheat *keyheattest.Server, _ *client.Client, via http.RoundTripper) {
		entry := hot(core.LimitKey, 0.001)
		entry.Apply[0].Of = "reads"
		keyheat.SetHotlist(entry)
		send(t, via, "GET", "/hot?id=hot", "")
		for i := range 1000 {
			if !isRefused(via, "/hot?id=hot") {
				t.Fatalf("read %d of the hot id passed", i)
			}
			send(t, via, "GET", "/hot?id="+strconv.Itoa(i%100), "")
			send(t, via, "PUT", "/hot?id=hot", "")
		}
		for range 1000 {
			isRefused(via, "/hot?id=next")
		}
		if !isRefused(via, "/hot?id=next") || isRefused(via, "/hot?id=hot") {
			t.Error("the limit did not move with the load")
		}
	})
}

func TestALimitOnAFunctionsKeyRefusesEveryQuery(t *testing.T) {
	key := func(*http.Request) string { return "/hot" }
	bothSides(t, key, func(t *testing.T, keyheat *keyheattest.Server, _ *client.Client, via http.RoundTripper) {
		keyheat.SetHotlist(hot(core.LimitKey, 0.001))
		send(t, via, "GET", "/feed?page=1", "")
		if !isRefused(via, "/feed?page=2") {
			t.Error("it passed")
		}
	})
}

func TestAWriterThatCannotBeHijackedDoesNotClaimTo(t *testing.T) {
	next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, claims := w.(http.Hijacker)
		_, _ = io.WriteString(w, strconv.FormatBool(claims))
	})
	recorder := httptest.NewRecorder()
	nethttp.Handler(keyheattest.New(t).NewClient(), next, nil).ServeHTTP(recorder, httptest.NewRequest("GET", "/", nil))
	if got := recorder.Body.String(); got != "false" {
		t.Errorf("it is a Hijacker: %s", got)
	}
}
