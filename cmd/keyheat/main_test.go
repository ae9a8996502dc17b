package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/keyheat/keyheat/internal/testkit"
)

func TestMain(m *testing.M) {
	// The long tests mostly wait, so more can run than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"keyheat": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"traffic": traffic, "exits": exits},
	})
}

// traffic FILE FROM TO RATE FIELDS appends native records, from one second of
// 14:00 to another. # in FIELDS counts the records, and % counts them modulo 4.
func traffic(ts *testscript.TestScript, _ bool, args []string) {
	number := func(i int) int {
		n, err := strconv.Atoi(args[i])
		ts.Check(err)
		return n
	}
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	ts.Check(err)
	defer file.Close()
	var lines strings.Builder
	start, rate := time.Date(2026, 3, 1, 14, 0, number(1), 0, time.UTC), number(3)
	for i := range (number(2) - number(1)) * rate {
		fields := strings.NewReplacer("#", strconv.Itoa(i), "%", strconv.Itoa(i%4)).Replace(args[4])
		fmt.Fprintf(&lines, `{"ts":%d,%s}`+"\n", start.Add(time.Duration(i)*time.Second/time.Duration(rate)).UnixMilli(), fields)
	}
	_, err = file.WriteString(lines.String())
	ts.Check(err)
}

// exits CODE ARGS... runs keyheat, and wants that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("keyheat", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

func TestEveryPolicyInTheManualRuns(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	examples := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		testkit.Must(t, err)
		// Another program's file is fenced as yml.
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			examples++
			example := string(block[1])
			config := testkit.WriteFile(t, "keyheat.yaml", example)
			testkit.Must(t, os.WriteFile(filepath.Join(filepath.Dir(config), "nodes.txt"), []byte("a h:1@2 master - 0 0 1 connected 0-16383"), 0o600))
			sources := regexp.MustCompile(`(?m)^(?:sources: \[|  - )\{?name: ([\w.-]+)`).FindAllStringSubmatch(example, -1)
			for _, source := range sources {
				cmd := exec.Command("keyheat", "replay", "--config", config, "--source", source[1], "-")
				cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
				for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(example, -1) {
					value := "a-long-enough-example-of-" + variable[1]
					switch {
					case variable[1] == "REDIS_URL":
						value = "redis://127.0.0.1:1" // a replay of a file does not dial it
					case variable[1] == "SLACK_APP_TOKEN":
						value = "xapp-example"
					case strings.Contains(variable[1], "URL"):
						value = "https://hooks.example/path"
					}
					cmd.Env = append(cmd.Env, variable[1]+"="+value)
				}
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Errorf("%s: %s in\n%s", page, output, example)
				}
			}
			if len(sources) == 0 {
				t.Errorf("%s: found no source in\n%s", page, example)
			}
		}
	}
	if examples < 10 {
		t.Errorf("found only %d examples", examples)
	}
}
