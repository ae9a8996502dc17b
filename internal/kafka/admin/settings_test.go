package admin

import (
	"errors"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

func TestAFormatThatOutwaitsTheRetentionIsReportedAndStopsNothing(t *testing.T) {
	for format, want := range map[string]int{"alb": 0, "cloudfront": 1, "s3": 1} {
		p := policytest.Parse(t, "sources: [{name: edge, access: {topics: [a], format: "+format+"}}]")
		if problems := beyondRetention(p, "summaries", hour); len(problems) != want || errors.Is(errors.Join(problems...), ErrShortRetention) {
			t.Errorf("%s: got %v", format, problems)
		}
	}
}
