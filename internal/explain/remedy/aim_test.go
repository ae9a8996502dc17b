package remedy

import (
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
)

func advisedLimit(in *alert.Incident) alert.Remedy {
	Advise(in, Context{Headroom: 0.7})
	return in.Remedies[slices.IndexFunc(in.Remedies, func(r alert.Remedy) bool { return r.Action == action.LimitKey })]
}

func limitedKey(measure, op string, writeShare *float64) *alert.Incident {
	return &alert.Incident{
		Kind: alert.HotKey, Severity: alert.Page, Key: "k", Op: op, Measure: measure, Rate: alert.Rate{Low: 2000},
		Apply: []string{action.LimitKey}, Evidence: alert.Evidence{WriteShare: writeShare},
	}
}

func TestALimitIsOnTheRequestsThatAreTheLoad(t *testing.T) {
	for _, test := range []struct {
		measure, op string
		writeShare  *float64
		want        string
	}{
		{"requests", "", new(0.05), "reads"},
		{"requests", "", new(0.9), "writes"},
		{"requests", "", new(0.4), ""},
		{"requests", "", nil, ""},
		{"writes", "", new(0.3), "writes"},
		{"time", "HGETALL", new(0.6), "reads"},
	} {
		if got := advisedLimit(limitedKey(test.measure, test.op, test.writeShare)); got.Of != test.want || got.Op != test.op {
			t.Errorf("by %s: got %+v, want it on %q and %q", test.measure, got, test.want, test.op)
		}
	}
}

func TestALimitKeepsItsAimWhenMostOfWhatPassesIsTheOtherKind(t *testing.T) {
	in := limitedKey("requests", "", new(0.1))
	advisedLimit(in)
	in.Mitigation = &alert.Mitigation{Demand: 2000, Absorbed: []alert.Absorption{{Action: action.LimitKey, Rate: 1780}}}
	in.Evidence.WriteShare = new(0.9)
	if got := advisedLimit(in); got.Of != "reads" {
		t.Errorf("got %+v", got)
	}
}
