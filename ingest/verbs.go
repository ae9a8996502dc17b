package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/digits"
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/base/rediscmd"
)

// maxOpDigits allows for a version, as in ListObjectsV2, and not for an id.
const maxOpDigits = 2

// setVerb records a known operation's name, and whether it reads or writes. One
// that is unknown counts as a read, without FieldOp.
func (r *Record) setVerb(text []byte) (known bool) {
	switch string(text) {
	case "read", "GET":
		r.Op = text
		r.Has |= FieldOp
		return true
	case "write":
		r.Op, r.Write = text, true
		r.Has |= FieldOp
		return true
	}
	var w word
	name := bytes.TrimSpace(text)
	verb := w.lower(name)
	if command := rediscmd.Lookup(verb); command.Known() {
		r.Op, r.Write = name, command.Writes()
		r.Has |= FieldOp
		return true
	}
	// DynamoDB_20120810.GetItem, dynamodb:GetItem, get_item and "SELECT 1" name their verb too.
	name, _, _ = bytes.Cut(name, []byte(" "))
	if bytes.HasPrefix(verb, []byte("dynamodb")) {
		name = name[bytes.LastIndexAny(name, ".:")+1:]
		verb = w.lower(name)
	}
	if len(name) > len(verb) {
		return false
	}
	verb = withoutSeparators(verb[:len(name)])
	write, known := classifyVerb(verb)
	if known {
		r.Op, r.Write = name, write
		r.Has |= FieldOp
		r.Transaction = bytes.HasPrefix(verb, []byte("transact")) || string(verb) == "executetransaction"
	}
	return known
}

// withoutSeparators drops the _ and - of a name, in place.
func withoutSeparators(name []byte) []byte {
	n := 0
	for _, c := range name {
		if c != '_' && c != '-' {
			name[n] = c
			n++
		}
	}
	return name[:n]
}

// setMethod records an API's method, such as CreateOrder, which reads or writes as its first word does.
func (r *Record) setMethod(method []byte) {
	r.Op = unknownVerb(method)
	method = bytes.TrimPrefix(method, []byte("Batch"))
	n := min(len(method), 1)
	for n < len(method) && method[n]-'a' < 26 {
		n++
	}
	var w word
	verb := w.lower(method[:n])
	write, known := classifyVerb(verb)
	switch string(verb) {
	case "set", "save", "store", "append", "modify", "mutate", "increment", "commit", "cancel", "publish", "send", "submit", "place", "upload", "copy",
		"checkout", "pay", "charge", "refund", "reserve", "register":
		write, known = true, true
	case "describe", "fetch", "count", "check", "watch", "download":
		known = true
	case "report": // HTTP's REPORT reads, but a method of that name may not
		known = false
	}
	if r.Write, r.Has = write, r.Has&^FieldOp; known {
		r.Has |= FieldOp
	}
}

// IsKnownOp reports whether a record's Op is a verb of HTTP or of a store, and so says nothing private.
func IsKnownOp(name []byte) bool { return new(Record).setVerb(name) }

// opNameIn returns an operation's name where the log says apart whether it writes, or nil.
func opNameIn(text []byte) []byte {
	var scratch Record
	if scratch.setVerb(text) {
		return scratch.Op
	}
	return unknownVerb(text)
}

// unknownVerb returns text if it reads as a name that a programmer gave, such as createOrder
// or REST.GET.OBJECT. It returns nil for what could be a key, an id, a token or a sentence.
func unknownVerb(text []byte) []byte {
	if len(text) > MaxOpBytes {
		return nil
	}
	digitCount := 0
	for i, c := range text {
		switch {
		case c|0x20-'a' < 26:
		case i > 0 && digits.Is(c):
			digitCount++
		case i == 0 || c != '_' && c != '-' && c != '.':
			return nil
		}
	}
	if digitCount > maxOpDigits || family.HasGeneratedPart(text) {
		return nil
	}
	return text
}

// classifyVerb knows the verbs that are not Redis commands.
func classifyVerb(verb []byte) (write, known bool) {
	switch string(verb) {
	case "read", "r", "get", "head", "options", "trace", "propfind", "report", "search", // HTTP
		"gets", "gat", "gats", "mg", "me", "getlease", // memcached
		"select", "show", "find", "lookup", "list", // SQL and its kin
		"getitem", "batchgetitem", "query", "scan", "transactgetitems", "transactget",
		"evalro", "evalsharo", "fcallro":
		return false, true
	case "write", "w", "post", "put", "patch", "delete", "purge", "ban", "mkcol", "proppatch", "lock", "unlock", // HTTP
		"add", "replace", "prepend", "cas", "ms", "md", "ma", "setlease", // memcached
		"insert", "update", "upsert", "merge", "truncate", "create", "remove", // SQL and its kin
		"putitem", "updateitem", "deleteitem", "batchwriteitem", "transactwriteitems", "transactwrite", "executetransaction",
		"eval", "evalsha", "fcall":
		return true, true
	}
	return false, false
}
