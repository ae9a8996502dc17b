package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const wholePolicy = `# A comment.
kafka:
  brokers: localhost:9092
  sasl: {mechanism: SCRAM-SHA-512, username: keyheat, password: "${PASSWORD}"}
sources:
  - &orders
    name: orders
    access: {topics: [orders.access], fields: {key: request.path, ts: 1}}
    lateness: 70s
    capacity: {requests: "${LIMIT}", bytes: 5e7, writes: 1_000}
    keys:
      - {match: "config:old", expires: 2026-03-01, data: immutable}
      - {match: "config:*", mute_until: "2026-03-01T15:00:00+01:00", reason: "costs $${MONEY}"}
  - {<<: *orders, name: table, store: dynamodb, capacity: {writes: 500}}
detect: {fire_after: 0s}
`

func testEnvironment(name string) (string, bool) {
	value, set := map[string]string{"PASSWORD": "hunter2: {not yaml", "LIMIT": "3000"}[name]
	return value, set
}

func TestValuesDefaultsAndTheEnvironment(t *testing.T) {
	p, err := Parse("keyheat.yaml", []byte(wholePolicy), testEnvironment)
	if err != nil {
		t.Fatal(err)
	}
	orders, table := p.Sources[0], p.Sources[1]
	got := fmt.Sprintln(p.Kafka.Brokers, p.Kafka.Group, p.Kafka.SASL.Mechanism, p.Kafka.SASL.Username, p.Kafka.SASL.Password, p.Listen, p.Detect.FireAfter, p.Detect.ResolveAfter,
		orders.Access.Fields, orders.Capacity, orders.Horizon, orders.Keys[1].Reason, orders.Keys[1].MuteUntil.UTC().Hour(), table.Lateness, table.Capacity)
	const want = "[localhost:9092] keyheat scram-sha-512 keyheat hunter2: {not yaml 127.0.0.1:9477 0s 1m0s " +
		"map[key:request.path ts:1] {3000 0 1000 5e+07} 5m0s costs ${MONEY} 14 1m10s {0 3000 500 0}\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if err := p.ValidateForKafka(); err != nil {
		t.Error(err)
	}
	midnight := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	if applies, expired := orders.RuleFor("config:old", midnight.Add(-1)); applies != &orders.Keys[0] || expired != nil {
		t.Errorf("before it expires: %v and %v", applies, expired)
	}
	if applies, expired := orders.RuleFor("config:old", midnight); applies != &orders.Keys[1] || expired != &orders.Keys[0] {
		t.Errorf("once it has expired: %v and %v", applies, expired)
	}
}

