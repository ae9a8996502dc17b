package ingest

import (
	"math"
	"slices"
	"strings"
	"time"
)

// A role is what a value of the log means to a record.
type role uint8

const (
	roleKey role = iota
	roleTime
	roleOp
	roleOpName
	rolePartition
	roleTenant
	roleClient
	roleVersion
	roleCaller
	roleRoute
	roleBytes
	roleLatency
	roleThrottled
	roleCache
	roleCount
	roleStatus
	roleError
	roleUnits
	roleConsistent
	roleTransactional
	roleFailed
	roleCost
	roleTotalCost
	roleSpan
	roleAbsorbed
	roleRemedy
	roleRest
	roleDate  // the day, where the time holds only the hour
	roleQuery // joined to a key that has none
	roleLine  // the line inside an envelope
	roleHost
	roleGRPCStatus
	roleAddress     // the caller, unless the line or the user names another
	roleMark        // a name by which a dialect is known
	roleFlags       // a proxy's account of a failure
	roleTermination // HAProxy's
	roleRetries     // how often the proxy went on to another server
	roleShipper     // a name that a shipper adds, along with its machine's as host
	roleTable       // that holds the item
	roleStream      // stdout or stderr
	roleContainer   // or whatever else tells an envelope's senders apart
	rolePieceTag    // CRI's P or F
	roleLookup      // a cache was asked, so no status means a miss
	numRoles
)

// fieldNames are the names in Config.Fields, in the order of the roles.
func fieldNames() []string {
	return []string{
		"key", "ts", "op", "op_name", "partition", "tenant", "client", "version", "caller", "route", "bytes", "latency_ms", "throttled",
		"cache", "count", "status", "error", "units", "consistent", "transactional",
		"failed", "cost_ms", "total_cost_ms", "span_ms", "absorbed", "remedy", "rest", "date", "query", "line", "host", "grpc_status",
	}
}

type roles uint64

func (r role) bit() roles       { return 1 << (r & 63) }
func (s roles) has(r role) bool { return s&r.bit() != 0 }
func (r role) isLabel() bool {
	return (rolePartition <= r && r <= roleRoute) || r == roleAddress || r == roleHost
}

// field returns the role by which the user maps r.
func (r role) field() role {
	if r == roleAddress {
		return roleCaller
	}
	return r
}

// A unit says how a value is written, where its role leaves that open.
type unit uint8

const (
	plain unit = iota
	seconds
	millis
	micros
	nanos
	spelt // a duration that must carry its unit, as 12ms does
	kibibytes
	asURI       // a URL or path, kept without scheme and host
	asRequest   // "GET /path HTTP/1.1"
	asAddress   // an address or a list of them, perhaps with a port
	asSocket    // an address that always has a port, even after IPv6 with no brackets
	asItem      // a DynamoDB key, as an object of its attributes
	asMethod    // an operation whose first word is its verb, as in GetObject
	asLastTried // the server that answered, which is not the first if the request was retried
	asAttempts  // retries, and the first try too
)

// length returns that of a unit of time, and 0 for plain.
func (u unit) length() time.Duration {
	return [...]time.Duration{seconds: time.Second, millis: time.Millisecond, micros: time.Microsecond, nanos: time.Nanosecond}[u]
}

func unitsOf(r role) map[string]unit {
	switch r {
	case roleTime, roleLatency, roleCost, roleTotalCost, roleSpan:
		return map[string]unit{"s": seconds, "ms": millis, "us": micros, "µs": micros, "ns": nanos}
	case roleBytes:
		return map[string]unit{"kib": kibibytes}
	case roleCaller:
		return map[string]unit{"address": asAddress}
	case roleKey:
		return map[string]unit{"uri": asURI, "path": asURI, "request": asRequest}
	default:
		return nil
	}
}

// A choice is one entry of Config.Fields.
type choice struct {
	role      role
	path      string
	unit      unit
	dropQuery bool
	withHost  bool
	constant  []byte
}

