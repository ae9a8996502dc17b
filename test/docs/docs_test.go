// Package docs checks the manual: its links, its table of packages, and what its guides show.
package docs

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
)

const (
	root   = "../.."
	module = "github.com/keyheat/keyheat"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	firstCell   = regexp.MustCompile(`(?m)^\|[^|]*`)
	mention     = regexp.MustCompile(`\b(docs/(?:guides/)?[\w-]+\.md)(?:#([\w-]+))?`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, page := range files(t) {
		if filepath.Ext(page) != ".md" {
			continue
		}
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			address := match[1]
			if strings.Contains(address, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(address, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			checkLink(t, page, target, anchor)
		}
	}
}

// Messages, comments and Prometheus rules name a page by its path from the root.
func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	found := 0
	for _, file := range files(t) {
		if filepath.Ext(file) == ".md" {
			continue
		}
		for _, match := range mention.FindAllStringSubmatch(read(t, file), -1) {
			found++
			checkLink(t, file, filepath.Join(root, match[1]), match[2])
		}
	}
	if found == 0 {
		t.Error("found no mention of a page")
	}
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	readme := prose(t, filepath.Join(root, "README.md"))
	for _, page := range append(pages(t, "docs"), pages(t, "docs/guides")...) {
		if !strings.Contains(readme, "]("+page+")") {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

func TestArchitectureListsEveryPackageOnce(t *testing.T) {
	_, section, _ := strings.Cut(prose(t, filepath.Join(root, "docs", "architecture.md")), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	packages := goList(t)
	listed := map[string]int{}
	for _, cell := range firstCell.FindAllString(section, -1) {
		for _, match := range codeSpan.FindAllStringSubmatch(cell, -1) {
			path, withThoseBelow := strings.CutSuffix(match[1], "/...")
			exists := false
			for _, name := range packages {
				if name == path || withThoseBelow && strings.HasPrefix(name, path+"/") {
					listed[name]++
					exists = true
				}
			}
			if !exists {
				t.Errorf("the table lists %s, which is no package", match[1])
			}
		}
	}
	for _, name := range packages {
		if listed[name] != 1 {
			t.Errorf("the table lists %s %d times", name, listed[name])
		}
	}
}

// An alert links to the runbook by its verdict's name.
func TestRunbookHasAHeadingForEveryVerdict(t *testing.T) {
	headings := anchors(t, filepath.Join(root, "docs", "runbook.md"))
	for _, kind := range []alert.Kind{alert.HotKey, alert.HotPartition, alert.Overload, alert.Stampede, alert.MassExpiry, alert.MissFlood, alert.NoData} {
		if !slices.Contains(headings, string(kind)) {
			t.Errorf("the runbook has no heading %s", kind)
		}
	}
}

func checkLink(t *testing.T, from, target, anchor string) {
	t.Helper()
	if _, err := os.Stat(target); err != nil {
		t.Errorf("%s has a broken link: %v", from, err)
	} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
		t.Errorf("%s links to %s#%s, which is no heading", from, target, anchor)
	}
}

// pages names a folder's pages by their paths from the root.
func pages(t *testing.T, folder string) []string {
	t.Helper()
	paths, err := fs.Glob(os.DirFS(root), folder+"/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no pages in %s: %v", folder, err)
	}
	return paths
}

// files lists the tree, without history, fixtures and what a release builds.
func files(t *testing.T) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "testdata", "dist"}, entry.Name()):
			return filepath.SkipDir
		case entry.Type().IsRegular():
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// goList names the module's packages by their folders.
func goList(t *testing.T) []string {
	t.Helper()
	cmd := exec.Command("go", "list", "-find", "-buildvcs=false", "-tags", "integration", "./...")
	cmd.Dir, cmd.Stderr = root, t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(strings.ReplaceAll(string(output), module+"/", ""))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// prose is a page without its code blocks, where a comment would look like a heading.
func prose(t *testing.T, page string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(read(t, page), "")
}

// anchors spells a page's headings as GitHub does.
func anchors(t *testing.T, page string) []string {
	t.Helper()
	var names []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
