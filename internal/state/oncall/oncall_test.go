package oncall_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

const sources = `redact_secret: sixteen-byte-key
sources: [{name: shop, keys: [{match: "session:*", redact: true}]}, {name: cdn}]
`

func minute(n int) time.Time { return time.Date(2026, 5, 4, 12, n, 0, 0, time.UTC) }

func incident(key string) alert.Incident {
	return alert.Incident{ID: "i1", Source: "shop", Key: key, State: alert.Firing, Severity: alert.Notice, StartedAt: minute(0), At: minute(0)}
}

func newActions(t *testing.T) oncall.Actions {
	find := func(id string) (alert.Incident, bool) {
		in := incident("cart:1")
		if id == "ended" {
			in.State = alert.Resolved
		}
		return in, id != "unknown"
	}
	return oncall.Actions{Policy: policy.NewCurrent(policytest.Parse(t, sources)), Decisions: oncall.NewDecisions(), Find: find, Firing: func() []alert.Incident { return nil }}
}

func silence(t *testing.T, d oncall.Actions, s alert.Silence) alert.Silence {
	t.Helper()
	s.By, s.Reason = "rota", "about "+s.Key
	s, err := d.Silence(t.Context(), s, time.Hour, minute(0))
	testkit.Must(t, err)
	return s
}

func TestWhatASilenceCovers(t *testing.T) {
	family := incident("")
	family.Family = "cart:*"
	for _, c := range []struct {
		silence alert.Silence
		in      alert.Incident
		want    bool
	}{
		{alert.Silence{Source: "shop"}, incident(""), true},
		{alert.Silence{Source: "cdn"}, incident("cart:1"), false},
		{alert.Silence{Source: "shop", Key: "cart:*"}, incident("cart:1"), true},
		{alert.Silence{Source: "shop", Key: "cart:*"}, family, true},
		{alert.Silence{Source: "shop", Key: "cart:1"}, incident("cart:12"), false},
		{alert.Silence{Source: "shop", Key: "*"}, incident(""), false},
		{alert.Silence{Source: "shop", Key: "cart:*", Exact: true}, incident("cart:1"), false},
		{alert.Silence{Incident: "i1"}, incident("user:1"), true},
	} {
		d := newActions(t)
		silence(t, d, c.silence)
		if got := d.Decisions.Annotate(c.in, minute(59)).Silenced != nil; got != c.want {
			t.Errorf("%+v covers %q: %v", c.silence, c.in.Key, got)
		}
		if d.Decisions.Annotate(c.in, minute(60)).Silenced != nil {
			t.Errorf("%+v outlasts its hour", c.silence)
		}
	}
}

