package policy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	hashBytes    = 6
)

// Load reads and validates a policy file. Its error lists each problem with its line.
func Load(path string) (*Policy, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, os.LookupEnv)
}

// LoadToVisit is Load for a command that serves nothing and sends nothing. It passes over
// the parts that it has no use for, so that whoever runs it needs none of their secrets.
// Of Slack and PagerDuty it keeps enough to tell destinations apart, since an acknowledgement must not reach another team's page.
func LoadToVisit(path string) (*Policy, error) { return loadWithout(path, "http") }

// LoadToAsk is LoadToVisit for a command that calls keyheat's HTTP API, and so needs a token and no login to Kafka.
func LoadToAsk(path string) (*Policy, error) { return loadWithout(path, "kafka") }

func loadWithout(path, unused string) (*Policy, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text, os.LookupEnv, []string{unused, "changes.secret", "notify.alertmanager", "notify.webhook", "kafka.instance_id", collectURLs})
}

// Parse is Load for text in hand. Paths in it are relative to the folder of file.
func Parse(file string, text []byte, lookupEnv func(string) (string, bool)) (*Policy, error) {
	return parse(file, text, lookupEnv, nil)
}

func parse(file string, text []byte, lookupEnv func(string) (string, bool), unused []string) (*Policy, error) {
	p, err := parseYAML(file, text, lookupEnv, unused)
	if err != nil {
		return nil, withPasteProblem(file, text, err)
	}
	return p, nil
}

func parseYAML(file string, text []byte, lookupEnv func(string) (string, bool), unused []string) (*Policy, error) {
	root, err := onlyDocument(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", file, syntaxProblem(text, err))
	}
	c := &checker{file: file, root: root, texts: sha256.New(), unused: unused, given: map[string]bool{}}
	c.texts.Write(text)
	p := defaults()
	p.checker = c
	binder := binder{checker: c, folder: filepath.Dir(file), lookupEnv: lookupEnv}
	if binder.bindPolicy(root, p); c.err() == nil {
		p.validate(c)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	c.given = nil // it can be as large as the file
	p.Hash = hex.EncodeToString(c.texts.Sum(nil)[:hashBytes])
	return p, nil
}

var tabIndent = regexp.MustCompile(`(?m)^[ -]*\t[ \t]*[^\s#]`)

// syntaxProblem names a tab in the indentation, which YAML forbids and its parser reports as other faults.
func syntaxProblem(text []byte, err error) string {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	tab := tabIndent.FindIndex(text)
	if tab == nil {
		return problem
	}
	line := lineAt(text, tab[0])
	const advice = "a tab indents this line; YAML takes only spaces"
	if strings.Contains(problem, "tab character") || strings.Contains(problem, "cannot start any token") {
		return fmt.Sprintf("line %d: %s", line, advice)
	}
	return fmt.Sprintf("%s (and line %d: %s)", problem, line, advice)
}

func onlyDocument(text []byte) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case root.Line > 0:
			return nil, fmt.Errorf("line %d: a second YAML document begins; a policy is one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return text, err
}
