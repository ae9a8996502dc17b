package wording_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

// To reword the stories, delete their file, run the test and read what it writes.
func TestStories(t *testing.T) {
	var stories []string
	for _, in := range alerttest.Examples() {
		stories = append(stories, wording.Text(new(alerttest.Worded(in)))+"\n")
	}
	all := strings.Join(stories, "\n")
	want := string(golden.Frozen(t, "stories.txt", []byte(all)))
	for _, story := range stories {
		if !strings.Contains("\n"+want+"\n", "\n"+story+"\n") {
			t.Errorf("testdata/stories.txt does not have\n%s", story)
		}
	}
}

func TestAMissedObjectiveClaimsNoHarmToOtherTraffic(t *testing.T) {
	in := alerttest.Example("objective-latency")
	in.Harm.Share = 0.02
	if text := wording.Text(new(alerttest.Worded(in))); strings.Contains(text, "other traffic") {
		t.Errorf("it says\n%s", text)
	}
}

func TestEveryDiagnosisReadsWhole(t *testing.T) {
	broken := regexp.MustCompile(`NaN|Inf|%!| -\d|  | [.,]|[ :]$`)
	property.Check(t, func(t *rapid.T) {
		in := alerttest.Worded(alerttest.Any(t))
		lines := append([]string{in.Summary}, in.Details...)
		for _, fact := range append(wording.Facts(&in, phrase.Clock{}), wording.Loads(&in)...) {
			lines = append(lines, fact.Name+" "+fact.Value)
		}
		for _, line := range lines {
			if broken.MatchString(line) {
				t.Fatalf("%q is broken", line)
			}
		}
		reasoning, _ := wording.Reasoning(&in)
		if len(reasoning) != 2 || !strings.HasPrefix(in.Summary, wording.Headline(&in)) {
			t.Fatalf("no harm and cause under the headline in\n%s", wording.Text(&in))
		}
		for _, culprit := range in.Culprits() {
			if _, name := wording.NounAndName(culprit); !strings.Contains(strings.Join(in.Details, " "), name) {
				t.Fatalf("%s is not named in\n%s", wording.Culprit(culprit), wording.Text(&in))
			}
		}
		other := in
		other.Severity = map[alert.Severity]alert.Severity{alert.Page: alert.Notice, alert.Notice: alert.Page}[in.Severity]
		if other = alerttest.Worded(other); other.Summary != in.Summary || !slices.Equal(other.Details, in.Details) {
			t.Fatalf("the severity changes the story:\n%s\n%s", wording.Text(&in), wording.Text(&other))
		}
	})
}

func TestACollectedKeysCommandCallerAndSizeAreReadFirst(t *testing.T) {
	reasoning, rest := wording.Reasoning(new(alerttest.Worded(alerttest.Example("huge-hash"))))
	for _, want := range []string{"own probes", "HGETALL", "caller 10.0.0.7", "97%", "800,000 fields", "58 MB"} {
		if strings.Count(strings.Join(reasoning, " "), want) != 1 || strings.Contains(strings.Join(rest, " "), want) {
			t.Errorf("want %q once in %q, and not in %q", want, reasoning, rest)
		}
	}
}

func TestStrangersNamesStayText(t *testing.T) {
	for _, in := range alerttest.Examples() {
		alerttest.Rename(&in, "role a b\x1b[2J\n\u202e\xff")
		in = alerttest.Worded(in)
		lines := append([]string{in.Summary}, in.Details...)
		for _, r := range slices.Concat(in.Remedies, in.WontHelp) {
			lines = append(lines, r.Text)
		}
		for _, fact := range append(wording.Facts(&in, phrase.Clock{}), wording.Loads(&in)...) {
			lines = append(lines, fact.Name+fact.Value)
		}
		for _, line := range lines {
			if phrase.Whole(line) != line {
				t.Errorf("%s: %q is not printable", in.ID, line)
			}
		}
	}
}

func TestAnUpdateShowsOnlyWhatIsNew(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*alert.Incident)
		label  string
		lines  int // 0 for all
	}{
		"figures":          {func(in *alert.Incident) { in.Harm.Now, in.Evidence.Blame.Rate = 0.004, 5000 }, "UPDATE", 1},
		"another signal":   {func(in *alert.Incident) { in.Evidence.CPU = 0.95 }, "UPDATE", 2},
		"another remedy":   {func(in *alert.Incident) { in.Evidence.Blame.TimeShare, in.Evidence.Blame.RequestShare = 0.9, 0.1 }, "UPDATE", 2},
		"another verdict":  {func(in *alert.Incident) { in.Key, in.Family = "flags", "" }, "PAGE", 0},
		"another severity": {func(in *alert.Incident) { in.Severity = alert.Notice }, "NOTICE", 0},
		"the key's name":   {func(in *alert.Incident) { in.Key = "hits:1210" }, "UPDATE", 1},
	} {
		last, next := alerttest.Worded(alerttest.Example("moving-counter")), alerttest.Example("moving-counter")
		c.change(&next)
		next = alerttest.Worded(next)
		got, want := wording.Update(&last, &next), cmp.Or(c.lines, strings.Count(wording.Text(&next), "\n")+1)
		if !strings.Contains(got, " "+c.label+" [") || strings.Count(got, "\n")+1 != want {
			t.Errorf("%s: want %s and %d lines in\n%s", name, c.label, want, got)
		}
	}
}

func TestAnIncidentWithNoDiagnosisKeepsItsHeadline(t *testing.T) {
	for want, in := range map[string]alert.Incident{
		"Newly popular key k on s": {Kind: alert.HotKey, Severity: alert.Notice, Key: "k", Evidence: alert.Evidence{Reason: "popular"}},
		"Slow partition p on s":    {Kind: alert.HotPartition, Severity: alert.Notice, Partition: "p", Evidence: alert.Evidence{Reason: "cpu"}},
		"Hot partition p on s":     {Kind: alert.HotPartition, Severity: alert.Page, Partition: "p", Tenant: "t", Evidence: alert.Evidence{Reason: "latency"}},
		"Overload on s":            {Kind: alert.Overload, Severity: alert.Page, Evidence: alert.Evidence{Reason: "throttling"}},
	} {
		in.Source, in.Details = "s", []string{"As it was stored."}
		reasoning, rest := wording.Reasoning(&in)
		if wording.Headline(&in) != want || len(reasoning) != 0 || len(rest) != 1 {
			t.Errorf("got %q, %q and %q, want %q", wording.Headline(&in), reasoning, rest, want)
		}
	}
}
