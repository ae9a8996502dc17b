package policy

import (
	"fmt"
	"testing"
)

func TestFeedProblemsNameTheirLine(t *testing.T) {
	const metrics = "sources:\n  - name: a\n    metrics:\n      partition: host\n      series:\n        - {name: a, as: cpu, counter: false}\n"
	const changes = "sources: [{name: a}]\nchanges:\n"
	for text, want := range map[string]string{
		metrics: "<nil>",
		metrics + "        - name: b\n          as: throttles\n          unit: percent\n": `p.yaml: line 9: sources.0.metrics.series.1.unit: "percent" is not one of count`,
		changes + "  environments: production\n":                                          "<nil>",
		changes + "  environments: ['']\n":                                                "p.yaml: line 3: changes.environments: an entry is empty",
		changes + "  secret: hunter2\n":                                                   "p.yaml: line 3: changes.secret: use at least 16 characters",
	} {
		if _, err := Parse("p.yaml", []byte(text), nil); fmt.Sprint(err) != want {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}
