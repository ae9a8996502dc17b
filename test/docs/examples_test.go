package docs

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

var (
	// A guide gives a file as "Save this as `NAME`:" and a block, and a command with its output as a console block.
	fileToCopy = regexp.MustCompile("(?s)Save this\\sas\\s`([^`]+)`:\n\n```\\w+\n(.*?)```")
	console    = regexp.MustCompile("(?s)```console\n(.*?)```")
	prompt     = regexp.MustCompile(`(?m)^\$ `)

	policyBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```") // another program's file is fenced as yml
	sourceName  = regexp.MustCompile(`(?m)^(?:sources: \[|  - )\{?name: ([\w.-]+)`)
	variable    = regexp.MustCompile(`\$\{(\w+)\}`)

	commandLine = regexp.MustCompile("(?m)(?:^|\\$ |\\| |`)keyheat ([a-z]+) ([^`#\n]*)")
	longFlag    = regexp.MustCompile(`--[a-z-]+`)
)

// The other guides need servers, and their output has the time of day.
func TestCommandsOnFilesPrintWhatIsShown(t *testing.T) {
	for _, page := range []string{"README.md", "docs/guides/try-a-log.md", "docs/guides/why-no-page.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, folder := read(t, filepath.Join(root, page)), t.TempDir()
			testkit.Must(t, os.CopyFS(filepath.Join(folder, "testdata"), os.DirFS(filepath.Join(root, "testdata"))))
			testkit.Must(t, os.Symlink(testkit.Binary(t), filepath.Join(folder, "keyheat")))
			for _, file := range fileToCopy.FindAllStringSubmatch(text, -1) {
				testkit.Must(t, os.WriteFile(filepath.Join(folder, file[1]), []byte(file[2]), 0o600))
			}
			blocks := console.FindAllStringSubmatch(text, -1)
			if len(blocks) == 0 {
				t.Fatal("found no command")
			}
			for _, block := range blocks {
				for _, step := range prompt.Split(block[1], -1)[1:] {
					command, shown, _ := strings.Cut(step, "\n")
					checkCommand(t, folder, command, shown)
				}
			}
		})
	}
}

func TestGuidesUseOnlyFlagsThatExist(t *testing.T) {
	help := map[string]string{}
	for _, page := range pages(t, "docs/guides") {
		for _, line := range commandLine.FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
			command := line[1]
			for _, flag := range longFlag.FindAllString(line[2], -1) {
				if help[command] == "" {
					help[command] = testkit.Run(t, keyheat(t, command, "--help"))
				}
				if !regexp.MustCompile(`(?m)^ +(-\w, )?` + flag + `[ \[]`).MatchString(help[command]) {
					t.Errorf("%s: keyheat %s has no %s", page, command, flag)
				}
			}
		}
	}
	if len(help) == 0 {
		t.Error("found no command")
	}
}

// It gives them to replay, which reaches no broker, store or sink that they name.
func TestEveryPolicyRuns(t *testing.T) {
	found := 0
	for _, page := range slices.Concat([]string{"README.md"}, pages(t, "docs"), pages(t, "docs/guides")) {
		for _, block := range policyBlock.FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
			found++
			checkPolicy(t, page, block[1])
		}
	}
	if found < 10 {
		t.Errorf("found only %d policies", found)
	}
}

func TestGuidesProgramsCompile(t *testing.T) {
	found := 0
	for _, page := range pages(t, "docs/guides") {
		for _, file := range fileToCopy.FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
			if filepath.Ext(file[1]) != ".go" {
				continue
			}
			found++
			// For a file, go list compiles and does not link.
			build := exec.Command("go", "list", "-export", testkit.WriteFile(t, file[1], file[2]))
			build.Dir = root
			if output, err := build.CombinedOutput(); err != nil {
				t.Errorf("%s, in %s: %v\n%s", file[1], page, err, output)
			}
		}
	}
	if found == 0 {
		t.Error("found no program")
	}
}

func keyheat(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(testkit.Binary(t), args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func checkPolicy(t *testing.T, page, policy string) {
	t.Helper()
	config := testkit.WriteFile(t, "keyheat.yaml", policy)
	testkit.Must(t, os.WriteFile(filepath.Join(filepath.Dir(config), "nodes.txt"), []byte("a h:1@2 master - 0 0 1 connected 0-16383"), 0o600))
	sources := sourceName.FindAllStringSubmatch(policy, -1)
	if len(sources) == 0 {
		t.Errorf("%s: found no source in\n%s", page, policy)
	}
	for _, source := range sources {
		cmd := keyheat(t, "replay", "--config", config, "--source", source[1], "-")
		for _, name := range variable.FindAllStringSubmatch(policy, -1) {
			cmd.Env = append(cmd.Env, name[1]+"="+valueOf(name[1]))
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %s in\n%s", page, output, policy)
		}
	}
}

// valueOf makes up a valid value for a policy's variable.
func valueOf(name string) string {
	switch {
	case name == "REDIS_URL":
		return "redis://127.0.0.1:1"
	case name == "SLACK_APP_TOKEN":
		return "xapp-example"
	case strings.Contains(name, "URL"):
		return "https://hooks.example/path"
	}
	return "a-long-enough-example-of-" + name
}

// checkCommand runs a line of shell in a folder that has keyheat, and wants what the page shows.
func checkCommand(t *testing.T, folder, command, shown string) {
	t.Helper()
	shell := exec.Command("sh", "-c", command)
	shell.Dir, shell.Env = folder, append(os.Environ(), "PATH="+folder+":"+os.Getenv("PATH"), "LC_ALL=C", "GORACE=atexit_sleep_ms=0")
	output, err := shell.CombinedOutput()
	if err != nil || !excerpt(shown).Match(output) {
		t.Errorf("%s ended with error %v, and printed\n%s\nThe page shows\n%s", command, err, output, shown)
	}
}

// excerpt matches the whole of an output. "..." stands for lines where it is alone, and otherwise for the rest of its line.
func excerpt(shown string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if strings.TrimSpace(line) == "..." {
			pattern.WriteString(`(?:.*\n)+`)
		} else if start, cut := strings.CutSuffix(line, " ...\n"); cut {
			pattern.WriteString(regexp.QuoteMeta(start) + ` .+\n`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(line))
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "$")
}
