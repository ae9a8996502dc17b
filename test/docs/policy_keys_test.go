package docs

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

// sectionExamples open every section between them. A key is required if none of them loads without it.
var sectionExamples = []string{`
kafka:
  brokers: [kafka:9092]
  tls: {}
  sasl: {mechanism: aws-msk-iam}
  schema_registry: {url: "https://registry", tls: {}}
http:
  client_tokens: [{token: a-token-of-16-characters, sources: [a]}]
  tls: {cert_file: cert.pem, key_file: key.pem}
sources:
  - name: a
    access: {}
    metrics: {partition: host, series: [{name: load, as: cpu, partition: node}]}
    capacity: {}
    table_capacity: {}
    keys: [{match: a, capacity: {}}]
    objectives: [{latency: 1s, errors: 0.1}]
    detect: {}
changes: {}
detect: {}
notify:
  slack: {webhook_url: "https://hook", routes: [{sources: [a], severity: page, webhook_url: "https://hook"}]}
  pagerduty: {routing_key: a, routes: [{sources: [a], severity: page, routing_key: b}]}
  alertmanager: {urls: ["https://a"], routes: [{sources: [a], severity: page, urls: ["https://b"]}]}
  webhook: {url: "https://hook", secret: a-secret-of-16-characters}
`, `
kafka: {}
sources: [{name: a, collect: {url: "redis://cache", tls: {}}}]
notify:
  slack: {token: a, channel: a, routes: [{sources: [a], channel: b}]}
`}

// appliedInUse has the keys that stay empty in a loaded policy, and get their default from the code that uses them.
// Each comes with another value, to show that behaviour tells the two apart.
var appliedInUse = map[string]string{
	"kafka.compression":                  "zstd",
	"sources[].access.throttle_statuses": "503",
	"sources[].access.time_is":           "end",
	"sources[].access.time_zone":         "Asia/Tokyo",
}

func TestPolicyKeysListsEveryKeyWithItsType(t *testing.T) {
	accepted := map[string]reflect.Type{}
	addKeys(accepted, "", reflect.TypeFor[policy.Policy]())
	listed, _ := readPolicyKeys(t)
	for _, key := range slices.Sorted(maps.Keys(accepted)) {
		if row, found := listed[key]; !found {
			t.Errorf("the page lacks %s", key)
		} else if want := typeName(accepted[key]); row.kind != want {
			t.Errorf("the page gives %s the type %q, but it is %q", key, row.kind, want)
		}
	}
	for key := range listed {
		if accepted[key] == nil {
			t.Errorf("the page lists %s, which no policy accepts", key)
		}
	}
}

func TestPolicyKeysStatesTheRealDefaults(t *testing.T) {
	listed, _ := readPolicyKeys(t)
	for key, row := range listed {
		p := loadWithout(t, key)
		if required := p == nil; required != (row.byDefault == "required") {
			t.Errorf("the page says %q of %s, and whether it is required is %v", row.byDefault, key, required)
		}
		if p == nil || strings.Contains(row.kind, "section") {
			continue
		}
		actual := valueAt(p, key)
		stated := statedValue(t, row.byDefault, actual.Type())
		if other, found := appliedInUse[key]; found {
			with := func(value reflect.Value) string {
				actual.Set(value)
				return behaviour(t, p)
			}
			unset := behaviour(t, p)
			if stated.IsZero() || with(stated) != unset || with(statedValue(t, "`"+other+"`", actual.Type())) == unset {
				t.Errorf("the page gives %s the default %s, but leaving it out has another effect", key, row.byDefault)
			}
		} else if !reflect.DeepEqual(actual.Interface(), stated.Interface()) {
			t.Errorf("the page gives %s the default %s, but it is %v", key, row.byDefault, actual)
		}
	}
}

func TestPolicyKeysStatesTheDefaultsOfEachKindOfSource(t *testing.T) {
	_, special := readPolicyKeys(t)
	if len(special) == 0 {
		t.Fatal("found no default that depends on the source")
	}
	for _, cell := range special {
		p, err := loadPolicy(fmt.Appendf(nil, "sources: [{name: a, %s}]", cell.source))
		testkit.Must(t, err)
		actual := valueAt(p, "sources[]."+cell.key)
		if !actual.Equal(statedValue(t, cell.byDefault, actual.Type())) {
			t.Errorf("with %s, the page gives %s the default %s, but it is %v", cell.source, cell.key, cell.byDefault, actual)
		}
	}
}

type keyRow struct{ kind, byDefault string }

// A sourceDefault is a key's default for a source that has some other setting.
type sourceDefault struct{ source, key, byDefault string }

// readPolicyKeys returns the page's keys by their paths. A line that begins "Under" names the sections of the tables that follow it.
func readPolicyKeys(t *testing.T) (listed map[string]keyRow, special []sourceDefault) {
	t.Helper()
	listed = map[string]keyRow{}
	sections, header := []string{""}, []string(nil)
	for line := range strings.Lines(read(t, filepath.Join(root, "docs", "policy-keys.md"))) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch first := strings.Trim(cells[0], "`"); {
		case strings.HasPrefix(line, "Under `"):
			sections = nil
			for i, part := range strings.Split(line, "`") {
				if i%2 == 1 {
					sections = append(sections, part+".")
				}
			}
		case !strings.HasPrefix(line, "|"):
			header = nil
		case header == nil:
			header = cells
		case len(cells) == 1: // the rule under the header
		case len(cells) != len(header):
			t.Fatalf("this row does not fit its table: %s", line)
		case header[0] == "key":
			for _, section := range sections {
				if _, found := listed[section+first]; found {
					t.Errorf("the page lists %s twice", section+first)
				}
				listed[section+first] = keyRow{kind: cells[1], byDefault: cells[2]}
			}
		case header[0] == "a source with":
			for i := 1; i < len(cells); i++ {
				special = append(special, sourceDefault{first, strings.Trim(header[i], "`"), cells[i]})
			}
		}
	}
	return listed, special
}

