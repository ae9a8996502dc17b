package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const (
	postRecords = "POST /api/v1/records?source=shop"
	aRecord     = `{"key":"a"}` + "\n"
)

// takingRecords collects the keys that are made safe.
func takingRecords(t *testing.T, settings string, keys *[]string) Options {
	p := policytest.Parse(t, `sources: [{name: shop}, {name: cdn, access: {topics: [a]}}, {name: cache, collect: {url: "redis://h"}},
  {name: both, access: {topics: [b]}, keys: [{match: a, data: mutable, apply: [local_cache]}]}]`+"\n"+settings)
	o := options()
	o.Policy, o.ReadsTopics, o.onLoopback = policy.NewCurrent(p), true, true
	o.Post = func(_ context.Context, _ string, messages [][]byte) (err error) {
		reader := batch.Reader{Record: func(r *ingest.Record, _ place.Placement) { *keys = append(*keys, string(r.Key)) }}
		for _, message := range messages {
			err = errors.Join(err, reader.Read(message))
		}
		return err
	}
	return o
}

// sharing is a line of OTLP whose records all get one key.
func sharing(key string, records int) string {
	return `{"resourceLogs":[{"resource":{"attributes":[{"key":"key","value":{"stringValue":"` + key + `"}}]},` +
		`"scopeLogs":[{"logRecords":[` + strings.Repeat("{},", records-1) + "{}]}]}]}\n"
}

func TestPostedRecords(t *testing.T) {
	tooMany := strings.Repeat(aRecord, maxRecordsBytes/len(aRecord)+1)
	for _, c := range []struct {
		exchange
		kept []string
	}{
		{exchange{postRecords, aRecord + `{"key":"b"}`, 204, ""}, []string{"a", "b"}},
		{exchange{postRecords, testkit.Gzipped(aRecord), 204, ""}, []string{"a"}},
		{exchange{postRecords, "", 204, ""}, nil},
		{exchange{postRecords, aRecord + "secret\n" + aRecord, 400, `{"error":"line 2 is rejected as malformed","accepted":2,"rejected":1}`}, []string{"a", "a"}},
		{exchange{postRecords, testkit.Gzipped(aRecord)[:20], 400, "none of it is kept"}, nil},
		{exchange{postRecords, tooMany, 413, "4 MiB"}, nil},
		{exchange{postRecords, testkit.Gzipped(tooMany), 413, "unzipped"}, nil},
		{exchange{postRecords, testkit.Gzipped(strings.Repeat("\n", smallBodyBytes)) + testkit.Gzipped(aRecord), 204, ""}, []string{"a"}},
		{exchange{postRecords, strings.Repeat(sharing(strings.Repeat("k", 16_000), 1000), 3), 413, "once parsed"}, nil},
		{exchange{"POST /api/v1/records", aRecord, 400, "?source="}, nil},
		{exchange{"POST /api/v1/records?source=shpo", aRecord, 404, "no source"}, nil},
		{exchange{"POST /api/v1/records?source=cdn", aRecord, 409, "access.topics"}, nil},
		{exchange{"POST /api/v1/records?source=both", aRecord, 409, "twice"}, nil},
		{exchange{"POST /api/v1/records?source=both", `{"key":"a","count":9,"absorbed":9}`, 204, ""}, []string{"a"}},
		{exchange{"POST /api/v1/records?source=cache", aRecord, 409, "twice"}, nil},
		{exchange{"POST /api/v1/records?source=cache", `{"key":"a","count":9,"absorbed":9}`, 204, ""}, []string{"a"}},
		{exchange{postRecords + "&format=csv", aRecord, 400, "unknown parameter"}, nil},
	} {
		var kept []string
		expect(t, routes(takingRecords(t, "", &kept)), c.exchange)
		if !slices.Equal(kept, c.kept) {
			t.Errorf("%s with %.40q: kept %q, want %q", c.request, c.body, kept, c.kept)
		}
	}
}

