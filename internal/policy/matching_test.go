package policy

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

func TestRulesThatMatchNothingChangeNoAnswer(t *testing.T) {
	rng, now := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	for range 200 {
		var few, many Source
		for i := range fewRules {
			rule := Rule{Match: pick("*", "cart:*", "*:7", "cart:7", "c*t:*", "user:*"), Data: pick("", Mutable, Transactional), Owner: fmt.Sprint(i)}
			if rng.IntN(3) == 0 {
				rule.Expires.Time = now.Add(-time.Hour)
			}
			few.Keys, many.Keys = append(few.Keys, rule), append(many.Keys, Rule{Match: fmt.Sprint("*other", i, "*")}, rule)
		}
		many.indexRules()
		for _, key := range []StoredKey{{Name: "cart:7"}, {Name: "user:1"}, {Name: "x"}, {Name: "~0a", RuleMark: few.Keys[3].Mark()}} {
			if got, want := many.ShownRule(key, now), few.ShownRule(key, now); !reflect.DeepEqual(got, want) {
				t.Fatalf("%v falls under %+v, want %+v, of %+v", key, got, want, few.Keys)
			}
		}
	}
}
