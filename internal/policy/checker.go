package policy

import (
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxProblems = 20

// A checker collects a policy's problems, each with its line.
type checker struct {
	unused   []string // the paths to pass over, which may have a *
	file     string
	root     *yaml.Node
	texts    hash.Hash       // of each file that has been read
	given    map[string]bool // the paths of the single values in the file
	section  string          // the dotted path that all others lie in, or ""
	problems []error
}

// visits reports that the policy is read by a command that sends nothing.
func (c *checker) visits() bool { return c.unused != nil }

// gave reports whether the file has a value at a dotted path, even one that is zero or the default.
func (c *checker) gave(path string) bool { return c.given[join(c.section, path)] }

// require records a problem at a dotted path, such as "sources.0.name", unless ok.
func (c *checker) require(ok bool, path, format string, args ...any) {
	if !ok {
		path = join(c.section, path)
		c.report(c.line(path), path, fmt.Sprintf(format, args...))
	}
}

// within runs a validation whose paths lie in a section, and reports whether it passed.
func (c *checker) within(section string, validate func(*checker)) (passed bool) {
	inner := &checker{file: c.file, root: c.root, given: c.given, section: section}
	validate(inner)
	c.problems = append(c.problems, inner.problems[:min(len(inner.problems), maxProblems-len(c.problems))]...)
	return len(inner.problems) == 0
}

// check records err, if there is one, at a dotted path.
func (c *checker) check(err error, path string) {
	c.require(err == nil, path, "%v", err)
}

func (c *checker) report(line int, path, problem string) {
	if path != "" {
		problem = path + ": " + problem
	}
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, fmt.Errorf("%s: line %d: %s", c.file, line, problem))
	}
}

func (c *checker) err() error { return errors.Join(c.problems...) }

// line finds the path in the file, or else its nearest ancestor.
func (c *checker) line(path string) int {
	node, line := c.root, max(c.root.Line, 1)
	for step := range strings.SplitSeq(path, ".") {
		label, value := child(node, step)
		if value == nil {
			break
		}
		node, line = value, label.Line
	}
	return line
}

func child(node *yaml.Node, step string) (label, value *yaml.Node) {
	if i, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && i < len(node.Content) {
		return node.Content[i], node.Content[i]
	}
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == step {
			return node.Content[i], node.Content[i+1]
		}
	}
	return nil, nil
}

// oneOf records a problem unless value is among the choices.
func (c *checker) oneOf(value, path string, choices ...string) {
	c.require(slices.Contains(choices, value), path, "%q is not one of %s", value, strings.Join(choices, ", "))
}
