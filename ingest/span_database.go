package ingest

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/rediscmd"
	"github.com/keyheat/keyheat/internal/base/sqlshape"
)

const (
	maxStatementBytes = 16 << 10 // the rest is not looked at
	maxKnownShapes    = 512
	maxRedisWords     = 64 // among which the first key is looked for
)

var (
	systemNames    = []string{"db.system.name", "db.system"}
	statementNames = []string{"db.query.text", "db.statement"}

	// Node's instrumentations end a command this way, and the others put a ? for each argument.
	argumentsLeftOut = regexp.MustCompile(`\[\d+ other arguments?\]$`)
)

func databaseSpanTable() []source {
	return []source{
		{role: roleKey, names: "statement"},
		{role: roleOp, names: "command"},
		{role: rolePartition, names: "node"},
	}
}

// A statement is all that is kept of a database span's: it has no value.
type statement struct {
	key, command string
	isShape      bool // the key stands for every statement like this one
}

// A statementReader remembers the shapes of SQL, which take far longer to work out than all else in a span.
type statementReader struct{ shapes map[xxh3.Uint128]string }

func (r *spanReader) readDatabase(p *Parser, records []Record) ([]Record, error) {
	text := func(names ...string) string { return r.find(names...).GetStringValue() }
	query := text(statementNames...)
	s := r.database.read(strings.ToLower(text(systemNames...)), query[:min(len(query), maxStatementBytes)])
	operation, _, _ := strings.Cut(text("db.operation.name", "db.operation", "rpc.method"), " ")
	s.command = cmp.Or(s.command, string(opNameIn([]byte(operation))))
	if s.key == "" {
		table := p.textOf(r.find("db.collection.name", "db.sql.table", "db.mongodb.collection", "db.cassandra.table", "aws.dynamodb.table_names", "db.stored_procedure.name"))
		s.key, s.isShape = strings.TrimSpace(s.command+" "+string(table)), true
	}
	r.setText(p, "command", s.command)
	r.fillNode(p)
	chosen := p.row.filled.has(roleKey)
	// A span's name may be its statement too.
	for _, name := range [...]string{"statement", "name", "db.query.text", "db.statement", ownPrefix + "db.query.text", ownPrefix + "db.statement"} {
		r.setText(p, name, s.key)
	}
	found, err := p.build(records)
	if err == nil && s.isShape && !chosen {
		found[len(records)].Has |= FieldShape
	}
	return found, err
}

func (r *spanReader) fillNode(p *Parser) {
	for _, names := range [...][2]string{
		{"server.address", "server.port"}, {"net.peer.name", "net.peer.port"}, {"network.peer.address", "network.peer.port"},
		{"net.sock.peer.addr", "net.sock.peer.port"}, {"net.peer.ip", "net.peer.port"},
	} {
		node := p.textOf(r.find(names[0]))
		if len(node) == 0 {
			continue
		}
		if port := p.textOf(r.find(names[1])); len(port) > 0 {
			node = p.join(node, ':', port)
		}
		p.row.set(r.derived["node"], node)
		return
	}
}

// read returns no key for a language whose values cannot be told from its names.
func (r *statementReader) read(system, query string) statement {
	if system == "redis" || system == "valkey" {
		return readRedisCommand(query)
	}
	id := xxh3.HashString128Seed(query, xxh3.HashString(system))
	shape, known := r.shapes[id]
	if !known {
		if r.shapes == nil || len(r.shapes) >= maxKnownShapes {
			r.shapes = map[xxh3.Uint128]string{}
		}
		shape = sqlshape.OfSystem(system, query).String()
		r.shapes[id] = shape
	}
	verb, _, _ := strings.Cut(shape, " ")
	return statement{key: shape, command: strings.ToUpper(string(opNameIn([]byte(verb)))), isShape: true}
}

// readRedisCommand takes only the first key of the first command. Arguments are not quoted, so a later one could be part of a value.
func readRedisCommand(query string) statement {
	line, _, _ := strings.Cut(strings.TrimSpace(query), "\n")
	shown := line
	if strings.HasSuffix(line, "]") {
		shown = argumentsLeftOut.ReplaceAllString(line, "?")
	}
	words := bytes.SplitN([]byte(shown), []byte(" "), maxRedisWords+1)
	name, arguments := opNameIn(words[0]), words[1:min(len(words), maxRedisWords)]
	s := statement{command: strings.ToUpper(string(name))}
	if len(name) == 0 || len(arguments) == 0 {
		return s
	}
	var w word
	command := rediscmd.LookupWithScripts(w.lower(name))
	if slices.Contains([]string{"EVAL", "EVAL_RO"}, s.command) { // its script has spaces
		command = rediscmd.Command{}
	}
	if keys, _ := command.Keys(arguments); len(keys) > 0 && len(keys[0]) > 0 && string(keys[0]) != "?" {
		s.key = string(keys[0])
	} else {
		s.key, s.isShape = s.command+" ?", true
	}
	return s
}
