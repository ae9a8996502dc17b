package buttons_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify/buttons"
	"github.com/keyheat/keyheat/internal/notify/slacklayout"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const acknowledge, silence = slacklayout.AcknowledgeAction, slacklayout.SilenceAction

var maria = slacktest.User{ID: "U1", Name: "maria"}

// A rig is some processes with one Slack and one Kafka, on virtual time.
type rig struct {
	*testing.T
	slack *slacktest.Server
	setup buttons.Setup

	mutex  sync.Mutex
	log    bytes.Buffer
	stored []oncall.Entry
}

func withRig(t *testing.T, test func(*rig)) {
	virtualtime.Test(t, func(t *testing.T) {
		r := &rig{T: t, slack: slacktest.New()}
		find := func(id string) (alert.Incident, bool) {
			in := alert.Incident{ID: id, Source: "shop", State: alert.Firing, Severity: alert.Page}
			if id == "ended" {
				in.State = alert.Resolved
			}
			return in, id != "unknown"
		}
		r.setup = buttons.Setup{
			Actions: oncall.Actions{
				Policy: policy.NewCurrent(r.policy(slacktest.AppToken)), Decisions: oncall.NewDecisions(),
				Find: find, Firing: func() []alert.Incident { return nil }, Store: r.store,
			},
			Log: slog.New(slog.NewTextHandler(r, nil)), Transport: r.slack, Dial: r.slack.Dial,
		}
		test(r)
		for _, secret := range []string{"xapp-", slacktest.Token, slacktest.SocketSecret} {
			r.wantLogged(secret, 0)
		}
	})
}

func (r *rig) policy(appToken string) *policy.Policy {
	const text = "sources: [{name: shop}]\nnotify: {slack: {channel: ops, token: %s, app_token: %q, api_url: %q}}"
	return policytest.Parse(r, fmt.Sprintf(text, slacktest.Token, appToken, r.slack.APIURL()))
}

func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { buttons.Run(ctx, r.setup) })
	r.Cleanup(running.Wait)
	synctest.Wait()
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *rig) Write(line []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.log.Write(line)
}

func (r *rig) store(_ context.Context, e oncall.Entry) error {
	time.Sleep(time.Second)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stored = append(r.stored, e)
	return nil
}

func stuck(ctx context.Context, _ oncall.Entry) error {
	<-ctx.Done()
	return fmt.Errorf("broker kafka-3.internal: %w", ctx.Err())
}

func (r *rig) press(action, id string, by slacktest.User) error {
	button := slacktest.Button{Type: "button", Label: slacktest.Text{Type: "plain_text", Text: action}, ActionID: action, Value: id}
	return r.slack.Press(slacktest.Message{Channel: "ops", Blocks: []slacktest.Block{{Buttons: []slacktest.Button{button}}}}, action, by)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) entries() []oncall.Entry {
	pass(time.Minute)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.stored)
}

func (r *rig) wantLogged(text string, times int) {
	r.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if got := strings.Count(r.log.String(), text); got != times {
		r.Errorf("the log has %q %d times, want %d:\n%s", text, got, times, &r.log)
	}
}

func (r *rig) wantTold(user slacktest.User, text string) {
	r.Helper()
	if told := r.slack.Ephemeral(); len(told) != 1 || told[0].User != user.ID || told[0].Channel != "ops" || !strings.Contains(told[0].Text, text) || strings.Contains(told[0].Text, "kafka-3") {
		r.Errorf("got %+v, want %s alone to be told %q", told, user.Name, text)
	}
}

func (r *rig) wantConnections(want int) {
	r.Helper()
	synctest.Wait()
	if got := r.slack.Connections(); got != want {
		r.Fatalf("got %d connections, want %d", got, want)
	}
}

func (r *rig) wantAttempts(least, most int) {
	r.Helper()
	others := func(request slacktest.Request) bool { return request.Method != slacktest.OpenConnections }
	if got := len(slices.DeleteFunc(r.slack.Requests(), others)); got < least || got > most {
		r.Errorf("got %d attempts to connect, want %d to %d", got, least, most)
	}
}

func TestADoubleTapIsRecordedOnceWithItsUser(t *testing.T) {
	withRig(t, func(r *rig) {
		r.start()
		for _, action := range []string{acknowledge, acknowledge, silence, silence} {
			testkit.Must(r, r.press(action, "i1", maria))
		}
		stored := r.entries()
		if len(stored) != 2 || len(r.slack.Ephemeral()) > 0 {
			r.Fatalf("stored %+v, and told %+v", stored, r.slack.Ephemeral())
		}
		const by = "maria (Slack U1)"
		if ack, s := stored[0].Ack, stored[1].Silence; ack.Incident != "i1" || ack.By != by || s.Incident != "i1" || s.By != by || s.ExpiresAt.Sub(s.CreatedAt) != time.Hour {
			r.Errorf("stored %+v and %+v", ack, s)
		}
	})
}

func TestAnotherUserTakesOverWhateverTheirName(t *testing.T) {
	withRig(t, func(r *rig) {
		r.start()
		long := slacktest.User{ID: "U3", Name: "x" + strings.Repeat("é", 79)}
		testkit.Must(r, errors.Join(r.press(acknowledge, "i1", maria), r.press(acknowledge, "i1", long)))
		if stored := r.entries(); len(stored) != 2 || !strings.HasSuffix(stored[1].Ack.By, "é (Slack U3)") {
			r.Errorf("stored %+v", stored)
		}
	})
}

