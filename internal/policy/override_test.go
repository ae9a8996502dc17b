package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestASourceOverridesEachKeyForItselfAlone(t *testing.T) {
	for field := range reflect.TypeFor[Detect]().NumField() {
		usual := reflect.ValueOf(defaultDetect()).Field(field)
		var other string
		switch {
		case usual.Type() == reflect.TypeFor[time.Duration]():
			other = (time.Duration(usual.Int()) + time.Second).String()
		case usual.CanFloat():
			other = fmt.Sprint(usual.Float() * 1.125)
		default:
			other = fmt.Sprint(usual, "0")
		}
		key := detectKey(field)
		// The second source goes back to the default, which must count as given.
		shared := mustParse(t, fmt.Sprintf("detect: {%s: %s}\nsources: [{name: a}, {name: b, detect: {%[1]s: %[3]v}}]", key, other, usual))
		own := mustParse(t, fmt.Sprintf("sources: [{name: a, detect: {%s: %s}}, {name: b}]", key, other))
		for _, p := range []*Policy{shared, own} {
			if a, b := p.DetectFor(p.Sources[0]), p.DetectFor(p.Sources[1]); a != shared.Detect || a == b || b != defaultDetect() {
				t.Errorf("%s: the sources have\n%+v\n%+v", key, a, b)
			}
		}
	}
}

func TestEachOfASourcesThresholdsIsValidatedAtItsOwnLine(t *testing.T) {
	for field := range reflect.TypeFor[Detect]().NumField() {
		key, value := detectKey(field), "0"
		if reflect.TypeFor[Detect]().Field(field).Type == reflect.TypeFor[time.Duration]() {
			value = "-1s"
		}
		_, err := Parse("keyheat.yaml", fmt.Appendf(nil, "sources:\n- name: a\n  detect:\n    %s: %s", key, value), testEnvironment)
		if want := "keyheat.yaml: line 4: sources.0.detect." + key + ": "; err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: %s gives %v", key, value, err)
		}
	}
}

func TestAProblemWithDetectIsNamedOnce(t *testing.T) {
	for text, want := range map[string]string{
		"detect: {hot_at: 80}\nsources: [{name: a, detect: {resolve_after: 1s}}]": "line 1: detect.hot_at: must be",
		"sources: [{name: a, window: 2s, detect: {window: 5s}}]":                  "sources.0.detect.window: the source's window says otherwise",
		"sources: [{name: a, detect: {hot: 1}}]":                                  `sources.0.detect: unknown key "hot"`,
	} {
		if _, err := Parse("keyheat.yaml", []byte(text), testEnvironment); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s gives %v, want only %s", text, err, want)
		}
	}
}

func TestAGivenDefaultOutlastsAFormatAndALongWindow(t *testing.T) {
	for text, want := range map[string][2]time.Duration{
		"sources: [{name: a}]":                                             {time.Minute, 3 * time.Minute},
		"sources: [{name: a, detect: {window: }}]":                         {time.Minute, 3 * time.Minute},
		"sources: [{name: a}]\ndetect: {window: 1s}":                       {time.Second, time.Minute},
		"sources: [{name: a, window: 1s}]":                                 {time.Second, time.Minute},
		"sources: [{name: a, detect: {window: 1s}}]":                       {time.Second, time.Minute},
		"sources: [{name: a, detect: {window: 2m}}]":                       {2 * time.Minute, 6 * time.Minute},
		"sources: [{name: a}]\ndetect: {no_data_after: 1m}":                {time.Minute, time.Minute},
		"sources: [{name: a, detect: {<<: {no_data_after: 1m}}}]":          {time.Minute, time.Minute},
		"detect: &d {no_data_after: 1m}\nsources: [{name: a, detect: *d}]": {time.Minute, time.Minute},
	} {
		p := mustParse(t, text)
		limits := p.DetectFor(p.Sources[0].ForFormat("s3"))
		if got := [2]time.Duration{limits.Window, limits.NoDataAfter}; got != want {
			t.Errorf("%s gives a window and a no_data_after of %v, want %v", text, got, want)
		}
	}
}

func TestChangesAreKeptForTheSourceThatLooksBackFurthest(t *testing.T) {
	p := mustParse(t, "sources: [{name: a}, {name: b, detect: {change_lookback: 2h}}, {name: c, detect: {change_lookback: 0s}}]")
	if got := p.LongestLookback(); got != 2*time.Hour {
		t.Errorf("got %v", got)
	}
}

func TestAReloadNamesChangedOverridesAndObjectives(t *testing.T) {
	before := mustParse(t, "sources: [{name: a, detect: {hot_at: 0.5}, objectives: [{latency: 1s}]}]")
	after := mustParse(t, "sources: [{name: a, detect: {change_skew: 0s}, objectives: [{latency: none}]}]")
	var got []string
	for _, difference := range after.Settings().Since(before.Settings()) {
		got = append(got, difference.String())
	}
	want := []string{"sources[a].detect.change_skew set to 0s", "sources[a].detect.hot_at removed", "sources[a].objectives.0.latency from 1s to none"}
	if source := after.Sources[0]; !slices.Equal(got, want) || !source.Overrides("detect.change_skew") || source.Overrides("detect.hot_at") {
		t.Errorf("got %q, want %q", got, want)
	}
}
