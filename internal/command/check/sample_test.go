package check

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

func TestTheSampleShowsTheFieldsFoundAsThePolicyPlacesThem(t *testing.T) {
	p := policytest.Parse(t, `sources: [{name: a, window: 1m, ignore_query: true, redact_callers: true, families: ["/u/*"]}]`)
	s := newSample(p, p.Sources[0], &conn.Cluster{})
	for _, line := range []string{
		`{"key":"/u/jo?token=1","caller":"203.0.113.66","status":502,"cache":"BYPASS","cost_ms":2.5,"count":6000}`,
		`{"rest":true,"count":60}`,
	} {
		s.add(&kgo.Record{Value: []byte(line), Timestamp: time.Unix(1_772_373_600, 0)}, false)
	}
	var out strings.Builder
	if err := s.report(&out, "access"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`/u/jo +/u/\* [ -]+ ~[0-9a-f]{20} +6000 [ -]+ 2.5 +bypass +false +true +-\n`,
		`Fields found: key, caller, count, cost_ms, cache, throttled, failed, rest\.`,
		`one key, a second: 100 requests`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no %s in\n%s", want, &out)
		}
	}
	if regexp.MustCompile(`203\.0|token|ABSORBED`).MatchString(out.String()) {
		t.Errorf("it shows too much:\n%s", &out)
	}
}