func TestEachProblemHasItsLineAndCause(t *testing.T) {
	const source = "sources:\n  - name: a\n"
	for text, want := range map[string]string{
		"":                                             "line 1: sources: list at least one",
		"sources: [":                                   "line 1: did not find expected",
		"Try:\n```yaml\n" + source + "```\n":           "line 2: this is a Markdown code fence",
		"sources:\n\u00a0\u00a0- name: a":              "line 2 has a no-break or invisible space (U+00A0)",
		source + "    window:\u00a01s":                 "line 3 has a no-break or invisible space",
		source + "    window\u200b: 1s":                "line 3 has a no-break or invisible space (U+200B)",
		"sources:\n  – name: a":                        "line 2 has a typographic dash",
		source + "    window: “1s”":                    "line 3 has a curly quote",
		"- a":                                          "line 1: want keys with values",
		source + "    capcity: {}":                     `line 3: sources.0: unknown key "capcity"; the keys here are access, capacity,`,
		source + "    lateness: 2":                     "line 3: sources.0.lateness: want a duration with its unit",
		source + "    lateness: 6m":                    "line 3: sources.0.lateness: must not exceed the horizon",
		source + "    window: 60":                      "line 3: sources.0.window: want a duration with its unit",
		source + "    window: -1s":                     "line 3: sources.0.window: must be from 100ms to 5m0s",
		source + "    window: 6m":                      "line 3: sources.0.window: must be from",
		source + "    window: 100ms\n    horizon: 40m": "line 4: sources.0.horizon: it spans more than 21600 windows of 100ms",
		source + "    families: ['user:1']":            "line 3: sources.0.families.0: give a pattern",
		source + "    families: ['**']":                "families.0: give a pattern",
		source + "    families: ['a*', 'a:*:b']":       `families.1: "a*" comes first`,
		source + "    families: [" + strings.Repeat("a", 256) + "*]":                         "families.0: it is over 256 bytes",
		source + "    families: [" + strings.Repeat("a*,", 101) + "]":                        "families: at most 100",
		source + "    families: ['/a?q=*']\n    ignore_query: true":                          "families.0: it can match no key",
		source + "    keys: [{match: '/u/*?t=*', redact: true}]\n    ignore_query: true":     "keys.0.match: it can match no key",
		source + "    families: ['s:jo*']\n    keys: [{match: 's:*', redact: true}]":         "families.0: it spells a part of the key that a rule redacts",
		source + "    sample_rate: 100":                                                      "line 3: sources.0.sample_rate: must be above 0",
		source + "    capacity: {bytes: 50MB}":                                               "line 3: sources.0.capacity.bytes: want a plain number",
		source + "    capacity: {bytes: .nan}":                                               "want a plain number",
		source + "    capacity: {reads: 3,000}":                                              `unknown key "000"`,
		source + "    capacity: {reads: -1}":                                                 "must not be negative",
		source + "    store: redis":                                                          `"redis" is not one of generic, redis-cluster, dynamodb`,
		source + "    slots: {a: [0-9]}":                                                     "need store: redis-cluster",
		source + "    name: b":                                                               `mapping key "name" already defined at line 2`,
		source + "  - name: a":                                                               `line 3: sources.1.name: "a" is used twice`,
		source + "  -":                                                                       "line 3: sources.1: this entry is empty",
		source + "    keys: [{match: a, apply: [local_cache]}]":                              `line 3: sources.0.keys.0.apply.0: local_cache can serve an old value`,
		source + "    keys: [{match: a, data: transactional, apply: [limit_key, coalesce]}]": `apply.1: coalesce could corrupt a transactional key`,
		source + "    keys: [{match: a, data: mutable, apply: [split_key]}]":                 `apply.0: split_key adds up a key's writes, so it needs data: counter`,
		source + "    keys: [{match: a, data: mutable, apply: [cache]}]":                     `apply.0: "cache" is not one of local_cache,`,
		source + "    keys: [{match: a, data: mutable, apply: [lease, lease]}]":              `apply.1: lease is listed twice`,
		source + "    keys:\n      - data: money":                                            `line 4: sources.0.keys.0.data: "money" is not one of`,
		source + "    keys: [{expires: 1/2/26}]":                                             "want a date such as",
		source + "    access: {format: xml}":                                                 "line 3: sources.0.access.format",
		source + "listen: ${NOWHERE}":                                                        "line 3: listen: the environment variable NOWHERE is not set",
		source + "detect:\n  hot_at: 80":                                                     "line 4: detect.hot_at: must be a fraction",
		source + "detect: {window: '${PASSWORD}'}":                                           "want a duration",
		source + "---\n" + source:                                                            "line 3: a second YAML document",
		"sources: &a [*a]":                                                                   "want keys with values",
	} {
		_, err := Parse("keyheat.yaml", []byte(text), testEnvironment)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "keyheat.yaml: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRunNeedsBrokersTopicsAndASharedSecret(t *testing.T) {
	p, err := Parse("keyheat.yaml", []byte("sources:\n  - {name: a, access: {format: nginx}, redact_tenants: true}"), testEnvironment)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"kafka.brokers", "line 2: sources.0.access.topics", "redact_secret"} {
		if err := p.ValidateForKafka(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	folder := t.TempDir()
	load := func(policy, nodes string) *Source {
		for name, text := range map[string]string{"keyheat.yaml": policy, "nodes.txt": nodes} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		p, err := Load(filepath.Join(folder, "keyheat.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		return p.Sources[0]
	}
	const policy, nodes = "sources:\n  - name: café\n    store: redis-cluster\n    nodes_file: nodes.txt\n", "a h:1@2 master - 0 0 1 connected 0-16383\n"
	clean := load(policy, nodes)
	for name, save := range map[string]func(string) string{
		"CRLF":            func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":             func(text string) string { return "\ufeff" + text },
		"no last newline": strings.TrimSpace,
		"document marks":  func(text string) string { return "---\n" + text + "---\n" },
		"UTF-16": func(text string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return wide
		},
	} {
		if got := load(save(policy), save(nodes)); !reflect.DeepEqual(got, clean) || got.SlotOwners[9] != "h:1" {
			t.Errorf("%s gives another source", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(wholePolicy)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "nodes_file") {
			t.Skip("it would read a file")
		}
		p, err := Parse("keyheat.yaml", []byte(text), testEnvironment)
		if (p == nil) == (err == nil) || p != nil && (len(p.Sources) == 0 || p.Detect.Window <= 0) {
			t.Errorf("got %+v and %v", p, err)
		}
	})
}

func TestPastedSpacesAroundAValueAreDropped(t *testing.T) {
	p, err := Parse("policy.yaml", []byte("sources:\n  - name: a\u00a0\n    keys: [{match: \u00a0/a, reason: 'b\u00a0'}]"), os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	if s := p.Sources[0]; s.Name != "a" || s.Keys[0].Match != "/a" || s.Keys[0].Reason != "b\u00a0" {
		t.Errorf("got %q with the rule %q, because %q", s.Name, s.Keys[0].Match, s.Keys[0].Reason)
	}
}
