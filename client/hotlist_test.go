package client_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
)

// answerWith has the client read body as the hotlist.
func (f *fixture) answerWith(body string) {
	f.keyheat.Override(keyheattest.HotlistPath, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, body)
	})
	pass(500 * time.Millisecond)
}

func rawEntry(key, fields string) string {
	return `{"source":"shop","key":"` + key + `","expires_at":"2000-01-01T00:01:00Z",` + fields + `}`
}

func rawList(entries ...string) string { return `{"keys":[` + strings.Join(entries, ",") + `]}` }

const coalescing = `"class":"mutable","apply":["coalesce"]`

func TestAnEntryIsDistrusted(t *testing.T) {
	const everything = `"apply":["local_cache","coalesce","ttl_jitter","stale_while_revalidate","early_refresh",
		"cache_absent","lease","split_key","batch_writes","limit_key"]`
	sized := func(n string) string {
		return everything + strings.ReplaceAll(`,"remedies":[{"action":"local_cache","ttl_ms":N},
			{"action":"stale_while_revalidate","ttl_ms":N},{"action":"cache_absent","ttl_ms":N},
			{"action":"batch_writes","ttl_ms":N},{"action":"split_key","shards":N},{"action":"limit_key","rate":N}]`, "N", n)
	}
	unsized := core.Remedies{Coalesce: true, Jitter: true, EarlyRefresh: true, Lease: true}
	reads := func(ttl time.Duration) core.Remedies {
		r := unsized
		r.LocalTTL, r.StaleFor, r.AbsentTTL, r.Limited = ttl, ttl, ttl, true
		return r
	}
	counter := func(ttl, delay time.Duration, shards int) core.Remedies {
		r := reads(ttl)
		r.BatchDelay, r.Shards = delay, shards
		return r
	}
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		fields string
		want   core.Remedies
	}{
		"counter":           {`"class":"counter",` + sized("8"), counter(8*ms, 8*ms, 8)},
		"mutable":           {`"class":"mutable",` + sized("8"), reads(8 * ms)},
		"immutable":         {`"class":"immutable",` + sized("8"), reads(8 * ms)},
		"transactional":     {`"class":"transactional",` + sized("8"), core.Remedies{Limited: true}},
		"unknown class":     {`"class":"Mutable",` + sized("8"), core.Remedies{Limited: true}},
		"no class":          {`"rule":{"data":"mutable"},` + sized("8"), core.Remedies{Limited: true}},
		"vast numbers":      {`"class":"counter",` + sized("1e300"), counter(time.Hour, 5*time.Second, 256)},
		"negative numbers":  {`"class":"counter",` + sized("-8"), unsized},
		"tiny numbers":      {`"class":"counter",` + sized("1e-9"), unsized},
		"no numbers":        {`"class":"counter",` + everything, unsized},
		"text for a number": {`"class":"counter",` + sized(`"8"`), core.Remedies{}},
		"no apply":          {`"class":"mutable","remedies":[{"action":"local_cache","ttl_ms":8},{"action":"coalesce"}]`, core.Remedies{}},
		"unknown action":    {`"class":"mutable","apply":["teleport","coalesce"]`, core.Remedies{Coalesce: true}},
		"another source":    {coalescing + `,"source":"other"`, core.Remedies{}},
		"expired":           {coalescing + `,"expires_at":"1999-12-31T23:59:59Z"`, core.Remedies{}},
		"redacted":          {coalescing + `,"redacted":true`, core.Remedies{}},
		"advice comes first": {
			`"class":"mutable","apply":["local_cache"],"remedies":[{"action":"local_cache"},{"action":"local_cache","ttl_ms":8}]`,
			core.Remedies{LocalTTL: 8 * ms},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.answerWith(rawList("7", "null", rawEntry(hotKey, test.fields), rawEntry("next", coalescing)))
				want(f, "remedies", f.remedies(hotKey), test.want)
				want(f, "the next entry is read", f.remedies("next").Coalesce, true)
			})
		})
	}
}

