package history

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func storeSpells(t *testing.T, h History, source string, now time.Time, spells ...decision.Spell) {
	t.Helper()
	rec := NewHarmRecorder(source)
	rec.Add(spells)
	records, err := rec.Due(now)
	testkit.Must(t, err)
	for _, record := range records {
		testkit.Must(t, h.Put(record, now))
	}
}

func spellFixture(t testing.TB) Record {
	record, err := spellRecordOf("shop", statustest.Blip(after(0)))
	testkit.Must(t, err)
	return Record{record.Key, golden.Frozen(t, "spell.v1", record.Value)}
}

func TestTheSpellFixtureOpens(t *testing.T) {
	h := New()
	testkit.Must(t, h.Put(spellFixture(t), after(time.Hour)))
	if got, _ := h.Harm.Near("shop", after(0), 0, 1, after(time.Hour)); !reflect.DeepEqual(got, []decision.Spell{statustest.Blip(after(0))}) {
		t.Errorf("it opens as %+v", got)
	}
}

// A release that knows no spells gives every record of the topic to its loads.
func TestAReaderOfRollUpsPassesOverASpell(t *testing.T) {
	loads := New().Loads
	if err := loads.Put(spellFixture(t).Value, after(time.Hour)); err != nil || loads.bytes != 0 {
		t.Errorf("it kept %d bytes, with the error %v", loads.bytes, err)
	}
}

func TestAnUnreadableSpellSaysWhy(t *testing.T) {
	for want, body := range map[error]map[string]int{stored.ErrNewer: {"spell_version": 2, "spell": 1}, stored.ErrCorrupt: {"spell_version": 1}} {
		value, err := stored.Pack(rollUpFormat, &body)
		testkit.Must(t, err)
		if err := New().Put(Record{spellFixture(t).Key, value}, after(0)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestNearGivesTheNearestSpellsOnceEach(t *testing.T) {
	h, now := New(), after(time.Hour)
	var spells []decision.Spell
	for minute := range time.Duration(60) {
		spells = append(spells, statustest.Blip(after(minute*time.Minute)))
	}
	storeSpells(t, h, "shop", now, spells...)
	storeSpells(t, h, "shop", now, spells[25:]...) // as the next owner does
	storeSpells(t, h, "cdn", now, spells[30])
	got, omitted := h.Harm.Near("shop", after(30*time.Minute), 5*time.Minute, 3, now)
	if !reflect.DeepEqual(got, spells[29:32]) || omitted != 8 {
		t.Errorf("got %+v, without %d", got, omitted)
	}
	if got, _ := h.Harm.Near("shop", after(0), time.Hour, 99, after(8*day)); len(got) != 0 {
		t.Errorf("%d are left after 8 days", len(got))
	}
}

func TestANoisySourceCostsOnlyItsOwnSpells(t *testing.T) {
	h, now := History{Harm: newHarm(50_000)}, after(day)
	storeSpells(t, h, "quiet", now, statustest.Blip(after(0)))
	for minute := range time.Duration(1000) {
		s := statustest.Blip(after(minute * time.Minute))
		s.Name = strings.Repeat("\xff", 16<<10)
		storeSpells(t, h, "noisy", now, s)
	}
	quiet, _ := h.Harm.Near("quiet", after(0), 0, 1, now)
	latest, _ := h.Harm.Near("noisy", after(999*time.Minute), 0, 1, now)
	if h.Harm.bytes > 50_000 || len(quiet) != 1 || len(latest) != 1 || len([]rune(latest[0].Name)) != maxNameRunes {
		t.Errorf("%d bytes hold %+v and %+v", h.Harm.bytes, quiet, latest)
	}
}

func TestAFloodOfSpellsLeavesRoomForPages(t *testing.T) {
	var spells []decision.Spell
	for i := range maxSpellsAnHour + 10 {
		s := statustest.Blip(after(0))
		s.Name = fmt.Sprint("p", i)
		spells = append(spells, s)
	}
	page := statustest.Blip(after(time.Second))
	page.Outcome = decision.Paged
	rec := NewHarmRecorder("shop")
	dropped := rec.Add(append(spells, page, statustest.Blip(after(time.Hour))))
	if records, err := rec.Due(after(time.Hour)); err != nil || dropped != 10 || len(records) != maxSpellsAnHour+2 {
		t.Errorf("dropped %d and kept %d: %v", dropped, len(records), err)
	}
}

func TestARollUpKeepsTheHighestWorkAndTheLastUsual(t *testing.T) {
	first, last := statustest.Calm("shop", after(time.Second)), statustest.Calm("shop", after(2*time.Second))
	first.WorkKeys, last.WorkKeys = []status.Key{{Key: "a", Low: 9}, {Key: "b", Low: 1}}, []status.Key{{Key: "b", Low: 5}, {Key: "a", Low: 2}}
	last.Usual.Rate = 77
	r := rollUpOf(&last)
	r.merge(rollUpOf(&first))
	if !reflect.DeepEqual(r.Peak.WorkKeys, []status.Key{{Key: "a", Low: 9}, {Key: "b", Low: 5}}) || r.Peak.Usual.Rate != 77 {
		t.Errorf("got %+v and %+v", r.Peak.WorkKeys, r.Peak.Usual)
	}
}

func FuzzSpell(f *testing.F) {
	fixture := spellFixture(f)
	body, err := rollUpFormat.Open(fixture.Value)
	testkit.Must(f, err)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		h := New()
		err := h.Put(Record{fixture.Key, stored.Finish(append(rollUpFormat.Begin(), body...))}, after(0))
		if err != nil && !errors.Is(err, stored.ErrCorrupt) && !errors.Is(err, stored.ErrNewer) {
			t.Fatal(err)
		}
		h.Harm.Near("shop", after(0), day, 1, after(0))
	})
}
