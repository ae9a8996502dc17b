// Package ingest turns the bytes of access logs into records. It does no I/O and
// reads no clock.
package ingest

// Limits on one record. A line past any of them is rejected, and the rest of
// the input is unaffected.
const (
	MaxKeyBytes   = 16 << 10
	MaxLabelBytes = 1 << 10 // partition, tenant, client, version and caller
	MaxCount      = 1 << 32
	MaxBytes      = 1 << 48 // bytes times count
)

// Limits on the names that only describe a record. One that is longer is left out, and its record is kept.
const (
	MaxOpBytes    = 48
	MaxRouteBytes = 256
)

// A Record is one request, or Count like requests, to the watched store.
// Its byte slices point into the parsed line or into the parser's own buffer.
type Record struct {
	Key       []byte
	Partition []byte
	Tenant    []byte
	Client    []byte
	Version   []byte
	Caller    []byte // who asked: an address or a user agent
	Op        []byte // the operation's name as logged, without arguments; empty if it could be a stranger's text or a secret
	Route     []byte // the key's family, where the log knows it: /users/{id}
	Remedy    string // what absorbed some of the requests, if it is an action that clients apply

	UnixNano  int64   // meaningful when Has holds FieldTime
	Count     uint64  // at least 1, unless the line gave a total cost and no count
	Absorbed  uint64  // of Count, how many a client-side remedy answered
	Bytes     uint64  // of each request, or the sum when Count is 0
	LatencyMS float64 // meaningful when Has holds FieldLatency
	CostMS    float64 // the store's working time for each request, or the sum when Count is 0; when Has holds FieldCost
	SpanMS    float64 // the time over which it was summed, ending at UnixNano; 0 if not given
	Units     float64 // DynamoDB capacity units of each request, when Has holds FieldUnits

	HostID      uint32 // tells the sites of a log apart; 0 if it names none, or the key holds it
	Has         Field  // the optional fields that the line supplied
	Cache       Cache
	Write       bool
	Throttled   bool
	Failed      bool // for any reason but a throttle
	Abandoned   bool // it Failed only in that its client gave up waiting
	Bypassed    bool // the log says that it went past the cache to the origin
	Internal    bool // the store's own look-up for a write: a request, but neither a read nor a write
	Rest        bool // it has no key, and carries the traffic on the keys that its sender left out
	Consistent  bool // the log says that this read was strongly consistent
	Transaction bool // a DynamoDB Transact* call
}

// Texts lists the record's byte slices, for a caller that must copy them to keep it.
func (r *Record) Texts() [8]*[]byte {
	return [...]*[]byte{&r.Key, &r.Partition, &r.Tenant, &r.Client, &r.Version, &r.Caller, &r.Op, &r.Route}
}

// Cache is the outcome of a cache lookup.
type Cache uint8

// A request that bypassed the cache is neither a hit nor a miss.
const (
	CacheNone Cache = iota
	CacheHit
	CacheMiss
)

// Field is a set of a record's optional fields.
type Field uint16

// FieldThrottled is set whenever the line could have shown a throttle, by a
// flag, a status or an error name, whether or not it did. FieldFailed is likewise.
const (
	FieldTime Field = 1 << iota
	FieldOp
	FieldPartition
	FieldTenant
	FieldClient
	FieldVersion
	FieldBytes
	FieldLatency
	FieldThrottled
	FieldCache
	FieldUnits
	FieldCaller
	FieldFailed
	FieldCost
	FieldShape // the key is a statement without its values, and so stands for many keys
	FieldSite  // the tenant is the request's host
)

// A Reason says why a record was dropped. Its text is the reason label of
// keyheat_rejected_records_total.
type Reason string

// The reasons for which a line yields no record.
const (
	Malformed  Reason = "malformed"
	NoKey      Reason = "no_key"
	NotRequest Reason = "not_a_request"
	Oversized  Reason = "oversized"
	BadTime    Reason = "bad_time"
	BadValue   Reason = "bad_value"
	Binary     Reason = "binary"
)

func (r Reason) Error() string { return string(r) }