func TestTapsThatRaceOnTwoReplicasMakeOneSilence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.start()
		r.start()
		testkit.Must(r, errors.Join(r.press(silence, "i1", maria), r.press(silence, "i1", maria)))
		if stored := r.entries(); len(stored) != 2 || stored[0].Key() != stored[1].Key() {
			r.Errorf("stored %+v, want the second to replace the first", stored)
		}
	})
}

func TestAUserIsToldWhyAPressDidNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		action, id, want string
		prepare          func(*buttons.Setup)
	}{
		"resolved":       {acknowledge, "ended", "has resolved", nil},
		"silence ended":  {silence, "ended", "has resolved", nil},
		"unknown":        {silence, "unknown", "another keyheat", nil},
		"a later button": {"snooze", "i1", "does not know that button", nil},
		"Kafka is stuck": {acknowledge, "i1", "Kafka has not confirmed", func(s *buttons.Setup) { s.Actions.Store = stuck }},
		"no silences":    {silence, "i1", "has yet to read", func(s *buttons.Setup) { s.Loading = loading.NewStates() }},
		"no incidents":   {silence, "unknown", "has yet to read", func(s *buttons.Setup) { s.Loading.Incidents = loading.NewStates().Incidents }},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				if tc.prepare != nil {
					tc.prepare(&r.setup)
				}
				r.start()
				testkit.Must(r, r.press(tc.action, tc.id, maria))
				if stored := r.entries(); len(stored) > 0 {
					r.Errorf("stored %+v", stored)
				}
				r.wantTold(maria, tc.want)
			})
		})
	}
}

func TestOnlySoManyPressesWaitForKafka(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setup.Actions.Store = stuck
		r.start()
		const taken = 1 + 64
		for range taken {
			testkit.Must(r, r.press(acknowledge, "i1", maria))
			synctest.Wait()
		}
		if err := r.press(acknowledge, "i1", maria); !errors.Is(err, slacktest.ErrNoReceipt) {
			r.Errorf("one more got %v", err)
		}
		pass(10 * time.Second)
		if told := len(r.slack.Ephemeral()); told != taken {
			r.Errorf("%d were told, want %d", told, taken)
		}
	})
}

func TestAPressThatAShutdownCutsShortIsAnswered(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setup.Actions.Store = stuck
		stop := r.start()
		testkit.Must(r, r.press(acknowledge, "i1", maria))
		stop()
		r.wantTold(maria, "press again")
		r.wantConnections(0)
	})
}

func TestASteadyConnectionIsReplacedAtOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.start()
		for _, end := range []func(){func() { r.slack.Disconnect("refresh_requested") }, r.slack.Drop} {
			pass(time.Hour)
			end()
			r.wantConnections(1)
			testkit.Must(r, r.press(acknowledge, "i1", maria))
		}
		r.wantAttempts(3, 3)
		r.wantLogged("listening for", 1)
		r.wantLogged("WARN", 0)
	})
}

func TestConnectionsThatEndAtOnceAreOpenedEverMoreSlowly(t *testing.T) {
	withRig(t, func(r *rig) {
		r.start()
		for range 600 {
			r.slack.Disconnect("link_disabled")
			pass(500 * time.Millisecond)
		}
		r.wantAttempts(12, 15)
	})
}

func TestARefusalIsLoggedOnceAndOutlasted(t *testing.T) {
	for logged, tc := range map[string]struct {
		fault       slacktest.Fault
		least, most int
	}{
		"connections:write": {slacktest.Fault{Code: "token_revoked"}, 8, 11},
		"HTTP 500":          {slacktest.Fault{Status: 500}, 20, 25},
		"HTTP 429":          {slacktest.Fault{Status: 429, RetryAfter: 2 * time.Minute}, 4, 6},
		"no answer in time": {slacktest.Fault{Hang: true}, 15, 19},
	} {
		withRig(t, func(r *rig) {
			r.slack.Inject(tc.fault)
			r.start()
			pass(10 * time.Minute)
			r.wantAttempts(tc.least, tc.most)
			r.wantLogged(logged, 1)
			r.slack.Heal()
			pass(3 * time.Minute)
			r.wantConnections(1)
		})
	}
}

func TestSpareReplicasStandBy(t *testing.T) {
	withRig(t, func(r *rig) {
		var stops []func()
		for range 12 {
			stops = append(stops, r.start())
		}
		pass(10 * time.Minute)
		r.wantConnections(9)
		r.wantAttempts(9+3*8, 9+3*11)
		r.wantLogged("to other replicas", 3)
		for _, stop := range stops[:9] {
			stop()
		}
		pass(2 * time.Minute)
		r.wantConnections(3)
	})
}

func TestReloadsTurnButtonsOnAndOff(t *testing.T) {
	withRig(t, func(r *rig) {
		reload := func(appToken string, connections int) {
			r.Helper()
			r.setup.Actions.Policy.Set(r.policy(appToken))
			r.wantConnections(connections)
		}
		reload("", 0)
		r.start()
		r.wantAttempts(0, 0)
		reload("xapp-revoked", 0)
		reload(slacktest.AppToken, 1)
		reload(slacktest.AppToken, 1)
		reload("", 0)
		r.wantAttempts(2, 2)
	})
}
