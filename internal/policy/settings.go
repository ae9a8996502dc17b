package policy

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy/secrets"
)

// unshown stands for a text that may be a secret.
const unshown = "(set)"

// shownTexts are the keys whose text is no secret. Numbers, times and switches never are.
var shownTexts = []string{"name", "store", "topics", "format", "data", "owner", "owners", "sources", "severity", "channel", "group", "protocol", "compression"}

// Settings holds each value of a policy that is not zero, by its dotted path. A source
// stands there by its name and a rule by its pattern, so that moving one changes no other's path.
type Settings map[string]Setting

// A Setting is stored as what may be shown of it.
type Setting struct {
	Shown string `json:"v"`
	whole string
}

// A Difference is one setting that has changed. From or To is empty for one that was not set.
type Difference struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

func (d Difference) String() string {
	switch {
	case d.From == d.To:
		return d.Path + " changed"
	case d.To == "":
		return d.Path + " removed"
	case d.To == unshown:
		return d.Path + " set"
	case d.From == "":
		return d.Path + " set to " + d.To
	}
	return fmt.Sprintf("%s from %s to %s", d.Path, d.From, d.To)
}

// Settings lists the policy's values.
func (p *Policy) Settings() Settings {
	all := Settings{}
	rest := *p
	rest.Sources = nil
	all.add("", "", reflect.ValueOf(rest))
	for _, source := range p.Sources {
		rest, at := *source, SourcePath(source.Name)
		rest.Keys, rest.OwnDetect = nil, nil
		all.add(at, "", reflect.ValueOf(rest))
		for _, field := range source.givenDetect.own { // here a zero differs from an absence
			all[at+".detect."+detectKey(field)] = Setting{Shown: fmt.Sprint(reflect.ValueOf(source.OwnDetect).Elem().Field(field))}
		}
		seen := map[string]int{}
		for _, rule := range source.Keys {
			label := source.shownMatch(rule.Match)
			seen[label]++
			if seen[label] > 1 {
				label += "#" + strconv.Itoa(seen[label])
			}
			all.add(at+".keys["+label+"]", "", reflect.ValueOf(rule))
		}
	}
	return all
}

// SourcePath begins the path of each of a source's settings.
func SourcePath(name string) string { return "sources[" + name + "]" }

// shownMatch hides a pattern that spells out part of what a rule redacts, or a secret.
func (s *Source) shownMatch(match string) string {
	hides := func(rule *Rule) bool {
		itsOwnWildcard := rule.Match == match && strings.Contains(match, "*")
		return rule.Redacts() && !itsOwnWildcard
	}
	if s.FirstRule(match, hides) != nil {
		return "redacted"
	}
	if shown, hidden := new(secrets.Hider).Hide(match); hidden {
		match = string(shown)
	}
	return phrase.Name(match)
}

func (s Settings) add(path, key string, value reflect.Value) {
	if value.IsZero() {
		return
	}
	if moment, ok := value.Interface().(Moment); ok {
		s[path] = Setting{Shown: moment.UTC().Format(time.RFC3339)}
		return
	}
	if on, ok := value.Interface().(*bool); ok { // its false differs from its absence
		s[path] = Setting{Shown: strconv.FormatBool(*on)}
		return
	}
	switch value.Kind() {
	case reflect.Pointer:
		s.add(path, key, value.Elem())
		if value.Elem().IsZero() { // as in tls: {}
			s[path] = Setting{Shown: unshown}
		}
	case reflect.Struct:
		for name, field := range fieldsOf(value) {
			s.add(join(path, name), name, field)
		}
	case reflect.Slice:
		for i := range value.Len() {
			s.add(join(path, strconv.Itoa(i)), key, value.Index(i))
		}
	case reflect.Map:
		for name, element := range value.Seq2() {
			s.add(join(path, phrase.Name(name.String())), key, element)
		}
	case reflect.String:
		setting := Setting{Shown: unshown, whole: value.String()}
		if slices.Contains(shownTexts, key) {
			setting.Shown = phrase.Name(value.String())
		}
		s[path] = setting
	default:
		s[path] = Setting{Shown: fmt.Sprint(value.Interface())}
	}
}

// Since returns what has changed from earlier settings, in order of path. Against
// settings that were stored, it cannot see a change to a text that is not shown.
func (s Settings) Since(earlier Settings) (differences []Difference) {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(s)), maps.Keys(earlier))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		from, to := earlier[path], s[path]
		if from.Shown != to.Shown || cmp.Or(from.whole, to.whole) != to.whole {
			differences = append(differences, Difference{path, from.Shown, to.Shown})
		}
	}
	return differences
}
