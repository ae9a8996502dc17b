package replica

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func fixtureTime() time.Time { return time.Date(2026, 5, 4, 12, 1, 0, 0, time.UTC) }

func hotSnapshot() status.Snapshot {
	return statustest.Hot("shop", fixtureTime().Add(-30*time.Second), fixtureTime(), "votes:77", 2000)
}

func newDispatcher(slack *slacktest.Server) *notify.Dispatcher {
	p := policy.Default("shop")
	p.Notify.Slack = &policy.Slack{Token: slacktest.Token, Channel: "oncall", APIURL: slack.APIURL()}
	return notify.New("slack", notify.Setup{Policy: policy.NewCurrent(p), Decisions: oncall.NewDecisions(), Metrics: telemetry.New(), Log: slog.New(slog.DiscardHandler), Transport: slack})
}

func costlySnapshot() status.Snapshot {
	return statustest.Costly("shop", fixtureTime().Add(-30*time.Second), fixtureTime())
}

func statusFixture(t testing.TB, version int) []byte {
	record, err := stored.Pack(statusFormat, new(costlySnapshot()))
	testkit.Must(t, err)
	return golden.Frozen(t, fmt.Sprint("status.v", version), record)
}

func incidentFixture(t testing.TB) []byte {
	record, err := os.ReadFile("../admin/testdata/incident.v1.json")
	testkit.Must(t, err)
	return record
}

// deliveryFixture has posted the incident of incidentFixture.
func deliveryFixture(t testing.TB) []byte {
	d := &delivery{dispatcher: newDispatcher(slacktest.New()), next: map[int32]int64{0: 42}}
	d.dispatcher.Offer(hotSnapshot().Incidents[0], fixtureTime())
	d.dispatcher.DeliverNext(t.Context(), fixtureTime())
	record, err := d.checkpoint()
	testkit.Must(t, err)
	return golden.Frozen(t, "delivery.v1", record)
}

// body returns the JSON in a packed record.
func body(t testing.TB, f stored.Format, record []byte) []byte {
	packed, err := f.Open(record)
	testkit.Must(t, err)
	text, err := s2.Decode(nil, packed)
	testkit.Must(t, err)
	return text
}

func framed(f stored.Format, text []byte) []byte {
	return stored.Finish(append(f.Begin(), s2.EncodeSnappy(nil, text)...))
}

// requireKnownFields fails when a field that was stored has been renamed or removed.
func requireKnownFields[T any](t *testing.T, text []byte) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	testkit.Must(t, decoder.Decode(new(T)))
}

func TestEachVersionOfTheStatusIsReadWhole(t *testing.T) {
	for version, want := range map[int]status.Snapshot{1: hotSnapshot(), 2: costlySnapshot()} {
		var got status.Snapshot
		testkit.Must(t, stored.Unpack(statusFormat, statusFixture(t, version), &got))
		want.Version = version
		want.Usual, want.Work, want.WorkKeys = decision.Usual{}, 0, nil // the fixtures are from before these
		if !reflect.DeepEqual(got, want) {
			t.Errorf("version %d gave\n%+v, want\n%+v", version, got, want)
		}
		requireKnownFields[status.Snapshot](t, body(t, statusFormat, statusFixture(t, version)))
	}
}

func TestStatusIsOpenToLaterFieldsAndMeasures(t *testing.T) {
	const later = `{"version":2,"source":"shop","silences":[{"id":"a"}],
		"total":[1,2,3,4,5,6,7,8,9],"keys":[[{"key":"k","demand":4}],[],[],[],[],[],[],[],[{"key":"later"}]],
		"groups":[{"of":"region","name":"eu","rates":[9]},{"of":"tenant","name":"a","rates":[1,0,0,0,0,0,0,0,9]}],
		"incidents":[{"id":"i","state":"firing","severity":"page","kind":"later","acknowledged":{"by":"x"}}]}`
	var s status.Snapshot
	testkit.Must(t, stored.Unpack(statusFormat, framed(statusFormat, []byte(later)), &s))
	tenants := s.TopGroups(status.OfTenant, measure.Requests)
	if s.Total[measure.Errors] != 8 || s.Keys[measure.Requests][0].Key != "k" || len(tenants) != 1 || len(s.Firing()) != 1 {
		t.Errorf("read %+v", s)
	}
}

