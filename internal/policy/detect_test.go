package policy

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func parseDetect(settings string) (*Policy, error) {
	return Parse("policy.yaml", fmt.Appendf(nil, "sources: [{name: a}]\ndetect: {%s}", settings), os.LookupEnv)
}

func TestRunbookListsEveryThresholdWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Settings")
	var settings []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `(.+?)` \\|").FindAllStringSubmatch(table, -1) {
		settings = append(settings, row[1]+": "+row[2])
	}
	if want := reflect.TypeFor[Detect]().NumField(); len(settings) != want {
		t.Errorf("the runbook lists %d settings of %d", len(settings), want)
	}
	p, err := parseDetect(strings.Join(settings, ", "))
	if err != nil {
		t.Fatal(err)
	}
	if p.Detect != defaultDetect() {
		t.Errorf("the runbook gives\n%+v, but the defaults are\n%+v", p.Detect, defaultDetect())
	}
}

func TestEveryThresholdIsValidated(t *testing.T) {
	for field := range reflect.TypeFor[Detect]().Fields() {
		name, value := field.Tag.Get("yaml"), "0"
		if field.Type.Name() == "Duration" {
			value = "-1s"
		}
		if _, err := parseDetect(name + ": " + value); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %s gave %v", name, value, err)
		}
	}
}
