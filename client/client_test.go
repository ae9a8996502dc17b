package client_test

import (
	"context"
	"errors"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestNewRefusesABadConfigWithoutQuotingASecret(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for name, cfg := range map[string]client.Config{
		"no URL":           {Source: "shop"},
		"no scheme":        {URL: "127.0.0.1:1", Source: "shop"},
		"another scheme":   {URL: "ftp://127.0.0.1:1", Source: "shop"},
		"a password":       {URL: "http://me:secret@127.0.0.1:1", Source: "shop"},
		"a broken URL":     {URL: "http://me:secret%zz@127.0.0.1:1", Source: "shop"},
		"a query":          {URL: url + "?token=secret", Source: "shop"},
		"no source":        {URL: url},
		"a newline":        {URL: url, Source: "shop", Token: "secret\n"},
		"too long a label": {URL: url, Source: "shop", Service: strings.Repeat("x", 256)},
	} {
		c, err := client.New(cfg)
		if c != nil || err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got a client: %t, and the error %v", name, c != nil, err)
		}
	}
}

func TestRequestsCarryTheTokenAndKeepThePathOfTheURL(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		var seen atomic.Value
		keyheat.Override("/behind/proxy"+keyheattest.HotlistPath, func(w http.ResponseWriter, r *http.Request) {
			seen.Store(r.Header.Get("Authorization") + " " + r.URL.RawQuery)
			keyheat.ServeHotlist(w, r)
		})
		keyheat.NewClient(func(cfg *client.Config) {
			cfg.URL += "/behind/proxy/"
			cfg.Source = "a&b"
			cfg.Token = "secret"
		})
		want(t, "request", seen.Load(), "Bearer secret source=a%26b")
	})
}

func TestARedirectIsNotFollowed(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.Override(keyheattest.RecordsPath, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		})
		f.report(1, client.Request{Key: hotKey})
		pass(time.Second)
		want(f, "requests elsewhere", f.keyheat.Calls("/elsewhere"), 0)
		want(f, "errors", len(f.heard()), 1)
	})
}

func TestErrorsQuoteNoAnswerAndDoNotRepeatEachPoll(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.Override(keyheattest.HotlistPath, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "secret", http.StatusUnauthorized)
		})
		pass(15 * time.Second)
		want(f, "errors", len(f.heard()), 2)
		for _, err := range f.heard() {
			want(f, "error", err.Error(), "keyheat: reading the hotlist: the answer was 401 Unauthorized: check Config.Token")
		}
	})
}

func TestAnOnErrorThatPanicsOrHangsStopsNothing(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		release := make(chan struct{})
		defer close(release)
		keyheat := keyheattest.New(t)
		c := keyheat.NewClient(func(cfg *client.Config) {
			cfg.OnError = func(error) {
				if calls.Add(1) == 1 {
					panic("in OnError")
				}
				<-release
			}
		})
		for range 100 {
			(*core.Client)(c).Problem(errors.New("trouble"))
		}
		c.Report(t.Context(), client.Request{Key: hotKey})
		want(t, "Close", c.Close(), nil)
		want(t, "load", keyheat.Posted().Load(), 1)
		want(t, "calls of OnError", calls.Load(), 2)
	})
}

func TestCloseFlushesThenPostsThenStops(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(time.Minute)), new(store)
		f.get(cache, db.load)
		f.get(cache, db.load)
		errFlush := errors.New("flush failed")
		(*core.Client)(f.client).OnClose(func(ctx context.Context) error {
			f.client.Report(ctx, client.Request{Key: "votes:1", Write: true})
			return errFlush
		})

		want(f, "Close has the flush's error", errors.Is(f.client.Close(), errFlush), true)
		want(f, "so has a second Close", errors.Is(f.client.Close(), errFlush), true)
		want(f, "the flush's write", f.keyheat.Posted().Of("votes:1").Load(), 1)
		want(f, "absorbed", f.keyheat.Posted().Absorbed(core.LocalCache), 1)

		polls := f.keyheat.Calls(keyheattest.HotlistPath)
		want(f, "a read after Close", f.get(cache, db.load), 2)
		want(f, "and another", f.get(cache, db.load), 3)
		pass(5 * time.Second)
		want(f, "polls", f.keyheat.Calls(keyheattest.HotlistPath), polls)
		want(f, "posts", f.keyheat.Calls(keyheattest.RecordsPath), 1)
	})
}

func TestCloseLetsAPostUnderWayFinish(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.Override(keyheattest.RecordsPath, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			if r.Context().Err() == nil {
				f.keyheat.TakeRecords(w, r)
			}
		})
		f.report(3, client.Request{Key: hotKey})
		pass(1500 * time.Millisecond)
		f.report(4, client.Request{Key: hotKey})
		want(f, "Close", f.client.Close(), nil)
		want(f, "load", f.keyheat.Posted().Load(), 7)
	})
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestNoRequestWaitsForAKeyheatThatHangs(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.Override(keyheattest.RecordsPath, hang)
		f.keyheat.Override(keyheattest.HotlistPath, hang)
		cache, db := newScripted[int64](f.client), new(store)
		began := time.Now()
		for range 100 {
			f.get(cache, db.load)
			want(f, "Allow", f.client.Allow(f.Context(), hotKey), nil)
			time.Sleep(100 * time.Millisecond)
		}
		want(f, "virtual time", time.Since(began), 10*time.Second)

		f.report(1, client.Request{Key: hotKey})
		closing := time.Now()
		_ = f.client.Close()
		wantBetween(f, "virtual time to close", time.Since(closing), 0, 6*time.Second)
	})
}

func TestTheLibraryImportsNothingHeavy(t *testing.T) {
	server := []string{"franz-go", "slack", "yaml", "prometheus", "opentelemetry", "protobuf", "keyheat/ingest"}
	for pkg, banned := range map[string][]string{
		".":          append([]string{"redis", "aws"}, server...),
		"./nethttp":  append([]string{"redis", "aws"}, server...),
		"./goredis":  append([]string{"aws"}, server...),
		"./dynamodb": append([]string{"redis"}, server...),
	} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output()
		if err != nil || !strings.Contains(string(out), "client/internal/core") {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		for _, word := range banned {
			if strings.Contains(string(out), word) {
				t.Errorf("%s imports %s code", pkg, word)
			}
		}
	}
}