func TestOnlyTheFirstEntriesAreRead(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		var entries []string
		for i := range 1100 {
			entries = append(entries, rawEntry(strconv.Itoa(i), coalescing))
		}
		f.answerWith(rawList(entries...))
		want(f, "the last that fits", f.remedies("1023").Coalesce, true)
		want(f, "the next", f.remedies("1024").Coalesce, false)
	})
}

func TestABadAnswerLeavesTheLastGoodOne(t *testing.T) {
	for name, body := range map[string]string{
		"not JSON":  "<html>secret",
		"cut short": `{"keys":[{"key":"secret"`,
		"too large": rawList(rawEntry("secret", coalescing)) + strings.Repeat(" ", 4<<20),
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.keyheat.SetHotlist(mutable(hotKey, coalesce))
				f.answerWith(body)
				want(f, "still on", f.remedies(hotKey).Coalesce, true)
				heard := f.heard()
				want(f, "errors", len(heard), 1)
				want(f, "it quotes the answer", strings.Contains(fmt.Sprint(heard), "secret"), false)
			})
		})
	}
}

func TestAKeyThatIsNotUTF8IsFoundByItsBytes(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.SetHotlist(mutable("a\xff", coalesce))
		want(f, "its bytes", f.remedies("a\xff").Coalesce, true)
		want(f, "its spelling", f.remedies("a?").Coalesce, false)
	})
}

func TestARemedySwitchesOnAndOffWithinAPollAndDoesNotFlap(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		var conditional atomic.Int64
		f.keyheat.Override(keyheattest.HotlistPath, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("If-None-Match") != "" {
				conditional.Add(1)
			}
			f.keyheat.ServeHotlist(w, r)
		})
		cache, db := newScripted[int64](f.client), new(store)
		f.keyheat.Publish(mutable(hotKey, localCache(time.Hour)))
		for range 600 {
			pass(500 * time.Millisecond)
			f.get(cache, db.load)
		}
		want(f, "loads in 5 minutes", db.loads.Load(), 1)
		wantBetween(f, "conditional polls", conditional.Load(), 600, 601)

		f.keyheat.Publish(entry{Key: hotKey, Class: "mutable", Advice: []remedy{localCache(time.Hour)}})
		pass(500 * time.Millisecond)
		want(f, "once apply has gone", f.get(cache, db.load), 2)
	})
}

func TestAnEntryLapsesWhileAPollHangs(t *testing.T) {
	for name, test := range map[string]struct{ skew, expiresIn, earliest, latest time.Duration }{
		"after its expiry":            {0, 21 * time.Second, 20 * time.Second, 30 * time.Second},
		"though keyheat's clock lags": {-time.Hour, 21 * time.Second, 20 * time.Second, 30 * time.Second},
		"though it leads":             {time.Hour, 21 * time.Second, 20 * time.Second, 30 * time.Second},
		"whatever it says":            {0, 200 * 365 * 24 * time.Hour, 90 * time.Second, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.keyheat.Override(keyheattest.HotlistPath, func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Date", time.Now().Add(test.skew).UTC().Format(http.TimeFormat))
					f.keyheat.ServeHotlist(w, r)
				})
				e := mutable(hotKey, localCache(time.Hour))
				e.ExpiresAt = time.Now().Add(test.skew + test.expiresIn)
				f.keyheat.SetHotlist(e)
				f.keyheat.Override(keyheattest.HotlistPath, hang)
				cache, db := newScripted[int64](f.client), new(store)
				f.get(cache, db.load)

				pass(test.earliest - time.Millisecond)
				want(f, "just before", f.get(cache, db.load), 1)
				pass(test.latest - test.earliest + time.Millisecond)
				want(f, "at the latest", f.get(cache, db.load), 2)
			})
		})
	}
}

