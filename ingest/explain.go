package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
)

// Explain says why the first lines that were rejected gave no record, and which
// flag or policy key would fix it. It names fields, but quotes no value.
// It returns nil if no line has been rejected.
func (p *Parser) Explain() error {
	c := &p.clues
	switch why := c.commonestReason(); {
	case why == "":
		return nil
	case p.causes[why] != nil:
		return p.causes[why]
	case why == BadTime:
		return p.ExplainTime()
	case why == BadValue:
		return fmt.Errorf("the field %q has values that are not valid as %s (a number must be plain, without grouping or sign): "+
			"map the right one with --field %[2]s=NAME, or none with --field %[2]s= (access.fields in the policy)",
			c.culprit.name, fieldNames()[c.culprit.role])
	case why == Oversized:
		return fmt.Errorf("the lines are past a limit: %d MiB a line, %d KiB a key, %d KiB any other name, or %d levels of JSON",
			linesize.Max>>20, MaxKeyBytes>>10, MaxLabelBytes>>10, jsontext.MaxNesting)
	case why == NotRequest:
		return errors.New("the lines are not requests for a key")
	}
	return p.explainMisfit()
}

func (p *Parser) explainMisfit() error {
	c, named := &p.clues, p.settings.Format
	wanted := "key"
	if key := p.choice(roleKey); key != nil {
		wanted = key.path
	}
	names := c.names()
	if c.headed && c.columns() == 0 { // one line with commas makes no table
		names = nil
	}
	hasFields := named == "json" && len(names) > 0 || named == "csv" && len(names)+c.columns() > 0
	switch {
	case c.advice != "" && c.reasons[NoKey] == 0:
		return errors.New(c.advice)
	case named == "nginx" && p.LogFormat != "":
		return errors.New("the lines do not match --log-format (access.log_format in the policy)")
	case c.haproxy && len(names) == 0:
		return errors.New("HAProxy's lines are not in its httplog layout, or are cut before their request: describe them with --log-format, " +
			`in nginx's variables, as in '$remote_addr:$port [$time] $server $status $bytes "$request"' (access.log_format in the policy)`)
	case named != "" && c.reasons[NoKey] == 0 && !hasFields:
		return fmt.Errorf("the lines are not in the format %s: leave out --format (access.format in the policy) to have it recognised", named)
	case slices.Contains(names, wanted) && c.reasons[NoKey] > 0:
		return fmt.Errorf("the field %q is empty, or is not text: name the key's with --field key=NAME (access.fields.key in the policy)", wanted)
	case c.likelyKey() == "NAME" && c.routeField() != "":
		return fmt.Errorf("no key in a field called %q; the fields seen are %s, of which %s is a route that many keys share: "+
			"log the request's own path, and name it with --field key=NAME (access.fields.key in the policy)", wanted, strings.Join(names, ", "), c.routeField())
	case len(names) > 0:
		return fmt.Errorf("no key in a field called %q; the fields seen are %s: name the key's with --field key=%s (access.fields.key in the policy)",
			wanted, strings.Join(names, ", "), c.likelyKey())
	case c.brokenJSON:
		return errors.New("it is not valid JSON: give one object a line, or whole documents with nothing around them")
	case c.reasons[NoKey] > 0 && p.choice(roleKey) != nil:
		return fmt.Errorf("no key in a field called %q: change --field key=%[1]s (access.fields.key in the policy)", wanted)
	case c.columns() > 0:
		return fmt.Errorf("the lines have %d columns, but no header with %q: give the key's column as in --field key=2, "+
			"or name them all with --columns (access.fields.key or access.columns in the policy)", c.columns(), wanted)
	case c.words > 0 && c.words == c.studied:
		return errors.New("no format fits: if each line is one key, pass --format keys (access.format in the policy)")
	}
	return fmt.Errorf("no format fits: name one with --format (%s), or give nginx's own with --log-format (access.format or access.log_format in the policy)",
		strings.Join(Formats(), ", "))
}

// ExplainTime says why records come without a time, and what would fix it.
func (p *Parser) ExplainTime() error {
	switch by := p.clues.unreadTime; {
	case by != nil:
		return fmt.Errorf("the field %q holds no time that has only one reading: give its layout as in --time-layout '02/01/2006 15:04:05', "+
			"or another field with --field ts=NAME (access.time_layout or access.fields.ts in the policy)", by.name)
	case p.Format() == "keys":
		return errors.New("a list of keys has no times: only top without --window, and watch, can read it")
	}
	seen := ""
	if len(p.clues.names()) > 0 {
		seen = "; the fields seen are " + strings.Join(p.clues.names(), ", ")
	}
	return fmt.Errorf("the records have no time%s: name its field or column with --field ts=NAME (access.fields.ts in the policy)", seen)
}

// Unmatched lists the entries of Config.Fields, as NAME=PATH, that no record has had.
func (p *Parser) Unmatched() (fields []string) {
	for _, c := range p.choices {
		if c.path != "" && !p.matched.has(c.role) {
			fields = append(fields, fieldNames()[c.role]+"="+c.path)
		}
	}
	return fields
}

// Ignored lists the fields, not mapped, in which some record had a number that could not be used.
func (p *Parser) Ignored() (fields []string) {
	for r, name := range fieldNames() {
		if p.ignored.has(role(r)) {
			fields = append(fields, name)
		}
	}
	return fields
}
