// Package logtest has a small log, its policy and the story of its incidents, for the tests of commands.
package logtest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

// WithCapacity is a source's settings under which over 20 requests a second make a key hot.
const WithCapacity = "capacity: {requests: 20}"

// PolicyOf has the one source "shop", with some settings in YAML's flow style.
func PolicyOf(t testing.TB, source string) *policy.Policy {
	t.Helper()
	return policytest.Parse(t, "sources: [{name: shop, "+source+"}]")
}

// SecondOfLog has a request on each of four partitions, and some for the key "hot" on the first.
func SecondOfLog(when time.Time, hot int) string {
	var text strings.Builder
	for p := range 4 {
		fmt.Fprintf(&text, `{"ts":%d,"key":"item:%d","partition":"p%d"}`+"\n", when.UnixMilli(), p, p)
	}
	return text.String() + strings.Repeat(fmt.Sprintf(`{"ts":%d,"key":"hot","partition":"p0"}`+"\n", when.UnixMilli()), hot)
}

// Story lists each incident's start, return and end, in seconds from a time.
func Story(updates []alert.Incident, zero time.Time) string {
	var lines []string
	last := map[string]alert.State{}
	for _, in := range updates {
		name := in.Key
		if in.Kind == alert.NoData {
			name = in.Evidence.Reason
		}
		switch {
		case in.State == alert.Resolved:
			lines = append(lines, fmt.Sprintf("%s ends %v", name, in.EndedAt.Sub(zero).Seconds()))
		case in.Seq == 1:
			lines = append(lines, fmt.Sprintf("%s begins %v", name, in.StartedAt.Sub(zero).Seconds()))
		case last[in.ID] == alert.Resolved:
			lines = append(lines, fmt.Sprintf("%s reopens %v", name, in.ReopenedAt.Sub(zero).Seconds()))
		}
		last[in.ID] = in.State
	}
	return strings.Join(lines, ", ")
}

// Updates decodes the whole lines of what keyheat has printed with --output json.
func Updates(t testing.TB, output string) (all []alert.Incident) {
	t.Helper()
	for line := range strings.Lines(output[:strings.LastIndexByte(output, '\n')+1]) {
		var update alert.Incident
		testkit.Must(t, json.Unmarshal([]byte(line), &update))
		all = append(all, update)
	}
	return all
}
