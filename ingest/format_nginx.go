package ingest

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// A template is an nginx log_format: variables, with a literal before, between and after.
type template struct {
	variables []string
	literals  [][]byte
	json      bool // its values are escaped as JSON's are
}

var (
	nginxVariable  = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)
	nginxDirective = regexp.MustCompile(`^(?:log_format\s+)?(?:\w+\s+)?(?:escape=(\w+)\s+)?((?:(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\s*)+);?$`)
	nginxString    = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`)
)

// parseTemplate takes a log_format's string, or the directive as nginx.conf has it.
func parseTemplate(text string) (template, error) {
	var t template
	text = strings.TrimSpace(text)
	if m := nginxDirective.FindStringSubmatch(text); m != nil && text[0] != '"' {
		text, t.json = "", m[1] == "json"
		for _, quoted := range nginxString.FindAllString(m[2], -1) {
			text += quoted[1 : len(quoted)-1]
		}
	}
	text = strings.NewReplacer(`\t`, "\t", `\"`, `"`, `\'`, `'`, `\\`, `\`).Replace(strings.TrimSpace(text))
	end := 0
	for _, m := range nginxVariable.FindAllStringIndex(text, -1) {
		t.literals = append(t.literals, []byte(text[end:m[0]]))
		t.variables = append(t.variables, strings.Trim(text[m[0]:m[1]], "${}"))
		end = m[1]
	}
	if t.literals = append(t.literals, []byte(text[end:])); len(t.variables) == 0 {
		return t, configError("log_format", "has no $variable: in a shell, put it in single quotes")
	}
	return t, nil
}

// An nginxReader reads lines by a template.
type nginxReader struct {
	template
	stock      layout // if it is not the user's own
	bindings   []*binding
	spaces     []int    // how many each value always holds
	joinedHost *binding // for what comes before the path in $host$request_uri
}

func newNginxReader(s *settings) reader {
	if s.LogFormat == "" {
		return newCombinedReader(s) // as in nginx
	}
	return newTemplateReader(s.template, layout{}, s)
}

func newTemplateReader(t template, stock layout, s *settings) reader {
	r := &nginxReader{template: t, stock: stock}
	r.bindings = newMapping(slices.Concat(stock.table, nginxKeys(false), []source{
		{role: roleHost, names: "host http_host server_name"},
		{role: roleKey, names: "uri document_uri", unit: asURI},
		{role: roleQuery, names: "args query_string"},
	}, details()), s).columns(r.variables)
	if s.choice(roleHost) == nil {
		r.joinedHost = urlHost
	}
	for i, name := range r.variables {
		r.spaces = append(r.spaces, map[string]int{"time_local": 1, "request": 2}[name])
		// Of variables with nothing between them, as in $host$request_uri, the
		// first takes the text, and stands for the key if any of them does.
		for j := i; j > 0 && len(r.literals[j]) == 0; j-- {
			if r.bindings[j].supplies(roleKey) {
				r.bindings[j-1] = r.bindings[j]
			}
			r.bindings[j] = nil
		}
	}
	return r
}

func (r *nginxReader) columnNames() []string { return r.variables }

func (r *nginxReader) hasKey() bool {
	return slices.ContainsFunc(r.bindings, func(b *binding) bool { return b.supplies(roleKey) })
}

func (r *nginxReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	rest, ok := bytes.CutPrefix(line, r.literals[0])
	if !ok || line[0] == '{' && len(r.literals[0]) == 0 || r.stock.begins != nil && !r.stock.begins.Match(line) {
		return records, Malformed
	}
	// Spaces before a number pad it, as Squid's do. If the line is then a value short, they stand around an empty one.
	if !r.fill(p, rest, !r.json) && !r.fill(p, rest, false) {
		return records, Malformed
	}
	if key := p.row.text(roleKey); r.stock.notKey != "" && bytes.HasPrefix(key, []byte(r.stock.notKey)) {
		return records, NotRequest
	}
	return buildRequest(p, records)
}

// fill reports whether what follows the first literal fits the template.
func (r *nginxReader) fill(p *Parser, rest []byte, padded bool) bool {
	p.row.reset()
	for i := 0; i < len(r.variables); i++ {
		first := i
		for i+1 < len(r.variables) && len(r.literals[i+1]) == 0 {
			i++
		}
		if padded && len(rest) > 0 && rest[0] == ' ' {
			if number := bytes.TrimLeft(rest, " "); len(number) > 0 && digits.Is(number[0]) {
				rest = number
			}
		}
		end := r.valueEnd(rest, i)
		if end < 0 || r.variables[i] == "status" && !isStatus(rest[:end]) && string(rest[:end]) != "-1" {
			return false
		}
		value := rest[:end]
		if r.variables[i] == "request_uri" && first < i && !bytes.Contains(value, []byte("://")) {
			path := max(bytes.IndexByte(value, '/'), 0)
			p.row.set(r.joinedHost, value[:path])
			value = value[path:]
		}
		if r.json && r.bindings[first] != nil && bytes.IndexByte(value, '\\') >= 0 {
			value = p.unescape(value)
		}
		p.row.set(r.bindings[first], value)
		rest = rest[min(end+len(r.literals[i+1]), len(rest)):]
	}
	return true
}

// valueEnd returns the length of the value of variable i at the start of text, or -1.
func (r *nginxReader) valueEnd(text []byte, i int) int {
	after, last := r.literals[i+1], i == len(r.variables)-1
	if last && len(after) == 0 {
		after = []byte(" ") // words that are added later are ignored
		if r.bindings[i] == nil {
			return len(text)
		}
	}
	at := 0
	if after[0] == ' ' {
		for range r.spaces[i] {
			at += bytes.IndexByte(text[at:], ' ') + 1
		}
	}
	for ; ; at++ {
		n := bytes.Index(text[at:], after)
		if n < 0 && last && len(r.literals[i+1]) == 0 {
			return len(text)
		} else if n < 0 {
			return -1
		}
		at += n
		if r.json && after[0] == '"' && (at-len(bytes.TrimRight(text[:at], `\`)))%2 == 1 {
			continue
		}
		// When nginx tries several servers, their values are joined by ", " or " : ".
		isList := strings.HasPrefix(r.variables[i], "upstream_") || strings.HasSuffix(r.variables[i], "_x_forwarded_for") || r.bindings[i].supplies(roleCache)
		if !isList || after[0] != ' ' || at == 0 || text[at-1] != ',' && text[at-1] != ':' && !bytes.HasPrefix(text[at:], []byte(" : ")) {
			return at
		}
	}
}

func nginxKeys(guess bool) []source {
	return []source{
		{role: roleKey, names: "request_uri", unit: asURI},
		{role: roleKey, names: "request", unit: asRequest, guess: guess},
	}
}

func nginxDialect() dialect {
	return dialect{format: "json", marks: "request_uri request", table: nginxKeys(true)}
}
