// Package batch is what travels from a collector or an HTTP post to summarize: records
// that the policy has already placed and redacted, metric samples, notes, and counts of what was dropped.
package batch

import (
	"errors"
	"math"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// ErrBusy refuses messages that come faster than they can be stored.
var ErrBusy = errors.New("records come faster than they can be stored")

// ErrTooLarge refuses records that outgrow a limit.
var ErrTooLarge = errors.New("the records are too large")

// MaxPostBytes limits the messages of one post.
const MaxPostBytes = 32 << 20

// Size returns the bytes of some messages.
func Size(messages [][]byte) (bytes int64) {
	for _, message := range messages {
		bytes += int64(len(message))
	}
	return bytes
}

// A message is a run of sections. A reader skips the tags that it does not know, and what follows the fields that it does.
var format = stored.Format{Name: "a batch of records", Letter: 'B', Version: 1}

const (
	recordTag = iota
	sampleTag
	rejectionTag
	noteTag
	formatTag
	// A reader that knows only sampleTag would take a running total for a gauge.
	seriesTag
)

// switchesOf lists a record's switches in the order of their stored bits.
// The nil one is reserved: earlier releases set it for an eventually consistent read.
func switchesOf(r *ingest.Record, p *place.Placement) [11]*bool {
	return [...]*bool{&r.Write, &r.Throttled, &r.Failed, &r.Bypassed, &r.Internal, &r.Rest, nil, &r.Consistent, &r.Transaction, &p.Apart, &r.Abandoned}
}

func namesOf(r *ingest.Record) [6]*[]byte {
	return [...]*[]byte{&r.Key, &r.Partition, &r.Tenant, &r.Client, &r.Version, &r.Caller}
}

func amountsOf(r *ingest.Record) [4]*float64 {
	return [...]*float64{&r.LatencyMS, &r.CostMS, &r.SpanMS, &r.Units}
}

func writeRecord(out *stored.Writer, r *ingest.Record, p *place.Placement) {
	for _, name := range namesOf(r) {
		out.Bytes(*name)
	}
	var switches uint64
	for bit, on := range switchesOf(r, p) {
		if on != nil && *on {
			switches |= 1 << bit
		}
	}
	out.Signed(r.UnixNano)
	out.Numbers(r.Count, r.Absorbed, r.Bytes, uint64(r.Has), uint64(r.Cache), switches, uint64(p.Rule), uint64(p.Slot))
	for _, amount := range amountsOf(r) {
		out.Amounts(storable(*amount))
	}
	if r.Absorbed > 0 {
		out.Text(r.Remedy)
	}
	if len(r.Op)+len(r.Route) > 0 {
		out.Bytes(r.Op)
		out.Bytes(r.Route)
	}
}

func readRecord(in *stored.Reader, r *ingest.Record, p *place.Placement) {
	for _, name := range namesOf(r) {
		*name = in.Bytes()
	}
	r.UnixNano = in.Signed()
	r.Count, r.Absorbed, r.Bytes = in.Number(), in.Number(), in.Number()
	r.Has, r.Cache = ingest.Field(in.Number()), ingest.Cache(in.Number())
	switches := in.Number()
	for bit, on := range switchesOf(r, p) {
		if on != nil {
			*on = switches&(1<<bit) != 0
		}
	}
	p.Rule, p.Slot = uint32(in.Number()), uint16(in.Below(place.MaxSlot+1))
	for _, amount := range amountsOf(r) {
		*amount = float64(in.Amount())
	}
	r.Remedy, r.Op, r.Route = "", nil, nil
	if r.Absorbed > 0 && !in.Done() {
		r.Remedy = action.Named(in.Bytes())
	}
	if !in.Done() {
		r.Op, r.Route = in.Bytes(), in.Bytes()
	}
}

func storable(amount float64) float32 {
	if amount > 0 {
		return float32(min(amount, math.MaxFloat32))
	}
	return 0
}

func writeSample(out *stored.Writer, s series.Sample) {
	out.Signed(s.UnixNano)
	out.Text(s.Partition)
	out.Numbers(uint64(s.Kind))
	out.Amounts(storable(s.Value))
}

func readSample(in *stored.Reader) (s series.Sample, known bool) {
	s.UnixNano, s.Partition = in.Signed(), in.Text()
	kind := in.Number()
	s.Kind, s.Value = series.Kind(kind), float64(in.Amount())
	return s, kind < uint64(series.NumKinds)
}
