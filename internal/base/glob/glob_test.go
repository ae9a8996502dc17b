package glob_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

func TestMatchAgreesWithARegexp(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*?]{0,6}`).Draw(t, "pattern")
		model := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		for _, key := range rapid.SliceOfN(rapid.StringMatching(`[ab?]{0,6}`), 20, 20).Draw(t, "keys") {
			if got := glob.Match(pattern, key); got != model.MatchString(key) {
				t.Fatalf("glob.Match(%q, %q) = %v", pattern, key, got)
			}
		}
	})
}
