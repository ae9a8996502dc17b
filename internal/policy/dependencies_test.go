package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
)

func TestDependenciesCarryThroughOtherSources(t *testing.T) {
	p := mustParse(t, `sources: [{name: edge, depends_on: app}, {name: app, depends_on: [cache, db]}, {name: cache}, {name: db}]`)
	if !p.DependsOn("edge", "db") || p.DependsOn("db", "edge") || p.DependsOn("cache", "db") || p.DependsOn("gone", "db") {
		t.Error("only edge and app depend on db")
	}
}

func TestABadDependencyIsNamed(t *testing.T) {
	for sources, want := range map[string]string{
		`{name: a, depends_on: [b]}`:                             `sources.0.depends_on: there is no source "b"`,
		`{name: a, depends_on: [a]}`:                             `sources.0.depends_on: "a" would depend on itself`,
		`{name: a, depends_on: [b]}, {name: b, depends_on: [a]}`: `sources.1.depends_on: "b" would depend on itself`,
	} {
		if _, err := Parse("policy.yaml", []byte("sources: ["+sources+"]"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", sources, err, want)
		}
	}
}

func TestAVisitorTellsDestinationsApartWithoutTheirSecrets(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	err := os.WriteFile(path, []byte(`sources: [{name: a}, {name: b}, {name: c}]
notify:
  slack: {webhook_url: "${UNSET_HOOK}"}
  pagerduty: {routing_key: "${UNSET_OURS}", routes: [{sources: c, routing_key: "${UNSET_THEIRS}"}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	p, err := LoadToVisit(path)
	if err != nil {
		t.Fatal(err)
	}
	on := func(source string) *alert.Incident { return &alert.Incident{Source: source, Severity: alert.Page} }
	if !p.Notify.SendsAlike(on("a"), on("b")) || p.Notify.SendsAlike(on("a"), on("c")) {
		t.Error("a and b go together, and c apart")
	}
}