// statedValue reads a default. One that is in words, such as "none", claims that the policy leaves the key empty.
func statedValue(t *testing.T, cell string, kind reflect.Type) reflect.Value {
	t.Helper()
	value := reflect.New(kind)
	if text, isValue := strings.CutPrefix(cell, "`"); isValue {
		text = strings.TrimSuffix(text, "`")
		if kind.Kind() == reflect.Slice {
			text = "[" + text + "]"
		}
		testkit.Must(t, yaml.Unmarshal([]byte(text), value.Interface()))
	}
	return value.Elem()
}

// keysOf returns a section's fields by their names in the policy.
func keysOf(section reflect.Type) map[string]reflect.StructField {
	keys := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(section) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			keys[name] = field
		}
	}
	return keys
}

func addKeys(all map[string]reflect.Type, prefix string, section reflect.Type) {
	for name, field := range keysOf(section) {
		key, kind := prefix+name, field.Type
		all[key] = kind
		if kind.Kind() == reflect.Slice {
			key, kind = key+"[]", kind.Elem()
		}
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		if kind.Kind() == reflect.Struct {
			addKeys(all, key+".", kind)
		}
	}
}

func typeName(kind reflect.Type) string {
	switch kind {
	case reflect.TypeFor[time.Duration](), reflect.TypeFor[policy.LatencyLimit]():
		return "duration"
	case reflect.TypeFor[policy.Moment]():
		return "time"
	case reflect.TypeFor[policy.Path]():
		return "path"
	case reflect.TypeFor[string](), reflect.TypeFor[policy.Monitoring]():
		return "text"
	case reflect.TypeFor[[]string]():
		return "list"
	}
	switch kind.Kind() {
	case reflect.Pointer:
		return typeName(kind.Elem())
	case reflect.Slice:
		return "list of " + typeName(kind.Elem()) + "s"
	case reflect.Struct:
		return "section"
	case reflect.Map:
		return "map"
	case reflect.Bool:
		return "boolean"
	case reflect.Float64:
		return "number"
	case reflect.Int, reflect.Int16, reflect.Uint64:
		return "whole number"
	default:
		return kind.String()
	}
}

// loadPolicy returns a policy whose first source is as keyheat watches it.
func loadPolicy(text []byte) (*policy.Policy, error) {
	p, err := policy.Parse("keyheat.yaml", text, func(string) (string, bool) { return "", false })
	if err != nil {
		return nil, err
	}
	source := p.Sources[0].ForFormat(p.Sources[0].Access.Format)
	source.OwnDetect = new(p.DetectFor(source))
	p.Sources[0] = source
	return p, nil
}

// loadWithout returns the first example that has the key's section and loads without the key, or nil.
func loadWithout(t *testing.T, key string) *policy.Policy {
	t.Helper()
	steps := strings.Split(key, ".")
	sections, name := steps[:len(steps)-1], steps[len(steps)-1]
	opened := false
	for _, example := range sectionExamples {
		var whole map[string]any
		testkit.Must(t, yaml.Unmarshal([]byte(example), &whole))
		section := whole
		for _, step := range sections {
			value := section[strings.TrimSuffix(step, "[]")]
			if entries, isList := value.([]any); isList {
				value = entries[0]
			}
			section, _ = value.(map[string]any)
		}
		if section == nil {
			continue
		}
		opened = true
		_, err := loadPolicy([]byte(example))
		testkit.Must(t, err)
		delete(section, name)
		text, err := yaml.Marshal(whole)
		testkit.Must(t, err)
		if p, err := loadPolicy(text); err == nil {
			return p
		}
	}
	if !opened {
		t.Fatalf("no example has the section of %s", key)
	}
	return nil
}

// valueAt follows a key's path, through the first entry of each list.
func valueAt(p *policy.Policy, key string) reflect.Value {
	value := reflect.ValueOf(p)
	for step := range strings.SplitSeq(key, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		value = reflect.Indirect(value)
		if value = value.FieldByIndex(keysOf(value.Type())[name].Index); isList {
			value = value.Index(0)
		}
	}
	return value
}

// behaviour says how the policy has keyheat compress what it writes, and read a line. It connects to nothing.
func behaviour(t *testing.T, p *policy.Policy) string {
	t.Helper()
	cluster, err := conn.NewCluster(policy.Kafka{Brokers: []string{"127.0.0.1:1"}, Compression: p.Kafka.Compression}, nil)
	testkit.Must(t, err)
	client, err := cluster.NewClient()
	testkit.Must(t, err)
	defer client.Close()
	parser, err := ingest.NewParser(p.Sources[0].Access.Config)
	testkit.Must(t, err)
	records, err := parser.Parse([]byte(`{"ts":"2026-03-01 14:00:00","key":"a","status":429,"latency_ms":5}`), nil)
	testkit.Must(t, err)
	return fmt.Sprint(client.OptValue(kgo.ProducerBatchCompression), records)
}
