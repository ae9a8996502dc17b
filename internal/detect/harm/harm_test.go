package harm_test

import (
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary/reading"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

type stream = judgetest.Stream

var calm = judgetest.Calm().At(50)

// expect requires a sign of a level, and the outcome of one of its rules.
func expect(t *testing.T, sign *harm.Sign, level harm.Level, rule decision.Rule, passed bool) {
	t.Helper()
	if sign == nil {
		t.Fatal("there is no sign")
	}
	if sign.Level != level {
		t.Errorf("the level is %d, want %d, by %+v", sign.Level, level, sign.Checks)
	}
	judgetest.ExpectCheck(t, sign.Checks, rule, passed)
}

func only(t *testing.T, signs []*harm.Sign) *harm.Sign {
	t.Helper()
	if len(signs) != 1 {
		t.Fatalf("there are %d signs, want 1", len(signs))
	}
	return signs[0]
}

func TestLargeHarmOpensIn9Seconds(t *testing.T) {
	for signal, outage := range map[alert.Signal]stream{alert.SignalErrors: calm.Failing(1), alert.SignalLatency: calm.Taking(50)} {
		b := judgetest.Warm(t, "", calm)
		expect(t, b.Watch(4, outage).Signs.Source, harm.Faint, decision.LargeHarm, false)
		expect(t, b.Watch(4, outage).Signs.Source, harm.Holding, decision.LargeHarm, false)
		sign := b.Watch(1, outage).Signs.Source
		expect(t, sign, harm.Opening, decision.LargeHarm, true)
		if sign.Signal != signal || (sign.Began-judgetest.At(30))/2e9 != 0 || sign.Share < 0.95 {
			t.Errorf("got %+v", sign)
		}
	}
}

func TestMildHarmOpensWhenItIsLongAndStillGoing(t *testing.T) {
	b := judgetest.Warm(t, "", calm)
	expect(t, b.Watch(55, calm.Failing(0.1)).Signs.Source, harm.Holding, decision.LongHarm, false)
	sign := b.Watch(10, calm.Failing(0.1)).Signs.Source
	expect(t, sign, harm.Opening, decision.LongHarm, true)
	expect(t, sign, harm.Opening, decision.StillGoing, true)
	expect(t, b.Watch(9, calm).Signs.Source, harm.Holding, decision.StillGoing, false)
	if sign := b.Watch(6, calm).Signs.Source; sign != nil {
		t.Errorf("after 15 s of calm there is %+v", sign)
	}
}

func TestEvidenceIsCountedInRecordsAndNotRequests(t *testing.T) {
	sparse := calm.At(1).On("p0")
	b := judgetest.Warm(t, "sample_rate: 0.001", sparse)
	expect(t, b.Watch(12, sparse.Failing(1)).Signs.Source, harm.Holding, decision.EnoughRecords, false)
	expect(t, b.Watch(6, sparse.At(2).Failing(1)).Signs.Source, harm.Opening, decision.EnoughRecords, true)
}

func TestUsualFailuresAreNoHarm(t *testing.T) {
	if sign := judgetest.Warm(t, "", calm.Failing(0.08)).Watch(20, calm.Failing(0.08)).Signs.Source; sign != nil {
		t.Errorf("got %+v", sign)
	}
}

func TestFailuresNeedNoBaseline(t *testing.T) {
	expect(t, judgetest.New(t, "").Watch(10, calm.Failing(0.45)).Signs.Source, harm.Opening, decision.LargeHarm, true)
}

func TestAStalledRequestCountsInTheSecondsThatItWaited(t *testing.T) {
	b := judgetest.Warm(t, "", calm)
	b.Second += 10
	expect(t, b.Watch(1, calm.Taking(11_000)).Signs.Source, harm.Opening, decision.LargeHarm, true)
}

func TestHarmOnOnePartitionIsConfinedToIt(t *testing.T) {
	b := judgetest.Warm(t, "", calm.On("p0"), calm.On("p1"), calm.On("p2"))
	b.Watch(9, calm.On("p0"), calm.On("p1").Taking(50), calm.On("p2"))
	if sign := only(t, b.Signs.Partitions); sign.Place != reading.PlaceOf("p1") || !b.Signs.Confined(b.Reading, b.Signs.Partitions) {
		t.Errorf("got %+v", sign)
	}
}

func TestThoseThatSufferAloneAreLeftOut(t *testing.T) {
	bot := stream{Key: "item:*", Tenant: "bot", Rate: 50}
	turnedAway := bot
	turnedAway.Throttled = 1
	for _, c := range []struct {
		sufferer stream
		isNews   bool
	}{{bot.Failing(1), true}, {turnedAway, false}} {
		sign := judgetest.Warm(t, "", calm).Watch(12, calm, c.sufferer).Signs.Source
		expect(t, sign, harm.Faint, decision.OthersHurt, false)
		if len(sign.Alone) != 1 || sign.Alone[0].Name() != "bot" || (sign.AloneSign != nil) != c.isNews {
			t.Errorf("got %+v", sign)
		}
	}
}

func TestVictimsAreOthersThanTheCulprit(t *testing.T) {
	hot := stream{Key: "hot", Rate: 20, MS: 50}
	b := judgetest.Warm(t, "", calm).Watch(10, calm.Taking(50), hot)
	v := harm.VictimsOf(b.Reading, &b.Usual, b.Signs.Source, reading.Names{b.Reading.RowOf("hot").Subject(reading.Key)})
	judgetest.ExpectCheck(t, v.Checks, decision.OthersHurt, true)
	if v.Hurts != alert.HurtsOthers || v.Harm.Signal != alert.SignalLatency {
		t.Fatalf("got %+v", v)
	}
	judgetest.ExpectNear(t, "their rate", v.Affected, 50)
	judgetest.ExpectNear(t, "their wait", v.Harm.Now, 50)
	judgetest.ExpectNear(t, "their usual wait", v.Harm.Usual, 2)
}

func TestACapacityOpensOnceItHasLasted(t *testing.T) {
	b, hot := judgetest.New(t, "capacity: {requests: 1000}"), stream{Key: "hot", Partition: "p1", Rate: 20, Count: 100}
	expect(t, only(t, b.Watch(2, calm, hot).Signs.Full), harm.Holding, decision.Lasting, false)
	expect(t, only(t, b.Watch(1, calm).Watch(2, calm, hot).Signs.Full), harm.Holding, decision.Lasting, false)
	expect(t, only(t, b.Watch(1, calm, hot).Signs.Full), harm.Opening, decision.Lasting, true)
}

func TestObjectives(t *testing.T) {
	pay := stream{Key: "/pay/*", Rate: 10}
	for rule, broken := range map[decision.Rule]stream{decision.ObjectiveErrors: pay.Failing(1), decision.ObjectiveLatency: pay.Taking(400)} {
		t.Run(string(rule), func(t *testing.T) {
			b := judgetest.New(t, "objectives: [{match: '/pay/*', latency: 300ms, errors: 0.05}]").Watch(60, pay.Taking(250))
			if len(b.Signs.Objectives) > 0 {
				t.Fatalf("it is kept, yet there is %+v", b.Signs.Objectives[0])
			}
			expect(t, only(t, b.Watch(2, broken).Signs.Objectives), harm.Holding, rule, false)
			expect(t, only(t, b.Watch(2, broken).Signs.Objectives), harm.Opening, rule, true)
		})
	}
}

func TestAFamilyThatFailsWhollyIsASignAfterAMinute(t *testing.T) {
	avatars := stream{Key: "avatar:*", Rate: 1}
	b := judgetest.Warm(t, "", calm, avatars)
	if signs := b.Watch(59, calm, avatars.Failing(1)).Signs.Failing; len(signs) > 0 {
		t.Fatalf("after 59 s there is %+v", signs[0])
	}
	sign := only(t, b.Watch(1, calm, avatars.Failing(1)).Signs.Failing)
	if name := sign.Alone[0].Name(); name != "avatar:*" {
		t.Errorf("it names %q", name)
	}
}

func TestOnlyTheWorstPartitionsAreFollowed(t *testing.T) {
	var sick []stream
	for i := range harm.MaxSigns + 20 {
		sick = append(sick, stream{Key: "item:*", Partition: "p" + judgetest.Slug(i), Rate: 1, Count: uint64(1000 + i)})
	}
	signs := judgetest.New(t, "capacity: {requests: 100}").Watch(1, sick...).Signs.Partitions
	if len(signs) != harm.MaxSigns || slices.ContainsFunc(signs, func(s *harm.Sign) bool { return s.Share < 10.2 }) {
		t.Errorf("%d are followed, down to %+v", len(signs), signs[len(signs)-1])
	}
}
