package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, text string) *Policy {
	t.Helper()
	p, err := Parse("keyheat.yaml", []byte(text), testEnvironment)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestALongWindowStretchesOnlyTheDefaultsOfItsOwnSource(t *testing.T) {
	p := mustParse(t, "sources: [{name: a}, {name: b, window: 1m}, {name: c, window: 500ms}]\ndetect: {window: 2s, resolve_after: 10s}")
	if got := p.DetectFor(p.Sources[0]); got != p.Detect {
		t.Errorf("a source with no window has %+v", got)
	}
	long := p.DetectFor(p.Sources[1])
	got := []time.Duration{long.Window, long.NoDataAfter, long.BaselineAfter, long.BaselineSpan, long.ResolveAfter}
	if want := []time.Duration{time.Minute, 3 * time.Minute, 3 * time.Minute, time.Hour, 10 * time.Second}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if short := p.DetectFor(p.Sources[2]); short.NoDataAfter != time.Minute || p.ShortestWindow() != short.Window {
		t.Errorf("a short window has %+v, and the shortest is %v", short, p.ShortestWindow())
	}
}

func TestTheHorizonIsCountedInTheSourcesOwnWindows(t *testing.T) {
	p := mustParse(t, "sources: [{name: a, window: 1m, horizon: 30m}]\ndetect: {window: 100ms}")
	if got := p.ShortestWindow(); got != time.Minute {
		t.Errorf("the shortest window is %v", got)
	}
}

func TestFamiliesMaySpellWhatRedactionShows(t *testing.T) {
	p := mustParse(t, `sources: [{name: a, families: ["s:{*}*", "u:*:feed", "u:*", "*:cart"],
  keys: [{match: "s:*", redact: true}, {match: "u:*:feed", redact: true}, {match: "u:*", redact: true}]}]`)
	if got := p.Sources[0].Families; len(got) != 4 {
		t.Errorf("got %q", got)
	}
}

func TestAChangedRuleIsNamedWithoutItsToken(t *testing.T) {
	settings := func(rules string) Settings { return mustParse(t, "sources: [{name: a, keys: ["+rules+"]}]").Settings() }
	before := settings(`{match: "s:*", redact: true}`)
	after := settings(`{match: "s:*", redact: false}, {match: "sess:Zk3vQ9xT1bLmN0pRs7uWy2aC5eGh8jKd", owner: web}, {match: "/a?token=hunter2", owner: web}`)
	got := fmt.Sprint(after.Since(before))
	for _, want := range []string{"keys[s:*].redact from true to false", "keys[sess:Zk3vQ9~a415fe4b1283].owner set to web", "keys[/a?token=REDACTED].owner"} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestShowingKeysWholeNeedsNoSecret(t *testing.T) {
	p := mustParse(t, `{kafka: {brokers: ["localhost:9092"]}, sources: [{name: a, access: {topics: [a]}, keys: [{match: "*", redact: false}]}]}`)
	if err := p.ValidateForKafka(); err != nil {
		t.Error(err)
	}
}

func TestRedactedCallersNeedASharedSecret(t *testing.T) {
	err := mustParse(t, "sources: [{name: a, redact_callers: true}]").ValidateForKafka()
	if err == nil || !strings.Contains(err.Error(), "redact_secret") {
		t.Errorf("got %v", err)
	}
}

func TestABatchedFormatFillsInOnlyTheTimingThatIsNotGiven(t *testing.T) {
	for _, c := range []struct{ source, detect, format, want string }{
		{"", "", "combined", "2s 5m0s 1s"},
		{"", "", "alb", "10m0s 20m0s 5s"},
		{"", "", "s3", "3h0m0s 6h0m0s 1m0s"},
		{"lateness: 2s", "", "alb", "2s 20m0s 5s"},
		{"lateness: 7m, access: {format: alb}", "", "alb", "7m0s 20m0s 5s"},
		{"horizon: 5m, window: 1s", "", "alb", "5m0s 5m0s 1s"},
		{"", "window: 2s", "alb", "10m0s 20m0s 2s"},
		{"access: {format: cloudfront, columns: [timestamp, cs-uri-stem]}", "", "cloudfront", "2s 5m0s 1s"},
	} {
		p := mustParse(t, "sources: [{name: edge, "+c.source+"}]\ndetect: {"+c.detect+"}")
		s := p.Sources[0].ForFormat(c.format)
		if got := fmt.Sprint(s.Lateness, s.Horizon, p.DetectFor(s).Window); got != c.want {
			t.Errorf("%s with {%s} and {%s}: lateness, horizon and window are %s, want %s", c.format, c.source, c.detect, got, c.want)
		}
	}
}