func TestANotModifiedAnswerDoesNotProlongAnEntry(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		e := mutable(hotKey, coalesce)
		e.ExpiresAt = time.Now().Add(5 * time.Minute)
		f.keyheat.SetHotlist(e)
		pass(5*time.Minute - 2*time.Second)
		want(f, "before its expiry", f.remedies(hotKey).Coalesce, true)
		pass(2 * time.Second)
		want(f, "at its expiry", f.remedies(hotKey).Coalesce, false)
	})
}

func redacted(key string) entry {
	e := mutable(key, coalesce)
	e.Redacted = true
	return e
}

func TestARedactedKeyIsMatchedForAsLongAsKeyheatSaysSo(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		const secret = "session:\xffsecret"
		f.keyheat.SetHotlist(redacted(secret))
		pass(3 * time.Second)
		want(f, "questions with no key to ask about", len(f.keyheat.Asked()), 0)

		f.report(9, client.Request{Key: "product:2"})
		f.report(5, client.Request{Key: secret})
		f.report(1, client.Request{Key: "session:other"})
		pass(time.Minute)
		questions := slices.CompactFunc(f.keyheat.Asked(), slices.Equal)
		want(f, "questions", fmt.Sprintf("%q", questions), `[["product:2" "session:\xffsecret" "session:other"] ["session:\xffsecret"]]`)
		want(f, "the real key", f.remedies(secret).Coalesce, true)
		want(f, "another", f.remedies("session:other").Coalesce, false)

		f.keyheat.SetHotlist()
		f.keyheat.SetHotlist(redacted(secret))
		want(f, "in a later incident", f.remedies(secret).Coalesce, false)

		f.report(5, client.Request{Key: secret})
		pass(3 * time.Second)
		want(f, "matched again", f.remedies(secret).Coalesce, true)
		f.keyheat.Override(keyheattest.MatchPath, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"matches":[]}`) })
		pass(time.Second)
		want(f, "once its own rule forbids it", f.remedies(secret).Coalesce, false)
	})
}

func TestNothingIsAskedAboutARedactedKeyWithNoRemedy(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.SetHotlist(entry{Key: "session:1", Class: "mutable", Redacted: true})
		f.report(1, client.Request{Key: "session:1"})
		pass(3 * time.Second)
		want(f, "questions", len(f.keyheat.Asked()), 0)
	})
}

// The stand-in fails the test if a question has over 256 keys or 1 MiB.
func TestQuestionsAreFewAndSmall(t *testing.T) {
	for _, keyBytes := range []int{1, 8000} {
		onVirtualTime(t, func(f *fixture) {
			f.keyheat.SetHotlist(redacted("session:unseen"))
			pass(100 * time.Millisecond)
			for round := range 20 {
				for i := range 20 {
					f.report(1, client.Request{Key: fmt.Sprint("session:", round, "/", i, strings.Repeat("x", keyBytes))})
				}
				if round%5 == 4 {
					pass(time.Second)
				}
			}
			asked := f.keyheat.Asked()
			wantBetween(f, "questions in 4 s", len(asked), 3, 4)
			wantBetween(f, "most keys in one", len(slices.MaxFunc(asked, func(a, b []string) int { return len(a) - len(b) })), 20, 256)
		})
	}
}

func TestAMatchThatWasNotAskedAboutIsIgnored(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.Override(keyheattest.MatchPath, func(w http.ResponseWriter, _ *http.Request) {
			// "session:2" stands behind "#1".
			_, _ = io.WriteString(w, `{"matches":[{"key_base64":"c2Vzc2lvbjoy","listed_base64":"IzE="}]}`)
		})
		f.answerWith(rawList(rawEntry("#1", coalescing+`,"redacted":true`)))
		f.report(1, client.Request{Key: "session:1"})
		pass(2 * time.Second)
		want(f, "before it was asked about", f.remedies("session:2").Coalesce, false)
		f.report(1, client.Request{Key: "session:2"})
		pass(2 * time.Second)
		want(f, "after", f.remedies("session:2").Coalesce, true)
	})
}
