package web

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// stall begins a request, sends that much of its body and stops. Closing the pipe ends the body.
func stall(t *testing.T, handler http.Handler, request, sent string) (*io.PipeWriter, *httptest.ResponseRecorder) {
	method, path, _ := strings.Cut(request, " ")
	body, sender := io.Pipe()
	t.Cleanup(func() { sender.CloseWithError(io.ErrUnexpectedEOF) })
	answer := httptest.NewRecorder()
	go func() {
		defer body.Close()
		handler.ServeHTTP(answer, httptest.NewRequest(method, "http://localhost"+path, body))
	}()
	go func() { _, _ = io.WriteString(sender, sent) }()
	synctest.Wait()
	return sender, answer
}

func TestStalledUploadsKeepNobodyOut(t *testing.T) {
	padding := strings.Repeat(" ", maxBodyBytes-1000)
	for _, e := range []exchange{
		{postRecords, aRecord, 204, ""},
		{"POST /api/v1/changes", "{}", 202, ""},
		{"POST /api/v1/hotlist/match?source=shop", "{}", 200, ""},
		{"POST /api/v1/silences", `{"source":"shop","for":"1h","reason":"a test"}`, 201, ""},
		{"POST /api/v1/incidents/none/ack", "{}", 404, ""},
	} {
		for stalled, sent := range map[int]string{2000: "", 64: padding} {
			virtualtime.Test(t, func(t *testing.T) {
				o := takingRecords(t, "", new([]string))
				o.Changes = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					w.WriteHeader(http.StatusAccepted)
				})
				handler := routes(o)
				for range stalled {
					stall(t, handler, e.request, sent)
				}
				expect(t, handler, e, exchange{e.request, padding + e.body, e.code, ""})
			})
		}
	}
}

func TestATrickleLosesItsRoomBeforeAnOlderUploadThatFlows(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		var kept []string
		handler, blanks := routes(takingRecords(t, "", &kept)), strings.Repeat(strings.Repeat(" ", 1023)+"\n", 64)
		flowing, taken := stall(t, handler, postRecords, `{"key":"flows"}`+"\n")
		trickle, refused := stall(t, handler, postRecords, `{"key":"trickles"}`+"\n"+strings.Repeat(blanks, 8))
		for range 32 {
			_, _ = io.WriteString(flowing, blanks)
			_, _ = io.WriteString(trickle, "\n")
			stall(t, handler, postRecords, strings.Repeat(blanks, 32))
		}
		flowing.Close()
		trickle.Close()
		synctest.Wait()
		if taken.Code != 204 || refused.Code != 429 || refused.Header().Get("Retry-After") == "" || fmt.Sprint(kept) != "[flows]" {
			t.Errorf("the upload that flows got %d and the trickle %d, and %q are kept", taken.Code, refused.Code, kept)
		}
	})
}

func TestHundredsOfSmallPostsAreTakenBesideLargeOnesThatWait(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		o := takingRecords(t, "", nil)
		o.Post = func(context.Context, string, [][]byte) error {
			time.Sleep(time.Second) // a slow Kafka
			return nil
		}
		handler := routes(o)
		var senders sync.WaitGroup
		defer senders.Wait()
		large := strings.Repeat(`{"key":"a","note":"`+strings.Repeat("x", 100_000)+`"}`+"\n", 40)
		for range 32 {
			senders.Go(func() { send(handler, postRecords, large) })
		}
		synctest.Wait()
		small := testkit.Gzipped(strings.Repeat(aRecord, 400))
		for range 800 {
			senders.Go(func() { expect(t, handler, exchange{postRecords, small, 204, ""}) })
		}
	})
}

// begin sends a request's headers, and none of the body that they announce.
func begin(t *testing.T, url, request string) *bufio.Reader {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(url, "http://"))
	testkit.Must(t, err)
	context.AfterFunc(t.Context(), func() { conn.Close() })
	// Short of the server's own timeout, which would end any stall.
	testkit.Must(t, conn.SetDeadline(time.Now().Add(requestTimeout-headerTimeout)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n", request)
	testkit.Must(t, err)
	return bufio.NewReader(conn)
}

func TestAReadIsAnsweredWithoutTheBodyThatItAnnounces(t *testing.T) {
	t.Parallel()
	status, err := begin(t, serve(t, options()), "GET /metrics").ReadString('\n')
	if !strings.Contains(status, "200") {
		t.Errorf("got %q, %v", status, err)
	}
}

func TestAnUploadThatLosesItsRoomIsAnsweredAndCutOff(t *testing.T) {
	t.Parallel()
	const uploads = 257 // one more than there is room for
	url, answers := serve(t, options()), make(chan string, uploads)
	for range uploads {
		conn := begin(t, url, "POST /api/v1/hotlist/match")
		go func() {
			answer, _ := io.ReadAll(conn)
			answers <- string(answer)
		}()
	}
	if answer := <-answers; !strings.Contains(answer, "503") || !strings.Contains(answer, "no room") {
		t.Errorf("got %q", answer)
	}
}
