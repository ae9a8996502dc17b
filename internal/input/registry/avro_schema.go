package registry

import (
	"fmt"
	"strings"

	"github.com/twmb/avro"

	"github.com/keyheat/keyheat/internal/base/jsontext"
)

// A kind is how an Avro type is read.
type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInteger
	kindFloat
	kindDouble
	kindBytes // and string
	kindFixed
	kindEnum
	kindUnion
	kindRecord
	kindArray
	kindMap
)

var kinds = map[string]kind{
	"null": kindNull, "boolean": kindBoolean, "int": kindInteger, "long": kindInteger, "float": kindFloat, "double": kindDouble,
	"bytes": kindBytes, "string": kindBytes, "fixed": kindFixed, "enum": kindEnum, "union": kindUnion,
	"record": kindRecord, "error": kindRecord, "array": kindArray, "map": kindMap,
}

// A node is an Avro type with its references resolved, so it may contain itself.
type node struct {
	kind     kind
	logical  string
	size     int      // of a fixed
	scale    int      // of a decimal
	names    [][]byte // of a record's fields or an enum's symbols, as JSON
	children []*node  // a record's fields, a union's branches, or the one type in an array or a map
}

// namedTypes are by their full names.
type namedTypes map[string]*node

// compile returns the type of the last text, which may refer to those before it.
func compile(texts []string) (root *node, err error) {
	var cache avro.SchemaCache
	named := namedTypes{}
	for _, text := range texts {
		// A registry may hold names, such as a column's, that the specification forbids.
		parsed, err := cache.Parse(text, avro.WithLaxNames(nil))
		if err != nil {
			return nil, err
		}
		root, err = named.compile(parsed.Root(), "")
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (named namedTypes) compile(from *avro.SchemaNode, namespace string) (*node, error) {
	k, isDefinition := kinds[from.Type]
	if !isDefinition {
		return named.resolve(from.Type, namespace)
	}
	n := &node{kind: k, size: from.Size, scale: from.Scale}
	if from.OkLogicalType() {
		n.logical = from.LogicalType
	}
	if k == kindRecord || k == kindEnum || k == kindFixed {
		name := fullName(from.Name, from.Namespace)
		named[name] = n
		namespace = name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
	names, children := partsOf(from, k)
	for _, name := range names {
		n.names = append(n.names, jsontext.AppendQuoted(nil, name))
	}
	for _, child := range children {
		compiled, err := named.compile(child, namespace)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, compiled)
	}
	return n, nil
}

func partsOf(from *avro.SchemaNode, k kind) (names []string, children []*avro.SchemaNode) {
	switch k {
	case kindEnum:
		names = from.Symbols
	case kindArray:
		children = append(children, from.Items)
	case kindMap:
		children = append(children, from.Values)
	case kindUnion:
		for i := range from.Branches {
			children = append(children, &from.Branches[i])
		}
	case kindRecord:
		for i := range from.Fields {
			names = append(names, from.Fields[i].Name)
			children = append(children, &from.Fields[i].Type)
		}
	}
	return names, children
}

func (named namedTypes) resolve(name, namespace string) (*node, error) {
	for _, candidate := range []string{fullName(name, namespace), name} {
		if found := named[candidate]; found != nil {
			return found, nil
		}
	}
	return nil, fmt.Errorf("the type %.100q is not defined", name)
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}