func parseChoice(name, where string) (choice, error) {
	i := slices.Index(fieldNames(), name)
	if i < 0 {
		return choice{}, configError("fields."+name, "unknown field %q: use %s", name, strings.Join(fieldNames(), ", "))
	}
	withHost := false
	if role(i) == roleKey {
		where, withHost = strings.CutPrefix(where, "host+")
	}
	path := strings.NewReplacer("[].", ".*.", "[*].", ".*.").Replace(where)
	c := choice{role: role(i), withHost: withHost, path: strings.TrimPrefix(strings.TrimLeft(path, "$"), ".")}
	if constant, ok := strings.CutPrefix(where, "="); ok {
		c.path, c.constant = "", []byte(constant)
	}
	if colon := strings.LastIndexByte(c.path, ':'); colon > 0 {
		suffix := strings.ToLower(c.path[colon+1:])
		if u, ok := unitsOf(c.role)[suffix]; ok {
			c.path, c.unit, c.dropQuery = c.path[:colon], u, suffix == "path"
		}
	}
	switch {
	case c.role == roleKey && c.path == "":
		return c, configError("fields.key", "name the field or column that holds the key")
	case c.path == "0":
		return c, configError("fields."+name, "columns are numbered from 1")
	}
	return c, nil
}

// A source is an entry in a format's table: the names, best first and apart by
// spaces, under which the format keeps a role.
type source struct {
	role  role
	names string
	unit  unit
	guess bool // the name may mean something else, so a value that makes no sense is ignored
	// ifMapped names are read only where the user maps them, whatever a later entry for the role says.
	ifMapped bool
}

// lastServers is the entry for the names under which a format keeps only the last server that it tried.
func lastServers(names string) source {
	return source{role: rolePartition, names: names, unit: asLastTried, ifMapped: true}
}

// lastRank is that of a value which any other replaces.
const lastRank = math.MaxInt

// A binding sends the value under one name to a role.
type binding struct {
	name      string
	role      role
	unit      unit
	rank      int // of two values for one role, the lower rank wins
	guess     bool
	dropQuery bool
	next      *binding // another role of the same name
}

// chosen reports that the user has mapped the name, or given a constant.
func (b *binding) chosen() bool { return b.rank == 0 }

// A mapping holds the bindings of each name.
type mapping map[string]*binding

// newMapping joins a format's table with the user's choices, which replace the
// table's sources for their roles.
func newMapping(table []source, s *settings) mapping {
	m := mapping{}
	// In an HTTP log, "path" stands for the usual key without its query.
	key := s.choice(roleKey)
	pathOnly := key != nil && key.path == "path" &&
		slices.ContainsFunc(table, func(src source) bool { return src.role == roleKey && src.unit != plain })
	rank, barred := 0, map[source]bool{}
	for _, src := range table {
		usualKey := pathOnly && src.role == roleKey
		if s.choice(src.role.field()) != nil && !usualKey {
			continue
		}
		if src.role == roleQuery && key != nil || src.role == roleDate && s.choice(roleTime) != nil && s.choice(roleTime).path != "time" {
			continue
		}
		for name := range strings.FieldsSeq(src.names) {
			if src.role == roleRoute && name == s.keyPath() { // a key is not its own family
				continue
			}
			if one := (source{role: src.role, names: name}); src.ifMapped || barred[one] {
				barred[one] = true
				continue
			}
			rank++
			m.add(binding{name: name, role: src.role, unit: src.unit, rank: rank, guess: src.guess, dropQuery: usualKey})
		}
	}
	for _, c := range s.choices {
		if c.path == "" || c.role == roleKey && pathOnly {
			continue
		}
		b := binding{name: c.path, role: c.role, unit: c.unit, dropQuery: c.dropQuery}
		if b.unit == plain {
			b.unit = knownUnit(table, c)
		}
		if b.unit == plain && c.withHost {
			b.unit = asURI
		}
		m.add(b)
		if c.role.isLabel() { // headers are often logged as arrays of one
			b.name += ".0"
			m.add(b)
		}
	}
	return m
}

func knownUnit(table []source, c choice) unit {
	for _, src := range table {
		if src.role.field() == c.role && slices.Contains(strings.Fields(src.names), c.path) {
			if src.unit == spelt {
				break
			}
			return src.unit
		}
	}
	return plain
}

func (m mapping) add(b binding) {
	b.next = m[b.name]
	m[b.name] = &b
}

// columns returns the bindings of each name, whatever its case.
func (m mapping) columns(names []string) []*binding {
	folded := mapping{}
	for name, b := range m {
		for ; b != nil; b = b.next {
			same := *b
			same.name = foldName(name)
			folded.add(same)
		}
	}
	bindings := make([]*binding, len(names))
	for i, name := range names {
		bindings[i] = folded[foldName(name)]
	}
	return bindings
}

func foldName(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_"), "-", "_")
}

// supplies reports whether b or a binding chained to it has the role.
func (b *binding) supplies(r role) bool {
	return b != nil && (b.role == r || b.next.supplies(r))
}
