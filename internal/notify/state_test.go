package notify_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

func unzip(t testing.TB, state []byte) string {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(state[1:]))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func zip(version byte, text string) []byte {
	state := bytes.NewBuffer([]byte{version})
	writer := gzip.NewWriter(state)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return state.Bytes()
}

func fixture(t testing.TB) []byte {
	t.Helper()
	state, err := os.ReadFile("testdata/state-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	return state
}

// The fixture has posted the first message in #ops for "posted", finished with
// "over", and waits out a 429 with "waiting".
func TestReadsVersion1(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("posted", 1)
		r.run(time.Minute)
		r.must(r.Restore(fixture(t)))
		r.offer("over", 1)
		r.offer("posted", 2)
		r.expect("0s post #ops 🔴 Hot key posted on carts", "1m0s edit #ops 🔴 Hot key posted on carts", "2m0s post #ops 🔴 Hot key waiting on carts")
	})
}

// The fixture has opened "a" in #ops, and has yet to open it in #new.
func TestReadsVersion2(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.reload(viaNewBot)
		r.Due(time.Now())
		state, err := r.State()
		r.must(err)
		r.start(viaNewBot)
		r.must(r.Restore(golden.Frozen(t, "state-v2.bin", state)))
		r.expect("0s post #ops 🔴 Hot key a on carts", "1m0s post #new 🔴 Hot key a on carts", "1m0s edit #ops ➡️ Moved: Hot key a on carts")
	})
}

func TestTheSignedWebhookOfVersion1IsThePresentOne(t *testing.T) {
	onVirtualTime(t, viaFeed, func(r *rig) {
		r.must(r.Restore(zip(1, `{"records":{"a":{"id":"a","seq":1,"offered":"2000-01-01T00:00:00Z",
			"latest":{"id":"a","seq":1,"source":"carts","state":"firing"},"posts":{"url":{"seq":1}}}},"lanes":{"url":{}}}`)))
		r.run(time.Minute)
		r.offer("a", 2, resolved)
		r.run(time.Minute)
		r.same(r.fed, "a/2 resolved")
		r.expectLogged(byHand, 0)
	})
}

func TestBadStateIsRefusedAndChangesNothing(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("a", 1)
		if err := r.Restore(zip(4, "{}")); !errors.Is(err, notify.ErrNewerVersion) {
			r.Errorf("a newer version gave %v", err)
		}
		good := fixture(t)
		flipped := bytes.Clone(good)
		flipped[len(good)/2] ^= 1
		for i, state := range [][]byte{
			[]byte("junk"), {1}, good[:len(good)-1], flipped, zip(1, "null"), zip(1, `{"records":{"a":null},"lanes":{}}`),
			zip(1, `{"records":{"a":{"id":"a","posts":{"x":null}}},"lanes":{}}`),
		} {
			if err := r.Restore(state); err == nil || !strings.Contains(err.Error(), "corrupt") {
				r.Errorf("state %d gave %v", i, err)
			}
		}
		r.expect("0s post #ops 🔴 Hot key a on carts")
	})
}

func TestStateIsBounded(t *testing.T) {
	random := rand.NewChaCha8([32]byte{}) // seeded, since random text may spell a secret
	incompressible := func(in *alert.Incident) {
		key := make([]byte, 3000)
		_, _ = random.Read(key)
		in.Key = base64.StdEncoding.EncodeToString(key)
	}
	for n, bulk := range map[int]change{300: incompressible, 5100: notice} {
		onVirtualTime(t, viaHook, func(r *rig) {
			r.offer("posted", 1)
			r.run(time.Minute)
			r.offer("posted", 2, resolved)
			r.offer("page", 1)
			for i := range n {
				r.offer(fmt.Sprint(i), 1, notice, bulk)
			}
			state, err := r.State()
			r.must(err)
			if len(state) > 640<<10 || r.metric("dropped") == 0 {
				r.Errorf("%d bytes, %v dropped", len(state), r.metric("dropped"))
			}
			r.must(r.Restore(state))
			r.run(time.Second)
			r.same(r.titles()[1:], "🔴 Hot key page on carts", "✅ Resolved: Hot key posted on carts")
		})
	}
}

func FuzzRestore(f *testing.F) {
	f.Add(unzip(f, fixture(f)))
	f.Add(`{"records":{"a":{"id":"a","seq":1,"latest":{"seq":1},"posts":{"channel:x":{"seq":1,"former":true},"y":{"seq":1,"stranded":true}}}},"lanes":{}}`)
	f.Add(`{"records":{"a":{"id":"a","seq":1,"latest":{"seq":1},"posts":{"gone":{"seq":9}}}},"lanes":{"x":{}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		slack := slacktest.New()
		p, err := parse(slack, viaBot)
		if err != nil {
			t.Fatal(err)
		}
		d := notify.New("slack", notify.Setup{Policy: policy.NewCurrent(p), Decisions: oncall.NewDecisions(), Metrics: telemetry.New(), Log: slog.New(slog.DiscardHandler), Transport: slack})
		if d.Restore([]byte(text)) != nil && d.Restore(zip(1, text)) != nil {
			return
		}
		now := time.Date(2000, 1, 1, 1, 0, 0, 0, time.UTC)
		d.Offer(update("posted", 5, resolved), now)
		for range 4 {
			now = now.Add(time.Minute)
			d.DeliverNext(t.Context(), now)
		}
		if state, err := d.State(); err != nil || d.Restore(state) != nil {
			t.Errorf("the state cannot be saved and read again: %v", err)
		}
	})
}
