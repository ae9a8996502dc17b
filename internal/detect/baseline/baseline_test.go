package baseline_test

import (
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/summary/reading"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

type stream = judgetest.Stream

var (
	calm = judgetest.Calm()
	few  = calm.At(10)
)

// classOf returns what the baselines make of one more request.
func classOf(b *judgetest.Bench, s stream) reading.Class {
	r := b.Read(s.At(1))
	latest := r.Samples[len(r.Samples)-1]
	b.Usual.Classify(r, latest)
	return latest.Rows[0].Class
}

func normOf(b *judgetest.Bench, place reading.Place) baseline.Norm {
	return b.Usual.In(b.Reading, place)
}

func habitOf(b *judgetest.Bench, tenant string) baseline.Habit {
	return b.Usual.Of(b.Reading, reading.WholeSource, reading.IDOf(reading.Tenant, tenant))
}

func TestNothingIsSlowBeforeBaselineAfter(t *testing.T) {
	b := judgetest.New(t, "").Learn(28, few)
	if classOf(b, few.Taking(5000)).Slow || b.Usual.Describe(b.Source, &b.Limits).Known {
		t.Error("it has a baseline after 29 s")
	}
	if b.Learn(1, few); !classOf(b, few.Taking(5000)).Slow || !b.Usual.Describe(b.Source, &b.Limits).Known {
		t.Error("it has none after 30 s")
	}
}

func TestEachClassHasItsOwnLine(t *testing.T) {
	get := stream{Key: "item:*", Op: "GET", Cache: ingest.CacheHit, Rate: 20}
	for name, slower := range map[string]stream{
		"another family":    {Key: "report:*", Op: "GET", Cache: ingest.CacheHit},
		"another operation": {Key: "item:*", Op: "SORT", Cache: ingest.CacheHit},
		"a logged route":    {Key: "item:*", Op: "GET", Route: "/export", Cache: ingest.CacheHit},
		"a miss":            {Key: "item:*", Op: "GET", Cache: ingest.CacheMiss},
	} {
		t.Run(name, func(t *testing.T) {
			b := judgetest.Warm(t, "", get, slower.At(5).Taking(100))
			if !classOf(b, get.Taking(100)).Slow || classOf(b, get.Taking(5)).Slow {
				t.Errorf("the quick class has %+v", classOf(b, get))
			}
			if classOf(b, slower.Taking(200)).Slow || !classOf(b, slower.Taking(500)).Slow {
				t.Errorf("the slower class has %+v", classOf(b, slower))
			}
		})
	}
}

func TestALongPollIsWaitingAndNotWork(t *testing.T) {
	poll := stream{Key: "poll:*", Rate: 5, MS: 25_000}
	class := classOf(judgetest.Warm(t, "", calm, poll), poll)
	if !class.HeldOpen || class.Slow || class.WorkMS > 3 {
		t.Errorf("got %+v", class)
	}
}

func TestAnObjectiveReplacesTheLearntLine(t *testing.T) {
	pay, export := stream{Key: "/pay/*", Rate: 10}, stream{Key: "/export/*", Rate: 10}
	b := judgetest.Warm(t, "objectives: [{match: '/pay/*', latency: 300ms}, {match: '/export/*', latency: none}]", pay, export)
	if classOf(b, pay.Taking(250)).Delayed || !classOf(b, pay.Taking(350)).Slow || classOf(b, export.Taking(60_000)).Delayed {
		t.Errorf("they have %+v and %+v", classOf(b, pay), classOf(b, export))
	}
}

func TestItLearns20SecondsLate(t *testing.T) {
	b := judgetest.Warm(t, "", few).Learn(20, few.At(50))
	judgetest.ExpectNear(t, "the rate 20 s after a rise", normOf(b, reading.WholeSource).Rate, 10)
	b.Learn(10, few.At(50))
	judgetest.ExpectNear(t, "the rate a lesson later", normOf(b, reading.WholeSource).Rate, (30*10+10*50)/40)
}

func TestAPageTeachesNothingNorDoesItsOnset(t *testing.T) {
	b, sick := judgetest.Warm(t, "", few), few.At(50).Taking(100)
	b.Learn(9, sick)
	for range 40 {
		b.Usual.Learn(b.Read(sick), baseline.Trouble{Places: []reading.Place{reading.PlaceOf("p1")}})
	}
	if !b.Usual.Paused {
		t.Error("it does not say that it has paused")
	}
	b.Learn(40, few)
	judgetest.ExpectNear(t, "the rate", normOf(b, reading.WholeSource).Rate, 10)
	if b.Usual.Paused || !classOf(b, sick).Slow {
		t.Errorf("paused is %v, and the class has %+v", b.Usual.Paused, classOf(b, sick))
	}
}

func TestOnlyATenthOfFailuresIsEverUsual(t *testing.T) {
	for failing, usual := range map[float64]float64{0.04: 0.04, 0.45: 0.1} {
		norm := normOf(judgetest.Warm(t, "", calm.Failing(failing)), reading.WholeSource)
		judgetest.ExpectNear(t, "the usual share that is hurt", norm.Hurt(), usual)
	}
}

func TestOnceWarmASlowLineRisesOnlySlowly(t *testing.T) {
	trickle := few.At(2)
	b := judgetest.New(t, "").Learn(660, trickle)
	before := classOf(b, trickle).SlowMS
	b.Learn(300, trickle.Taking(100))
	if rise := classOf(b, trickle).SlowMS / before; rise <= 1 || rise > 1.07 { // a twelfth of a doubling is 1.06
		t.Errorf("in five minutes it has risen by %v", rise)
	}
}

func TestABurstIsAUsualPeakOnceItHasEndedWithNoPage(t *testing.T) {
	cron := stream{Key: "item:*", Tenant: "cron", Rate: 50}
	b := judgetest.Warm(t, "", few).Learn(40, few, cron)
	if peak := habitOf(b, "cron").PeakMS; peak != 0 {
		t.Errorf("its peak is %v while it lasts", peak)
	}
	judgetest.ExpectNear(t, "its peak", habitOf(b.Learn(30, few), "cron").PeakMS, 50*2)

	b = judgetest.Warm(t, "", few).Learn(40, few, cron)
	b.Usual.Learn(b.Read(few, cron), baseline.Trouble{Places: []reading.Place{reading.WholeSource}})
	if peak := habitOf(b.Learn(40, few), "cron").PeakMS; peak != 0 {
		t.Errorf("its peak is %v after a page", peak)
	}
}

func TestRatesAreOfAllRequestsInASampledLog(t *testing.T) {
	b := judgetest.Warm(t, "sample_rate: 0.1", few, stream{Key: "item:*", Tenant: "mega", Rate: 30})
	judgetest.ExpectNear(t, "the source's rate", normOf(b, reading.WholeSource).Rate, 400)
	judgetest.ExpectNear(t, "the tenant's rate", habitOf(b, "mega").Rates[measure.Requests], 300)
}

func TestANewPartitionIsHeldToTheSourcesStandards(t *testing.T) {
	norm := normOf(judgetest.Warm(t, "", calm), reading.PlaceOf("new"))
	judgetest.ExpectNear(t, "its rate", norm.Rate, 100/judgetest.Partitions)
	judgetest.ExpectNear(t, "its latency", norm.MeanMS, 2)
}

func TestTheSlowLineThatIsShownIsAnObjectives(t *testing.T) {
	b := judgetest.Warm(t, "objectives: [{match: 'pay:*', latency: 300ms}, {match: 'export:*', latency: none}]",
		stream{Key: "pay:*", Rate: 30}, stream{Key: "export:*", Rate: 20}, few)
	classes := b.Usual.Describe(b.Source, &b.Limits).Classes
	if len(classes) != 3 || classes[0].SlowMS != 300 || classes[1].SlowMS != 0 || classes[2].SlowMS < 5 || classes[2].SlowMS > 10 {
		t.Errorf("got %+v", classes)
	}
}

func TestAYoungBaselineLearnsOnlyNewClassesUnderASlightPage(t *testing.T) {
	report, costly := stream{Key: "report:*", Rate: 5, MS: 100}, stream{Key: "sort", Rate: 5, MS: 100}
	for _, large := range []bool{false, true} {
		b := judgetest.Warm(t, "", few)
		trouble := baseline.Trouble{Places: []reading.Place{reading.WholeSource}, Subjects: map[reading.Ref]bool{reading.KeyRef("sort"): true}, Slight: !large}
		for range 60 {
			b.Usual.Learn(b.Read(few.Taking(50), report, costly), trouble)
		}
		if classOf(b, report).Slow != large || !classOf(b, costly).Slow || !classOf(b, few.Taking(50)).Slow {
			t.Errorf("large harm: %v; the new class has %+v, the culprit's %+v and the old one %+v", large, classOf(b, report), classOf(b, costly), classOf(b, few))
		}
	}
}
