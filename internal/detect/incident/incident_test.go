package incident_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect/incident"
	"github.com/keyheat/keyheat/internal/summary/reading"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

type stream = judgetest.Stream

const roomy = "capacity: {requests: 1000}, detect: {resolve_after: 10s}"

var calm = judgetest.Calm().At(4)

func hot(key string) stream {
	return stream{Key: key, Partition: "p1", Rate: 1, Count: 2000}
}

// expectStory numbers the incidents, and compares each change of state or subject, with its second.
func expectStory(t *testing.T, b *judgetest.Bench, want ...string) {
	t.Helper()
	var ids, story []string
	last := map[string]string{}
	for _, in := range b.Updates {
		if !slices.Contains(ids, in.ID) {
			ids = append(ids, in.ID)
		}
		line := fmt.Sprint("#", slices.Index(ids, in.ID)+1, " ", in.Severity, " ", cmp.Or(in.Key, in.Tenant, in.Partition))
		if in.State == alert.Resolved {
			line = fmt.Sprint("#", slices.Index(ids, in.ID)+1, " over")
		}
		if line != last[in.ID] {
			story = append(story, fmt.Sprint(in.At.Sub(reading.Moment(judgetest.At(0))).Seconds(), " ", line))
		}
		last[in.ID] = line
	}
	if !slices.Equal(story, want) {
		t.Errorf("the story is\n%s\nwant\n%s", strings.Join(story, "\n"), strings.Join(want, "\n"))
	}
}

func TestALullShorterThanResolveAfterIsTheSameIncident(t *testing.T) {
	b := judgetest.New(t, roomy).Track(5, calm, hot("k")).Track(9, calm).Track(1, calm, hot("k")).Track(10, calm)
	expectStory(t, b, "3 #1 page k", "25 #1 over")
}

func TestTwoCausesAtOnceAreTwoIncidents(t *testing.T) {
	b := judgetest.New(t, roomy).Track(2, calm, hot("a")).Track(3, calm, hot("a"), hot("b"))
	expectStory(t, b, "3 #1 page a", "5 #2 page b")
}

func TestACauseThatReturns(t *testing.T) {
	for name, c := range map[string]struct {
		gap  int
		want []string
	}{
		"must stay calm for twice the gap": {17, []string{"25 #1 page k", "65 #1 over"}},
		"or for 4 minutes":                 {597, []string{"605 #1 page k", "845 #1 over"}},
		"is new after 15 minutes":          {901, []string{"909 #2 page k", "919 #2 over"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := judgetest.New(t, roomy).Track(5, calm, hot("k")).Track(c.gap, calm.At(1)).Track(3, calm, hot("k"))
			if last := b.Updates[len(b.Updates)-1]; (last.ID == b.Updates[0].ID) != last.ReopenedAt.Equal(last.At) {
				t.Errorf("%s at %v says that it reopened at %v", last.ID, last.At, last.ReopenedAt)
			}
			expectStory(t, b.Track(240, calm.At(1)), append([]string{"3 #1 page k", "15 #1 over"}, c.want...)...)
		})
	}
}

func TestAnotherCauseReopensNothing(t *testing.T) {
	b := judgetest.New(t, roomy).Track(5, calm, hot("a")).Track(15, calm).Track(3, calm, hot("b"))
	expectStory(t, b, "3 #1 page a", "15 #1 over", "23 #2 page b")
}

func TestAChallengerMustLeadFor30Seconds(t *testing.T) {
	crowd := stream{Key: "row:*", Tenant: "mega", Partition: "p1", Rate: 20, Count: 100}
	usual := calm.At(20)
	b := judgetest.Warm(t, roomy, usual).Track(5, usual, hot("k")).Track(25, usual, crowd)
	expectStory(t, b, "33 #1 page k")
	b.Track(2, usual, hot("k")).Track(25, usual, crowd) // the culprit's return starts the count again
	expectStory(t, b, "33 #1 page k")
	expectStory(t, b.Track(10, usual, crowd), "33 #1 page k", "93 #1 page mega")
}

func TestAFindingWithNoCulpritJoinsTheOpenIncident(t *testing.T) {
	p0, p1, p2, p3 := calm.At(10).On("p0"), calm.At(10).On("p1"), calm.At(30).On("p2"), calm.At(30).On("p3")
	key := stream{Key: "k", Partition: "p1", Rate: 40, MS: 40}
	b := judgetest.Warm(t, "", p0, p1, p2, p3).Track(10, p0, p1.Taking(40), p2, p3, key)
	expectStory(t, b.Track(20, p0.Failing(1), p1.Taking(40), p2, p3, key), "39 #1 page k")
	if len(b.Judgement.Findings) != 2 {
		t.Errorf("the findings are %+v", b.Judgement.Findings)
	}
}

func TestANoticeBecomesAPageAndNeverTheReverse(t *testing.T) {
	usual, popular := calm.At(30).On("p1"), stream{Key: "k", Partition: "p1", Rate: 150}
	b := judgetest.Warm(t, "detect: {resolve_after: 10s}", usual).Track(5, usual, popular)
	b.Track(10, usual.Failing(1), popular.Failing(1)).Track(12, usual, popular)
	expectStory(t, b, "33 #1 notice k", "44 #1 page k", "55 #1 over")
}

func TestCalmCountsOnlyWhereItCanBeSeen(t *testing.T) {
	for name, step := range map[string]incident.Step{
		"records are rejected":     {Rejecting: true},
		"the traffic has gone":     {Dearth: incident.InDearth},
		"its node is out of sight": {OutOfSight: []reading.Place{reading.PlaceOf("p1")}},
	} {
		t.Run(name, func(t *testing.T) {
			b := judgetest.New(t, roomy).Track(5, calm, hot("k"))
			for range 20 {
				step.Watermark = b.Judge(1, calm).Reading.Start
				b.Machine.Track(b.Reading, &b.Judgement, step)
			}
			expectStory(t, b.Track(10, calm), "3 #1 page k", "35 #1 over")
		})
	}
}

func TestAGroupThatHoldsTheKeyIsTheSameCause(t *testing.T) {
	key, crowd := hot("k"), stream{Key: "row:*", Tenant: "mega", Partition: "p1", Rate: 20, Count: 100}
	usual, source := calm.At(20), "keys: [{match: k, owner: sales}], "+roomy
	expectStory(t, judgetest.Warm(t, source, usual).Track(5, usual, key).Track(5, usual, crowd), "33 #1 page k", "37 #2 page mega")
	key.Tenant = "mega"
	expectStory(t, judgetest.Warm(t, source, usual).Track(5, usual, key).Track(5, usual, crowd), "33 #1 page k")
}

func TestAPageFromTheFirstSecondIsNotLearntOnceItIsOver(t *testing.T) {
	b := judgetest.New(t, "capacity: {requests: 1000}, detect: {resolve_after: 4s}").Track(28, calm, hot("k")).Track(40, calm)
	if usual := b.Usual.In(b.Reading, reading.PlaceOf("p1")); !usual.Known || usual.Rate > 4 {
		t.Errorf("p1 usually has %+v", usual)
	}
}