func TestASilenceFindsARedactedKeyAndDoesNotStoreIt(t *testing.T) {
	p := policytest.Parse(t, sources)
	stored := place.Key(p.Sources[0], p.Secret(), "session:s3cret")
	for _, typed := range []string{"session:s3cret", stored, "session:*"} {
		d := newActions(t)
		s := silence(t, d, alert.Silence{Source: "shop", Key: typed})
		if d.Decisions.Annotate(incident(stored), minute(1)).Silenced == nil || strings.Contains(fmt.Sprint(s), "s3cret") {
			t.Errorf("%s gives %+v", typed, s)
		}
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	good := alert.Silence{Source: "shop", By: "rota", Reason: "sale"}
	for want, spoil := range map[string]func(*alert.Silence, *time.Duration){
		"give a reason":      func(s *alert.Silence, _ *time.Duration) { s.Reason = " " },
		"over 500 character": func(s *alert.Silence, _ *time.Duration) { s.Reason = strings.Repeat("x", 501) },
		"who it is by":       func(s *alert.Silence, _ *time.Duration) { s.By = "" },
		"only shop, cdn":     func(s *alert.Silence, _ *time.Duration) { s.Source = "shpo" },
		"several sources":    func(s *alert.Silence, _ *time.Duration) { s.Source = "" },
		"would match nothin": func(s *alert.Silence, _ *time.Duration) { s.Key = "session:ab*" },
		"has resolved":       func(s *alert.Silence, _ *time.Duration) { s.Incident = "ended" },
		"no incident":        func(s *alert.Silence, _ *time.Duration) { s.Incident = "unknown" },
		"from 1 s":           func(_ *alert.Silence, lasts *time.Duration) { *lasts = 0 },
		"to 30 days":         func(_ *alert.Silence, lasts *time.Duration) { *lasts = 31 * 24 * time.Hour },
	} {
		d, s, lasts := newActions(t), good, time.Hour
		spoil(&s, &lasts)
		_, err := d.Silence(t.Context(), s, lasts, minute(0))
		if err == nil || !strings.Contains(err.Error(), want) || len(d.Decisions.Silences(all)) > 0 {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func all(*alert.Silence) bool { return true }

func TestSilencesAreLimited(t *testing.T) {
	d := newActions(t)
	for i := range 1000 {
		silence(t, d, alert.Silence{Source: "cdn", Key: fmt.Sprint(i)})
	}
	wanted := alert.Silence{Source: "cdn", By: "rota", Reason: "more"}
	if _, err := d.Silence(t.Context(), wanted, time.Hour, minute(1)); !errors.Is(err, oncall.ErrInvalid) {
		t.Errorf("one too many: %v", err)
	}
	for i := range 3000 {
		_, err := d.Silence(t.Context(), wanted, time.Second, minute(60+i))
		testkit.Must(t, err)
	}
	if kept := len(d.Decisions.Silences(all)); kept > 2000 {
		t.Errorf("%d are kept", kept)
	}
}

func TestWhatIsNotStoredDoesNotHold(t *testing.T) {
	d, outage := newActions(t), errors.New("no broker")
	d.Store = func(context.Context, oncall.Entry) error { return outage }
	_, err := d.Silence(t.Context(), alert.Silence{Source: "shop", By: "rota", Reason: "sale"}, time.Hour, minute(0))
	if !errors.Is(err, outage) || len(d.Decisions.Silences(all)) > 0 {
		t.Errorf("got %v and %v", err, d.Decisions.Silences(all))
	}
}

func TestAnEndedSilenceStaysEndedWhenItsMakingIsReadAgain(t *testing.T) {
	d := newActions(t)
	s := silence(t, d, alert.Silence{Source: "shop"})
	_, err := d.Expire(t.Context(), s.ID, "rota", minute(5))
	testkit.Must(t, err)
	d.Decisions.Add(oncall.Entry{Silence: &s})
	if got := d.Decisions.Annotate(incident("a"), minute(6)).Silenced; got != nil {
		t.Errorf("it holds: %+v", got)
	}
}

func TestANoticesAcknowledgementLapsesWhenItPages(t *testing.T) {
	d, in := newActions(t), incident("cart:1")
	_, err := d.Acknowledge(t.Context(), "i1", "rota", "", minute(1))
	testkit.Must(t, err)
	asNotice := d.Decisions.Annotate(in, minute(2)).Acknowledged
	in.Severity = alert.Page
	if asPage := d.Decisions.Annotate(in, minute(2)).Acknowledged; asNotice == nil || asPage != nil {
		t.Errorf("as a notice %v, and as a page %v", asNotice, asPage)
	}
}

func TestAPolicyIsRecordedOnceWithWhatChangedAndNoSecret(t *testing.T) {
	const text = "sources: [{name: shop, capacity: {requests: %d}}, {name: cdn}]\nnotify: {slack: {webhook_url: 'https://hooks.example/%s'}}"
	first, second, decisions := policytest.Parse(t, fmt.Sprintf(text, 1000, "hush1")), policytest.Parse(t, fmt.Sprintf(text, 500, "hush2")), oncall.NewDecisions()
	entry, _ := decisions.Accept(first, nil, minute(0))
	decisions.Add(entry)
	entry, _ = decisions.Accept(second, first, minute(1))
	again, _ := decisions.Accept(second, first, minute(2)) // by a replica that has not yet read the other's
	decisions.Add(entry)
	decisions.Add(again)
	if _, isNew := decisions.Accept(second, nil, minute(3)); isNew || len(decisions.Policies()) != 2 {
		t.Errorf("the policies are %+v", decisions.Policies())
	}
	const want = "notify.slack.webhook_url changed; sources[shop].capacity.requests from 1000 to 500"
	changes := decisions.Changes(minute(0).Add(-time.Hour))
	if len(changes) != 1 || !strings.HasSuffix(changes[0].Title, want) || !reflect.DeepEqual(changes[0].Sources, []string{"shop"}) {
		t.Errorf("the changes are %+v", changes)
	}
	record, err := entry.Encode()
	testkit.Must(t, err)
	stored, err := oncall.Decode(record)
	if err != nil || strings.Contains(fmt.Sprintf("%+v", *stored.Policy), "hush") {
		t.Errorf("stored as %+v, %v", stored.Policy, err)
	}
}

func TestEntriesOfVersion1StillOpen(t *testing.T) {
	for name, want := range map[string]oncall.Entry{
		"silence.v1": {Silence: &alert.Silence{ID: "s1", Source: "shop", Key: "a*", Exact: true, Incident: "i1", By: "rota", Reason: "sale", CreatedAt: minute(0), ExpiresAt: minute(9), ExpiredBy: "root"}},
		"ack.v1":     {Ack: &alert.Acknowledgement{Incident: "i1", By: "rota", Reason: "on it", At: minute(1), Severity: alert.Page}},
		"policy.v1": {Policy: &oncall.Accepted{
			ID: "p2", Hash: "bb", At: minute(2), Replaces: "aa", Changed: []policy.Difference{{Path: "detect.hot_at", From: "0.5", To: "0.4"}}, Omitted: 1,
			Affects: []string{"shop"}, Settings: policy.Settings{"detect.hot_at": {Shown: "0.4"}},
		}},
	} {
		record, err := want.Encode()
		testkit.Must(t, err)
		got, err := oncall.Decode(golden.Frozen(t, name, record))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s opens as %+v, %v", name, got, err)
		}
	}
}

func TestAnAcknowledgementLapsesOnReopeningWhateverTheLogsClockSays(t *testing.T) {
	for _, skew := range []time.Duration{-3 * time.Hour, 0, 3 * time.Hour} {
		d, in := newActions(t), incident("cart:1")
		d.Find = func(string) (alert.Incident, bool) { return in, true }
		for n := 1; n < 30; n += 10 {
			ack, err := d.Acknowledge(t.Context(), in.ID, "rota", "", minute(n))
			testkit.Must(t, err)
			record, err := oncall.Entry{Ack: &ack}.Encode()
			testkit.Must(t, err)
			stored, err := oncall.Decode(record)
			testkit.Must(t, err)
			d.Decisions.Add(stored)
			if got := d.Decisions.Annotate(in, minute(n)).Acknowledged; got == nil || !got.At.Equal(minute(n)) {
				t.Errorf("skew %v: acknowledged at minute %d, yet it has %+v", skew, n, got)
			}
			in.ReopenedAt = minute(n + 5).Add(skew)
			if got := d.Decisions.Annotate(in, minute(n+5)).Acknowledged; got != nil {
				t.Errorf("skew %v: %+v has outlived a reopening", skew, got)
			}
		}
	}
}

func TestLimitsCountCharacters(t *testing.T) {
	d, name, reason := newActions(t), strings.Repeat("é", 100), strings.Repeat("🔥", 500)
	if _, err := d.Acknowledge(t.Context(), "i1", name, reason, minute(0)); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	for _, words := range [][2]string{{name + "x", ""}, {"rota", reason + "x"}} {
		if _, err := d.Acknowledge(t.Context(), "i1", words[0], words[1], minute(0)); err == nil || !strings.Contains(err.Error(), "00 characters") {
			t.Errorf("one over: %v", err)
		}
	}
}

func TestASecondTapMakesNoSecondSilence(t *testing.T) {
	one, other, wanted := newActions(t), newActions(t), alert.Silence{Source: "shop", By: "rota", Reason: "sale"}
	tap := func(d oncall.Actions, lasts time.Duration, second int) string {
		s, err := d.Silence(t.Context(), wanted, lasts, minute(0).Add(time.Duration(second)*time.Second))
		testkit.Must(t, err)
		return s.ID
	}
	first := tap(one, time.Hour, 50)
	if elsewhere, retried := tap(other, time.Hour, 51), tap(one, time.Hour, 65); elsewhere != first || retried != first {
		t.Errorf("%s is %s on another replica, and %s when it is tried again", first, elsewhere, retried)
	}
	if longer, later := tap(other, 2*time.Hour, 52), tap(other, time.Hour, 600); longer == first || later == first {
		t.Errorf("a longer one is %s and a later one %s, beside %s", longer, later, first)
	}
	_, err := one.Expire(t.Context(), first, "rota", minute(0).Add(55*time.Second))
	testkit.Must(t, err)
	if anew := tap(one, time.Hour, 56); anew == first || one.Decisions.Annotate(incident("a"), minute(2)).Silenced == nil {
		t.Errorf("once it is ended, it cannot be made again: %s", anew)
	}
}

func TestEveryAcknowledgementOutlastsCompaction(t *testing.T) {
	d, compacted := newActions(t), map[string]bool{}
	d.Store = func(_ context.Context, e oncall.Entry) error {
		compacted[e.Key()] = true
		return nil
	}
	for _, by := range []string{"ana", "ben", "ana"} { // whose second is a repeat
		_, err := d.Acknowledge(t.Context(), "i1", by, "", minute(1))
		testkit.Must(t, err)
	}
	acks, latest := d.Decisions.Acknowledgements("i1"), d.Decisions.Annotate(incident("a"), minute(2)).Acknowledged
	if len(acks) != 2 || acks[0].By != "ana" || latest.By != "ben" || len(compacted) != 2 {
		t.Errorf("it has %+v, stored as %v", acks, compacted)
	}
}

func TestAcknowledgementsAreLimited(t *testing.T) {
	const incidents, each = 400, 30
	decisions, kept := oncall.NewDecisions(), 0
	for i := range incidents * each {
		decisions.Add(oncall.Entry{Ack: &alert.Acknowledgement{Incident: fmt.Sprint(i / each), By: fmt.Sprint(i % each), At: minute(i)}})
	}
	for i := range incidents {
		kept += len(decisions.Acknowledgements(fmt.Sprint(i)))
	}
	last := decisions.Acknowledgements(fmt.Sprint(incidents - 1))
	if kept > 5000 || len(last) != 20 || last[0].By != "0" || last[19].By != "29" {
		t.Errorf("%d are kept, and of the last incident %+v", kept, last)
	}
}
