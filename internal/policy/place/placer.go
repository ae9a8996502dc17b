// Package place applies a source's policy to its records and changes.
package place

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/secrets"
)

// A placer applies the policy to a record: its partition, its weight, and what
// is special about its key.
type placer struct {
	source        *policy.Source
	redis, dynamo bool
	redactor      redactor
	anyApart      bool // some rule has a capacity

	partition, tenant, client, caller, key, route []byte
}

// NewPlacer returns what a source's folder does to each record before it is counted.
func NewPlacer(source *policy.Source, secret []byte) Placer {
	return &placer{
		source: source, redis: source.Store == policy.RedisCluster, dynamo: source.Store == policy.DynamoDB,
		redactor: newRedactor(source, secret),
		anyApart: slices.ContainsFunc(source.Keys, func(rule policy.Rule) bool { return rule.Capacity.Declared() }),
	}
}

func (p *placer) Change(change correlate.Change) (correlate.Change, bool) {
	if len(change.Sources) > 0 && !slices.Contains(change.Sources, p.source.Name) {
		return correlate.Change{}, false
	}
	if p.source.IgnoreQuery {
		change.Keys = slices.Clone(change.Keys) // other sources are given the same change
		for i, pattern := range change.Keys {
			change.Keys[i] = string(withoutQuery([]byte(pattern)))
		}
	}
	return p.redactor.change(change), true
}

func (p *placer) Place(r *Request, record *ingest.Record) {
	r.Take(record)
	r.Placement = Placement{}
	how := notHidden
	if !record.Rest {
		how = p.placeKey(r)
	}
	if how != notHidden || len(r.Route) > 0 {
		p.hideDescription(r, how)
	}
	if how == byRule || p.source.RedactTenants || p.source.RedactCallers {
		p.hideWhoCalled(r, how)
	}
}

func (p *placer) MarkRule(r *Request) {
	if rule, _ := p.source.RuleFor(asText(r.Record.Key), time.Unix(0, r.UnixNano)); rule != nil {
		r.Rule = rule.Mark()
	}
}

func (p *placer) Weigh(r *Request) {
	Weigh(&r.Load, r.Record)
	if p.dynamo {
		weighUnits(r)
	}
}

func (p *placer) placeKey(r *Request) hiding {
	if p.source.IgnoreQuery {
		r.Key = withoutQuery(r.Key)
	}
	if p.redis {
		p.placeInSlot(r)
	}
	if !p.mayHaveRule(asText(r.Key)) {
		return notHidden
	}
	return p.applyRules(r)
}

// mayHaveRule is a quick test, which most names fail.
func (p *placer) mayHaveRule(name string) bool {
	return p.anyApart || p.redactor.anyRedacts || secrets.MayHide(name) || strings.HasPrefix(name, libraryPrefix)
}

// hideWhoCalled hashes the tenant, the caller, and a client that is an address and so names a caller too.
func (p *placer) hideWhoCalled(r *Request, key hiding) {
	if len(r.Tenant) > 0 && p.redactor.hidesTenant(asText(r.Tenant)) {
		p.tenant = p.redactor.appendHash(p.tenant[:0], asText(r.Tenant))
		r.Tenant = p.tenant
	}
	if len(r.Caller) > 0 && p.hidesCaller(r.Record, r.Caller, key) {
		p.caller = p.redactor.appendHash(p.caller[:0], asText(r.Caller))
		r.Caller = p.caller
	}
	if len(r.Client) > 0 && p.hidesCaller(r.Record, r.Client, key) && secrets.HoldsAddress(asText(r.Client)) {
		p.client = p.redactor.appendHash(p.client[:0], asText(r.Client))
		r.Client = p.client
	}
}

// hidesCaller is also true of an address that the log gives again as a redacted tenant or in a redacted key.
func (p *placer) hidesCaller(record *ingest.Record, caller []byte, key hiding) bool {
	return p.source.RedactCallers ||
		(p.source.RedactTenants && bytes.Contains(record.Tenant, caller)) ||
		(key == byRule && bytes.Contains(record.Key, caller))
}

// withoutQuery never leaves a key empty.
func withoutQuery(key []byte) []byte {
	if i := bytes.IndexByte(key, '?'); i > 0 {
		return key[:i]
	}
	return key
}

func (p *placer) placeInSlot(r *Request) {
	slot := slots.Of(r.Key)
	r.Slot = uint16(slot + 1)
	if len(r.Partition) > 0 {
		return
	}
	if owners := p.source.SlotOwners; owners != nil && owners[slot] != "" {
		p.partition = append(p.partition[:0], owners[slot]...)
	} else {
		p.partition = strconv.AppendInt(append(p.partition[:0], "slot-"...), int64(slot), 10)
	}
	r.Partition = p.partition
}

// applyRules finds the real key's rule, and then hides what must not be shown of the key.
func (p *placer) applyRules(r *Request) hiding {
	key := asText(r.Key)
	shown, how := p.redactor.key(key, r.UnixNano)
	if how == notHidden && !p.anyApart {
		return notHidden
	}
	rule, _ := p.source.RuleFor(key, time.Unix(0, r.UnixNano))
	r.Apart = rule != nil && rule.Capacity.Declared()
	if how != notHidden {
		p.key = append(p.key[:0], shown...) // the redactor may yet be asked about the route
		r.Key = p.key
		if rule != nil {
			r.Rule = rule.Mark()
		}
	}
	return how
}
