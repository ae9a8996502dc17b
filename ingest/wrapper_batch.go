package ingest

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
)

// A batch's array is looked for inside this many objects.
const maxBatchDepth = 4

// A batchReader reads many records from one line: objects that are run together, an array,
// or an object with arrays of them. The object supplies what its records lack, as an envelope does.
type batchReader struct {
	contents
	json *jsonReader
	// For fields that are mapped by way of an array, as in records.*.uri.
	relative     contents
	relativePath string
}

func newBatchReader(s *settings) reader {
	table := slices.Concat([]source{{role: roleKey, names: "key"}, {role: roleMark, names: "resourceLogs resourceSpans resourceMetrics"}, {role: roleTime, names: "ts", guess: true}}, timeGuesses())
	return &batchReader{json: newJSONReader(table, s)}
}

func (r *batchReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	if line[0] == '[' {
		parts, ok := partsOf(line)
		if !ok {
			return records, Malformed
		}
		return r.readParts(p, r.parser(p), parts, records)
	}
	err := r.json.scan(p, line)
	switch {
	case errors.Is(err, Malformed) && line[0] == '{':
		return r.readJoined(p, line, records)
	case err != nil:
		return records, err
	case p.row.filled.has(roleMark): // to which a shipper has added members
		return r.parser(p).parseOTLP(line, records)
	case p.row.filled.has(roleKey) && !strings.Contains(p.keyPath(), ".0."):
		return records, NoKey
	}
	return r.readArrays(p, line, records)
}

func (r *batchReader) readJoined(p *Parser, line []byte, records []Record) ([]Record, error) {
	var parts [][]byte
	var broken []Reason
	for doc := range jsontext.Split(line, linesize.Limit).All {
		if doc.Err == nil {
			parts = append(parts, doc.Text)
		} else {
			broken = append(broken, Malformed)
		}
	}
	lone := len(parts) == 1 && (len(parts[0]) == len(line) || len(broken) > 0 && !bytes.Contains(line, []byte("}{")))
	if len(parts) == 0 || lone {
		return records, Malformed
	}
	found, err := r.readParts(p, r.parser(p), parts, records)
	if err == nil {
		p.skipped = append(p.skipped, broken...)
	}
	return found, err
}

// readArrays takes the records of each array in the object that has any.
func (r *batchReader) readArrays(p *Parser, object []byte, records []Record) ([]Record, error) {
	before, skipped, empty := len(records), len(p.skipped), false
	var refusal error = NoKey
	var refused []Reason
	eachArray(object, "", 0, func(path string, array []byte) {
		parts, _ := partsOf(array)
		empty = empty || jsontext.SkipSpace(array, 1) == len(array)-1
		if len(parts) == 0 || (p.choice(roleKey) == nil && isTag(parts[0])) {
			return
		}
		from := len(p.skipped)
		found, err := r.readArray(p, path, parts, records)
		if err == nil {
			records = found
			return
		}
		if len(p.skipped[from:]) >= len(refused) {
			refusal, refused = err, slices.Clone(p.skipped[from:])
		}
		p.skipped = p.skipped[:from]
	})
	if len(records) > before || (empty && len(refused) == 0 && p.current.reader == r) {
		return records, nil
	}
	if p.skipped = p.skipped[:skipped]; !mayBeAnother(refusal) || p.current.reader == r {
		p.skipped = append(p.skipped, refused...)
		return records, refusal
	}
	return records, NoKey
}

func (r *batchReader) readArray(p *Parser, path string, parts [][]byte, records []Record) ([]Record, error) {
	indexed := strings.HasPrefix(p.keyPath(), path+".0.")
	if p.row.filled.has(roleKey) && !indexed {
		return records, NoKey
	}
	inner := r.parserFor(p, path)
	outer := p.row
	outer.filled &^= roleKey.bit() | roleLine.bit()
	if indexed { // the rest of the row may be of the first element
		outer.reset()
	}
	outer.fillFrom(&p.defaults)
	inner.defaults = outer
	skipped := len(p.skipped)
	found, err := r.readParts(p, inner, parts, records)
	// Elements with no time of their own are parts of one request, and only the first is wanted.
	if indexed && (len(found) == len(records) || found[len(records)].Has&FieldTime == 0) {
		p.skipped = p.skipped[:skipped]
		return records, NoKey
	}
	return found, err
}

// parserFor returns the parser of an array's elements.
func (r *batchReader) parserFor(p *Parser, path string) *Parser {
	if !strings.HasPrefix(p.keyPath(), path+".") {
		return r.parser(p)
	}
	if r.relativePath != path {
		r.relative.inner, r.relativePath = newParser(p.within(path), p.workspace, p.depth+1), path
	}
	return r.relative.parser(p)
}

func (r *batchReader) format() string {
	if r.relative.inner != nil && r.relative.format() != "" {
		return r.relative.format()
	}
	return r.contents.format()
}

func (r *batchReader) readParts(p, inner *Parser, parts [][]byte, records []Record) ([]Record, error) {
	before, skipped := len(records), len(p.skipped)
	for _, part := range parts {
		if part[0] == '"' {
			part = p.unescape(part[1 : len(part)-1])
		}
		var err error
		if records, err = inner.parse(part, records); err != nil {
			why, _ := errors.AsType[Reason](err)
			p.skipped = append(p.skipped, why)
		}
	}
	if len(records) > before || len(p.skipped) == skipped {
		return records, nil
	}
	last := p.skipped[len(p.skipped)-1]
	if p.skipped = p.skipped[:len(p.skipped)-1]; mayBeAnother(last) && p.current.reader != r {
		p.skipped = p.skipped[:skipped] // it may be no batch at all
	}
	return records, last
}

// partsOf returns the elements of an array of objects, or of whole lines as strings.
func partsOf(array []byte) (parts [][]byte, ok bool) {
	end := jsontext.EachValue(array, 0, 0, func(_ []byte, at int) int {
		end := jsontext.SkipValue(array, at, 1)
		if end < 0 {
			return end
		}
		part := array[at:end]
		isLine := part[0] == '"' && bytes.Contains(part, []byte(`\"`))
		if part[0] != '{' && !isLine {
			return jsontext.Invalid
		}
		parts = append(parts, part)
		return end
	})
	if end != len(array) {
		return nil, false
	}
	return parts, true
}

// isTag reports an element such as {"key":"env","value":"prod"}, whose key is a label's name.
func isTag(part []byte) bool {
	return jsontext.Field(part, "value") != nil && jsontext.Field(part, "ts") == nil && jsontext.Field(part, "op") == nil
}

// eachArray visits the arrays that lie in an object, and in no other array.
func eachArray(object []byte, prefix string, depth int, visit func(path string, array []byte)) {
	jsontext.EachValue(object, 0, 0, func(name []byte, at int) int {
		end := jsontext.SkipValue(object, at, 0)
		switch {
		case object[at] == '[':
			visit(prefix+string(name), object[at:end])
		case object[at] == '{' && depth+1 < maxBatchDepth:
			eachArray(object[at:end], prefix+string(name)+".", depth+1, visit)
		}
		return end
	})
}