func TestWhoMayPostAndWhatElseAClientMayDo(t *testing.T) {
	const (
		full, client   = "a-token-for-everything", "a-token-for-clients"
		both, clients  = "http: {tokens: [" + full + "], client_tokens: [" + client + "]}", "http: {client_tokens: [" + client + "]}"
		asFull, asUser = "Authorization: Bearer " + full, "Authorization: Bearer " + client
	)
	for _, c := range []struct {
		settings, request string
		beyondLoopback    bool
		headers           []string
		code              int
	}{
		{"", postRecords, true, nil, 401},
		{"", "POST http://rebound.example/api/v1/records?source=shop", false, nil, 401},
		{"", postRecords, false, []string{"Sec-Fetch-Site: cross-site"}, 403},
		{"", postRecords, false, []string{"Content-Encoding: br"}, 415},
		{clients, postRecords, false, nil, 401},
		{clients, postRecords, true, []string{asUser}, 204},
		{clients, "POST /api/v1/silences", true, []string{asUser}, 401},
		{both, postRecords, true, []string{asFull}, 204},
		{both, postRecords, true, []string{asUser, "Sec-Fetch-Site: cross-site"}, 401},
		{both, "GET /api/v1/hotlist", true, nil, 401},
		{both, "GET /api/v1/hotlist", true, []string{asUser}, 200},
		{both, "POST /api/v1/hotlist/match?source=shop", true, nil, 401},
		{both, "POST /api/v1/hotlist/match?source=shop", true, []string{asUser}, 200},
		{"", "POST /api/v1/hotlist/match?source=shop", true, nil, 401},
		{both, "GET /api/v1/incidents", true, []string{asUser}, 401},
		{both, "GET /metrics", true, []string{asUser}, 401},
		{both, "POST /api/v1/silences", true, []string{asUser}, 401},
	} {
		o := takingRecords(t, c.settings, new([]string))
		o.onLoopback = !c.beyondLoopback
		if got := send(routes(o), c.request, aRecord, c.headers...); got.Code != c.code {
			t.Errorf("%+v: got %d %s", c, got.Code, got.Body)
		}
	}
}

func TestASenderIsToldToWait(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o, answers := takingRecords(t, "", nil), make(chan error)
		o.Post = func(context.Context, string, [][]byte) error { return <-answers }
		room := recordBodies.pools[smallPool] / blockBytes
		handler, codes := routes(o), make(chan int, room)
		for range room {
			go func() { codes <- send(handler, postRecords, aRecord).Code }()
		}
		synctest.Wait()
		if got := send(handler, postRecords, aRecord); got.Code != http.StatusTooManyRequests || got.Header().Get("Retry-After") == "" {
			t.Errorf("one post too many got %d %v", got.Code, got.Header())
		}
		for answer, want := range map[error]int{batch.ErrBusy: 429, errors.New("no broker"): 503, nil: 204} {
			answers <- answer
			if got := <-codes; got != want {
				t.Errorf("after %v got %d, want %d", answer, got, want)
			}
		}
		close(answers)
	})
}

func TestOnlySoManyRecordsWaitForKafka(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o, stored := takingRecords(t, "", nil), make(chan struct{})
		var waiting atomic.Int64
		o.Post = func(_ context.Context, _ string, messages [][]byte) error {
			waiting.Add(batch.Size(messages))
			<-stored
			return nil
		}
		const posts = 8
		handler, codes := routes(o), make(chan int, posts)
		body := sharing(strings.Repeat("k", 16_000), 600) // 18 kB that become 10 MB
		for range posts {
			go func() { codes <- send(handler, postRecords, body).Code }()
		}
		for range posts - 1 {
			if code := <-codes; code != http.StatusTooManyRequests {
				t.Errorf("a post with no room got %d", code)
			}
		}
		if waiting.Load() > batch.MaxPostBytes {
			t.Errorf("%d bytes wait", waiting.Load())
		}
		close(stored)
		synctest.Wait()
		expect(t, handler, exchange{postRecords, body, 204, ""})
	})
}
