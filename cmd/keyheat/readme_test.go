package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

func TestTheReadmesExamples(t *testing.T) {
	// Each command, and patterns for what it prints.
	unseen := map[string][]string{
		"keyheat top testdata/access.log.gz": {
			`KEY\n.*%  /\n.*%  /cart\n(.*%  /products/\d+\n){8}$`,
		},
		"keyheat replay --report out.html testdata/access.log.gz": {
			`14:01:0\d PAGE \[\w+\] Hot key /reports/sales: .* others wait`,
			`RESOLVED .*/reports/sales`,
			`(?m)^1 page and 0 notices`,
		},
		"keyheat replay --config testdata/policy.yaml --changes testdata/changes.jsonl testdata/social.jsonl.gz": {
			`14:00:4\d PAGE \[\w+\] Hot key likes:123 on social: \d+ writes/s`,
			`Roll back the deploy "web v42"`,
			`Split it into \d+ sub-keys`,
			`RESOLVED .*likes:123`,
			`(?m)^1 page and 0 notices`,
		},
	}
	for _, args := range readmeCommands(t) {
		line := strings.Join(args, " ")
		patterns, known := unseen[line]
		if !known {
			t.Errorf("say here what the README's %q prints", line)
			continue
		}
		delete(unseen, line)
		report := ""
		if i := slices.Index(args, "--report"); i >= 0 {
			report = filepath.Join(t.TempDir(), args[i+1]) // and not into the repository
			args[i+1] = report
		}
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = testkit.Root(), append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).Match(output) {
				t.Errorf("%s: no %q in\n%s", line, pattern, output)
			}
		}
		if report != "" {
			page, err := os.ReadFile(report)
			testkit.Must(t, err)
			id := regexp.MustCompile(`PAGE \[(\w+)\]`).FindSubmatch(output)
			if id == nil || !strings.Contains(string(page), string(id[1])) {
				t.Errorf("%s: the report lacks the incident", line)
			}
		}
	}
	for line := range unseen {
		t.Errorf("the README no longer has %q", line)
	}
}

// readmeCommands returns the words of each line of an sh block that mentions testdata/.
func readmeCommands(t *testing.T) (commands [][]string) {
	readme, err := os.ReadFile(filepath.Join(testkit.Root(), "README.md"))
	testkit.Must(t, err)
	// go test reuses a pass until something changes that the test itself has looked at.
	_, err = os.ReadDir(filepath.Join(testkit.Root(), "testdata"))
	testkit.Must(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(readme, -1) {
		for line := range strings.Lines(string(block[1])) {
			if strings.Contains(line, "testdata/") {
				command, _, _ := strings.Cut(line, " #")
				commands = append(commands, strings.Fields(command))
			}
		}
	}
	return commands
}
