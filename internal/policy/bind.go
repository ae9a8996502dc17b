package policy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/keyheat/keyheat/internal/base/glob"
)

// maxNodes stops aliases from multiplying a small file into a huge policy.
const maxNodes = 1_000_000

// A Path is a file's name. One that is relative in the policy starts from the policy's folder.
type Path string

// A Moment is a date, meaning its first instant in UTC, or a date and time.
type Moment struct{ time.Time }

// UnmarshalYAML reads a YAML timestamp, quoted or not.
func (m *Moment) UnmarshalYAML(node *yaml.Node) error {
	return (&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!timestamp", Value: node.Value}).Decode(&m.Time)
}

// $${NAME} stands for the text ${NAME}, which an nginx log_format may hold.
var variable = regexp.MustCompile(`\$?\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// A binder fills a Policy from YAML nodes. The library decodes every value; the
// walk exists so that each problem gets its line and path, and never shows a
// value, which may be a secret.
type binder struct {
	*checker
	folder    string
	lookupEnv func(string) (string, bool)
	nodes     int
}

func (b *binder) bindPolicy(root *yaml.Node, p *Policy) { b.bind(root, reflect.ValueOf(p).Elem(), "") }

func (b *binder) bind(node *yaml.Node, into reflect.Value, path string) {
	if b.nodes++; b.nodes >= maxNodes {
		b.require(b.nodes > maxNodes, "", "the policy has more than %d values", maxNodes)
		return
	}
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch kind := into.Kind(); {
	case isNull(node), slices.ContainsFunc(b.unused, func(pattern string) bool { return glob.Match(pattern, path) }):
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		if d, ok := into.Interface().(interface{ setDefaults() }); ok {
			d.setDefaults()
		}
		b.bind(node, into.Elem(), path)
	case kind == reflect.Slice:
		items := node.Content
		if node.Kind != yaml.SequenceNode {
			items = []*yaml.Node{node}
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			b.bind(item, into.Index(i), join(path, strconv.Itoa(i)))
		}
	case into.Type() == reflect.TypeFor[ClientToken]() && node.Kind == yaml.ScalarNode:
		b.bindScalar(node, reflect.ValueOf(into.Addr().Interface().(*ClientToken).shorthand()).Elem(), path)
	case kind == reflect.Map || kind == reflect.Struct && into.Type() != reflect.TypeFor[Moment]():
		b.bindMapping(node, into, path)
	default:
		b.bindScalar(node, into, path)
	}
}

func (b *binder) bindMapping(node *yaml.Node, into reflect.Value, path string) {
	if node.Kind != yaml.MappingNode {
		b.report(node.Line, path, "want keys with values here")
		return
	}
	var entries map[string]yaml.Node // decoding applies merge keys and finds duplicates
	if err := node.Decode(&entries); err != nil {
		b.report(node.Line, path, strings.TrimPrefix(strings.Join(strings.Fields(err.Error()), " "), "yaml: unmarshal errors: "))
		return
	}
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	fields := fieldsOf(into)
	for _, name := range slices.SortedFunc(maps.Keys(entries), func(x, y string) int { return entries[x].Line - entries[y].Line }) {
		value := entries[name]
		if into.Kind() == reflect.Map {
			element := reflect.New(into.Type().Elem()).Elem()
			b.bind(&value, element, join(path, name))
			into.SetMapIndex(reflect.ValueOf(name).Convert(into.Type().Key()), element)
		} else if field, known := fields[name]; known {
			b.bind(&value, field, join(path, name))
		} else {
			label, _ := child(node, name)
			b.report(cmp.Or(label, &value).Line, path,
				fmt.Sprintf("unknown key %q; the keys here are %s", name, strings.Join(slices.Sorted(maps.Keys(fields)), ", ")))
		}
	}
}

func (b *binder) bindScalar(node *yaml.Node, into reflect.Value, path string) {
	b.given[path] = true
	text := node.Value
	if node.Style == 0 { // as YAML drops the plain spaces around a value that has no quotes
		text = strings.Trim(text, invisibles+" ")
	}
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		name := reference[2 : len(reference)-1]
		value, set := b.lookupEnv(name)
		if !set && b.visits() && (strings.HasPrefix(path, "notify.slack.") || strings.HasPrefix(path, "notify.pagerduty.")) {
			return reference
		}
		if !set {
			b.report(node.Line, path, fmt.Sprintf("the environment variable %s is not set (write $%s for the text itself)", name, reference))
		}
		return value
	})
	if into.Type() == reflect.TypeFor[Path]() && text != "" && !filepath.IsAbs(text) {
		text = filepath.Join(b.folder, text)
	}
	if node.Kind == yaml.ScalarNode && into.Kind() == reflect.String {
		into.SetString(text)
		return
	}
	err := (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(into.Addr().Interface())
	if node.Kind != yaml.ScalarNode || err != nil || into.CanFloat() && (math.IsNaN(into.Float()) || math.IsInf(into.Float(), 0)) {
		b.report(node.Line, path, "want "+describe(into))
	}
}

func describe(value reflect.Value) string {
	switch {
	case value.Type() == reflect.TypeFor[time.Duration]():
		return "a duration with its unit, such as 2s or 5m"
	case value.Type() == reflect.TypeFor[LatencyLimit]():
		return "a duration with its unit, such as 300ms, or none"
	case value.Type() == reflect.TypeFor[Monitoring]():
		return "auto, true or false"
	case value.Type() == reflect.TypeFor[Moment]():
		return "a date such as 2026-03-01, or a time such as 2026-03-01T14:00:00Z"
	case value.Kind() == reflect.Bool:
		return "true or false"
	case value.Kind() == reflect.String:
		return "text; put it in quotes"
	case value.CanFloat():
		return "a plain number, such as 3000 or 0.8"
	}
	return "a whole number"
}

// fieldsOf returns a struct's fields by their YAML names, inlined ones included.
func fieldsOf(value reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	if value.Kind() != reflect.Struct {
		return fields
	}
	for i := range value.NumField() {
		switch name, option, _ := strings.Cut(value.Type().Field(i).Tag.Get("yaml"), ","); {
		case option == "inline":
			maps.Copy(fields, fieldsOf(value.Field(i)))
		case name != "" && name != "-":
			fields[name] = value.Field(i)
		}
	}
	return fields
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func join(path, step string) string { return strings.TrimPrefix(path+"."+step, ".") }
