package detect_test

import (
	"math"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
)

func TestImpactCountsOtherRequestsWhileTheHarmLasts(t *testing.T) {
	for _, sampleRate := range []string{"1", "0.1"} {
		line := timeline{
			source: "sample_rate: " + sampleRate, seconds: 180,
			flows: calm(flow{key: "k", from: 40, to: 100, rate: 900}), effects: []effect{{from: 40, to: 100, odds: 0.5, alter: failed}},
		}
		updates := line.run(t, 0).Updates
		last, others := updates[len(updates)-1], map[string]float64{"1": 240 * 60, "0.1": 2400 * 60}[sampleRate]
		if last.State != alert.Resolved || last.Key != "k" || last.Impact == nil {
			t.Fatalf("got\n%s", outline(updates))
		}
		near := func(got uint64, want float64) bool { return math.Abs(float64(got)/want-1) < 0.08 }
		if i := last.Impact; !near(i.Of, others) || !near(i.Failed, others/2) || !near(i.Hurt, others/2) || i.Hurt < i.Failed {
			t.Errorf("the impact is %+v, want half of %v", *i, others)
		}
	}
}

func TestImpactCountsALullAndNoHarmlessNotice(t *testing.T) {
	lull := timeline{seconds: 230, flows: calm(), effects: []effect{{from: 40, to: 70, alter: failed}, {from: 115, to: 145, alter: failed}}}
	updates := lull.run(t, 0).Updates
	if i := updates[len(updates)-1].Impact; math.Abs(float64(i.Of)/(240*105)-1) > 0.05 || math.Abs(float64(i.Failed)/(240*60)-1) > 0.05 {
		t.Errorf("the impact is %+v", *i)
	}
	popular := timeline{seconds: 80, flows: calm(flow{key: "k", from: 40, rate: 900}), effects: []effect{{odds: 0.01, alter: failed}}}
	if in := popular.run(t, 0).Updates[0]; in.Impact != nil {
		t.Errorf("%s has the impact %+v", in.Summary, *in.Impact)
	}
}

func TestHarmThatTurnsIntoFailuresIsAnUpdateWithinSeconds(t *testing.T) {
	for name, before := range map[string]effect{
		"slow":         {from: 40, to: 70, alter: slowed(100)},
		"some failing": {from: 40, to: 70, odds: 0.25, alter: failed},
	} {
		line := timeline{seconds: 90, flows: calm(), effects: []effect{before, {from: 70, alter: failed}}}
		updates := line.run(t, 0).Updates
		i := slices.IndexFunc(updates, func(in alert.Incident) bool { return in.Harm.Signal == alert.SignalErrors && in.Harm.Now > 0.8 })
		if i < 1 || secondsOf(updates[i].At) > 77 || updates[i].ID != updates[0].ID {
			t.Errorf("%s: got\n%s", name, outline(updates))
		}
	}
}
