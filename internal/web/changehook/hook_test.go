package changehook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const (
	secret = "correct horse battery"
	purge  = `{"id":"p1","kind":"invalidation","title":"purge 100% & more"}`
)

type bench struct {
	changes   policy.Changes
	fail      func(context.Context) error
	published []correlate.Change
	log       strings.Builder
}

func newBench() *bench { return &bench{changes: policy.Changes{Secret: secret}} }

func (b *bench) send(method, body, header, value string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "/api/v1/changes", strings.NewReader(body))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set(header, value)
	response := httptest.NewRecorder()
	New(b.changes, func(ctx context.Context, c correlate.Change) error {
		if b.fail != nil {
			return b.fail(ctx)
		}
		b.published = append(b.published, c)
		return nil
	}, slog.New(slog.NewTextHandler(&b.log, nil))).ServeHTTP(response, request)
	return response
}

func (b *bench) post(body string) *httptest.ResponseRecorder {
	return b.send(http.MethodPost, body, "Authorization", "Bearer "+secret)
}

func sign(key, body string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func TestAuthentication(t *testing.T) {
	form := "payload=" + url.QueryEscape(purge)
	for _, c := range []struct {
		name, body, header, value string
		want                      int
	}{
		{"bearer", purge, "Authorization", "Bearer " + secret, 202},
		{"bearer in lower case", purge, "Authorization", "bearer " + secret, 202},
		{"GitLab", purge, "X-Gitlab-Token", secret, 202},
		{"GitHub", purge, "X-Hub-Signature-256", sign(secret, purge), 202},
		{"GitHub's form", form, "X-Hub-Signature-256", sign(secret, form), 202},
		{"Flux", purge, "X-Signature", sign(secret, purge), 202},
		{"nothing", purge, "Accept", "*/*", 401},
		{"empty bearer", purge, "Authorization", "Bearer ", 401},
		{"part of the secret", purge, "Authorization", "Bearer " + secret[:8], 401},
		{"another scheme", purge, "Authorization", "Basic " + secret, 401},
		{"another token", purge, "X-Gitlab-Token", secret + "!", 401},
		{"another key", purge, "X-Signature", sign("other", purge), 401},
		{"another body", purge, "X-Hub-Signature-256", sign(secret, purge+" "), 401},
	} {
		b := newBench()
		got := b.send(http.MethodPost, c.body, c.header, c.value)
		if got.Code != c.want || (len(b.published) == 1) != (c.want == 202) {
			t.Errorf("%s: status %d, published %v", c.name, got.Code, b.published)
		}
		if len(b.published) == 1 && b.published[0].Title != "purge 100% & more" {
			t.Errorf("%s: title %q", c.name, b.published[0].Title)
		}
		if strings.Contains(got.Body.String()+b.log.String(), secret[:8]) {
			t.Errorf("%s: the secret was shown", c.name)
		}
	}
}

func TestOffWithoutASecretAndOnlyForPOST(t *testing.T) {
	off := &bench{}
	if got := off.send(http.MethodPost, purge, "X-Signature", sign("", purge)); got.Code != 404 || off.published != nil {
		t.Errorf("with no secret: %d, %v", got.Code, off.published)
	}
	if got := newBench().send(http.MethodGet, purge, "X-Gitlab-Token", secret); got.Code != 405 {
		t.Errorf("GET: %d", got.Code)
	}
}

func TestReplies(t *testing.T) {
	for _, c := range []struct{ body, want string }{
		{purge, `202 {"accepted":["p1"]}`},
		{`{"zen":"Keep it simple.","hook_id":1}`, `202 {"accepted":[]}`},
		{`{"kind":"deploy","environment":"staging"}`, `202 {"accepted":[]}`},
		{"\n", `400 {"accepted":[],"error":"the body holds no JSON"}`},
		{"payload=%zz", `400 {"accepted":[],"error":"the body holds no JSON"}`},
		{"deployed!\n" + purge, `400 {"accepted":["p1"],"error":"malformed: not a JSON object"}`},
		{strings.Repeat(purge, maxChanges+1), `413 {"accepted":[],"error":"a request may hold 100 changes"}`},
		{purge + strings.Repeat(" ", maxBodyBytes), `413 {"accepted":[],"error":"the body is over 1 MiB"}`},
	} {
		b := newBench()
		b.changes.Environments = []string{"prod*"}
		response := b.post(c.body)
		if got := fmt.Sprint(response.Code, " ", response.Body); got != c.want+"\n" {
			t.Errorf("%.40q:\n got %swant %s", c.body, got, c.want)
		}
	}
}

func TestTimeDefaultsToNow(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		b := newBench()
		b.post(purge + `{"kind":"deploy","ts":"1999-05-01T00:00:00Z"} {"kind":"campaign","ends_at":"1999-06-01T00:00:00Z"}`)
		var got []string
		for _, change := range b.published {
			got = append(got, change.At.Format(time.DateOnly))
		}
		if want := "[2000-01-01 1999-05-01 1999-06-01]"; fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	})
}

func TestTheSamePurgeAnHourLaterIsAnotherChange(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		b := newBench()
		b.post(`{"kind":"invalidation"}`)
		time.Sleep(time.Hour)
		b.post(`{"kind":"invalidation"}`)
		if len(b.published) != 2 || b.published[0].ID == b.published[1].ID {
			t.Errorf("got %+v", b.published)
		}
	})
}

func TestStalledPublishIsAnsweredBeforeSendersGiveUp(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		b := newBench()
		b.fail = func(ctx context.Context) error {
			<-ctx.Done()
			return errors.New("broker-7 is down")
		}
		start := time.Now()
		got := b.post(purge)
		if got.Code != 503 || time.Since(start) >= 10*time.Second {
			t.Errorf("status %d after %v", got.Code, time.Since(start))
		}
		if strings.Contains(got.Body.String(), "broker-7") || !strings.Contains(b.log.String(), "broker-7") {
			t.Errorf("the cause belongs in the log alone:\n%s%s", got.Body, &b.log)
		}
	})
}

func TestStandardWebhooks(t *testing.T) {
	const key = "thirty-two bytes of signing key!"
	now, token := time.Unix(1_772_373_727, 0), "whsec_"+base64.StdEncoding.EncodeToString([]byte(key))
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("id-1.1772373727." + purge))
	signature := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	for name, c := range map[string]struct {
		id, signature, body, secret string
		delay                       time.Duration
		want                        bool
	}{
		"signed":            {"id-1", signature, purge, token, time.Minute, true},
		"under two keys":    {"id-1", "v1,b2xk " + signature, purge, token, 0, true},
		"a bare secret":     {"id-1", signature, purge, key, 0, true},
		"replayed":          {"id-1", signature, purge, token, 6 * time.Minute, false},
		"from the future":   {"id-1", signature, purge, token, -6 * time.Minute, false},
		"another id":        {"id-2", signature, purge, token, 0, false},
		"another body":      {"id-1", signature, purge + " ", token, 0, false},
		"another secret":    {"id-1", signature, purge, secret, 0, false},
		"with no signature": {"id-1", "", purge, token, 0, false},
	} {
		header := http.Header{"Webhook-Id": {c.id}, "Webhook-Timestamp": {"1772373727"}, "Webhook-Signature": {c.signature}}
		if got := authentic(header, []byte(c.body), c.secret, now.Add(c.delay)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
