package client_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
)

func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func TestAFleetKeepsARemedyThroughARestartAndDropsItBitByBit(t *testing.T) {
	for name, restarted := range map[string]http.HandlerFunc{
		"it knows that it is stale":      answering(`{"stale": true, "keys": []}`),
		"it has forgotten its incidents": answering(`{"stale": false, "started_at": "2000-01-01T00:00:01Z", "keys": []}`),
		"it does not answer":             hang,
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				var fleet []*client.Client
				for range 40 {
					fleet = append(fleet, f.keyheat.NewClient())
				}
				applying := func() int {
					return len(slices.DeleteFunc(slices.Clone(fleet), func(c *client.Client) bool { return !(*core.Client)(c).Remedies(hotKey).Coalesce }))
				}
				f.keyheat.SetHotlist(mutable(hotKey, coalesce)) // which expires in a minute
				f.keyheat.Override(keyheattest.HotlistPath, restarted)
				pass(58 * time.Second)
				want(f, "until its expiry", applying(), 40)
				pass(16 * time.Second)
				wantBetween(f, "halfway through the spread", applying(), 1, 39)
				pass(16 * time.Second)
				want(f, "after it", applying(), 0)
			})
		})
	}
}

func TestAStaleAnswerStillSwitchesOffWhatItLists(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.SetHotlist(mutable(hotKey, coalesce), mutable("other", coalesce))
		f.keyheat.Override(keyheattest.HotlistPath, answering(`{"stale": true, "keys": [{"key": "`+hotKey+`", "expires_at": "2000-01-01T00:01:00Z"}]}`))
		pass(time.Second)
		want(f, "listed with no remedy", f.remedies(hotKey).Coalesce, false)
		want(f, "left out", f.remedies("other").Coalesce, true)
		f.keyheat.Override(keyheattest.HotlistPath, answering(`{"keys": []}`))
		pass(time.Second)
		want(f, "left out of a fresh answer", f.remedies("other").Coalesce, false)
	})
}

func TestAFleetThatStartsTogetherDoesNotPostTogether(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		var mu sync.Mutex
		byTenth := map[int]int{}
		f.keyheat.Override(keyheattest.RecordsPath, func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			byTenth[time.Now().Nanosecond()/1e8]++
			w.WriteHeader(http.StatusNoContent)
		})
		for range 200 {
			c, err := client.New(f.keyheat.Config())
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			c.Report(f.Context(), client.Request{Key: hotKey})
		}
		pass(time.Second)
		for tenth, posts := range byTenth {
			wantBetween(f, fmt.Sprint("posts in tenth ", tenth), posts, 1, 60)
		}
		want(f, "posts", f.keyheat.Calls(keyheattest.RecordsPath), 200)
	})
}

func TestABusyKeyheatIsTriedAgainWithinBounds(t *testing.T) {
	for refusals, load := range map[int]uint64{3: 5, 100: 0} {
		onVirtualTime(t, func(f *fixture) {
			f.keyheat.Override(keyheattest.RecordsPath, func(w http.ResponseWriter, r *http.Request) {
				if f.keyheat.Calls(keyheattest.RecordsPath) > refusals {
					f.keyheat.TakeRecords(w, r)
					return
				}
				w.WriteHeader(http.StatusTooManyRequests)
			})
			f.report(5, client.Request{Key: hotKey})
			pass(time.Minute)
			want(f, "tries", f.keyheat.Calls(keyheattest.RecordsPath), 4)
			want(f, "load", f.keyheat.Posted().Load(), load)
		})
	}
}