func TestDeliveryFixtureIsRead(t *testing.T) {
	slack := slacktest.New()
	d := &delivery{dispatcher: newDispatcher(slack)}
	next, err := d.load(deliveryFixture(t))
	if err != nil || next[0] != 42 {
		t.Fatalf("read %v, %v", next, err)
	}
	in, _, _ := admin.ReadIncident(&kgo.Record{Value: incidentFixture(t)})
	later := fixtureTime().Add(time.Minute)
	in.Seq, in.State, in.At, in.EndedAt = in.Seq+1, alert.Resolved, later, later
	d.dispatcher.Offer(in, later)
	d.dispatcher.DeliverNext(t.Context(), later)
	if calls := slack.Requests(); len(calls) != 1 || calls[0].Method != slacktest.Update && calls[0].Thread == "" {
		t.Errorf("it does not carry on with the message that was posted: %+v", calls)
	}
}

func TestAnOversizedStatusIsCutToFit(t *testing.T) {
	s := hotSnapshot()
	for i := range 64 {
		s.Incidents = append(s.Incidents, alert.Incident{ID: fmt.Sprint(i), State: alert.Resolved, Key: strings.Repeat("k", 100)})
	}
	if halve(&s); len(s.Incidents) != 1 || s.Incidents[0].State != alert.Firing {
		t.Errorf("the resolved incidents should go first, and %d are left", len(s.Incidents))
	}
}

func TestHalvingLeavesNoLongName(t *testing.T) {
	s := costlySnapshot()
	s.Spells, s.Usual.Classes = []decision.Spell{statustest.Blip(s.At)}, []decision.Class{{Family: "a"}}
	if halve(&s); len(s.Spells)+len(s.Usual.Classes)+len(s.WorkKeys) > 0 {
		t.Errorf("kept %+v", s)
	}
}

func TestAnOversizedStatusLosesItsLightestGroupsFirst(t *testing.T) {
	s := costlySnapshot()
	halve(&s)
	if len(s.Groups) != 2 || s.Groups[0].Name != "item:*" || s.Groups[1].Name != "web v41" {
		t.Errorf("kept %+v", s.Groups)
	}
	halve(&s)
	halve(&s)
	if len(s.Groups) > 0 {
		t.Errorf("it cannot shrink past %+v", s.Groups)
	}
}

func requireStoredError(t *testing.T, err error) {
	if err != nil && !errors.Is(err, stored.ErrCorrupt) && !errors.Is(err, stored.ErrNewer) {
		t.Fatalf("the error is of no known kind: %v", err)
	}
}

// The fuzzed bytes are tried as a whole record, and as the JSON inside a sound one.
func FuzzStatus(f *testing.F) {
	for version := 1; version <= status.Version; version++ {
		f.Add(statusFixture(f, version))
		f.Add(body(f, statusFormat, statusFixture(f, version)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, record := range [][]byte{data, framed(statusFormat, data)} {
			var s status.Snapshot
			err := stored.Unpack(statusFormat, record, &s)
			if requireStoredError(t, err); err == nil {
				board := status.NewBoard()
				board.Put(s)
				board.View(s.Source)
			}
		}
	})
}

func FuzzDeliveryCheckpoint(f *testing.F) {
	f.Add(deliveryFixture(f))
	f.Add(body(f, deliveryFormat, deliveryFixture(f)))
	d := &delivery{dispatcher: newDispatcher(slacktest.New())}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, record := range [][]byte{data, framed(deliveryFormat, data)} {
			_, err := d.load(record)
			if requireStoredError(t, err); err == nil {
				_, err = d.checkpoint()
				testkit.Must(t, err)
			}
		}
	})
}

func FuzzIncident(f *testing.F) {
	f.Add(incidentFixture(f))
	f.Add([]byte(`{"schema":1,"id":"a","state":"firing","severity":"page"}`))
	dispatcher := newDispatcher(slacktest.New())
	f.Fuzz(func(t *testing.T, data []byte) {
		in, ok, err := admin.ReadIncident(&kgo.Record{Value: data})
		if requireStoredError(t, err); ok {
			dispatcher.Reset()
			dispatcher.Offer(in, fixtureTime())
			dispatcher.DeliverNext(t.Context(), fixtureTime())
		}
	})
}
