package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/jsontext"
)

// itemKey spells a DynamoDB item as the client library does: TABLE/VALUE, or TABLE/VALUE/VALUE.
// The log does not say which attribute is the partition key, so they go in the order of their names.
func (p *Parser) itemKey(item []byte) []byte {
	if item[0] == '{' {
		if item = p.attributeValues(item); len(item) == 0 {
			return nil
		}
	}
	if table := p.row.text(roleTable); table != nil {
		return p.join(table[bytes.LastIndexByte(table, '/')+1:], '/', item) // a table may be called by its ARN
	}
	return item
}

// attributeValues returns nil for an object that cannot be a key.
func (p *Parser) attributeValues(object []byte) []byte {
	var names, values [2][]byte
	n := 0
	end := jsontext.EachValue(object, 0, 0, func(name []byte, at int) int {
		end := jsontext.SkipValue(object, at, 0)
		if n == len(names) || end < 0 {
			return jsontext.Invalid
		}
		names[n], values[n] = name, p.attributeValue(object[at:end])
		n++
		return end
	})
	switch {
	case end < 0:
		return nil
	case n < len(names):
		return values[0]
	case bytes.Compare(names[0], names[1]) > 0:
		return p.join(values[1], '/', values[0])
	}
	return p.join(values[0], '/', values[1])
}

// attributeValue reads "a", 7, and either with its type, as in {"S":"a"}.
func (p *Parser) attributeValue(value []byte) []byte {
	for _, kind := range [...]string{"S", "N", "B"} {
		if value[0] != '{' {
			break
		}
		if typed := jsontext.Field(value, kind); typed != nil {
			value = typed
		}
	}
	if value[0] == '"' {
		return p.unescape(value[1 : len(value)-1])
	}
	return value
}
