package ingest

import (
	"bytes"
	"math/bits"

	"github.com/keyheat/keyheat/internal/base/digits"
)

const (
	flagRoles roles = 1<<roleThrottled | 1<<roleConsistent | 1<<roleTransactional | 1<<roleFailed | 1<<roleRest

	leastFailingStatus = 500
	switchingProtocols = 101
)

func (p *Parser) readOutcome(record *Record) error {
	r := &p.row
	if r.named&(roleThrottled.bit()|roleStatus.bit()|roleError.bit()) != 0 {
		record.Has |= FieldThrottled
		record.Throttled = r.filled.has(roleStatus) && p.isThrottle(r.cells[roleStatus].text) ||
			r.filled.has(roleError) && p.isThrottle(r.cells[roleError].text)
	}
	if r.filled.has(roleFlags) && shedsLoad(r.cells[roleFlags].text) {
		record.Throttled = true
		record.Has |= FieldThrottled
	}
	p.readCache(record)
	if r.filled.has(roleStatus) {
		record.readStatus(r.cells[roleStatus].text)
	}
	for flags := r.filled & flagRoles; flags != 0; flags &= flags - 1 {
		flag := role(bits.TrailingZeros64(uint64(flags)))
		yes, ok := parseFlag(r.cells[flag].text)
		switch {
		case !ok:
			if err := p.refuse(flag, BadValue); err != nil {
				return err
			}
		case flag == roleThrottled:
			record.Throttled = record.Throttled || yes
		case flag == roleConsistent:
			record.Consistent = yes
		case flag == roleFailed:
			record.Failed = record.Failed || yes
			record.Has |= FieldFailed
		case flag == roleTransactional:
			record.Transaction = record.Transaction || yes
		}
	}
	record.Failed = record.Failed && !record.Throttled
	return nil
}

// readStatus takes "503", "503.0" and "503 Service Unavailable" for failures. A word cannot show one.
func (record *Record) readStatus(text []byte) {
	if len(text) == 3 && text[0]-'2' < 3 && digits.Is(text[1]) && digits.Is(text[2]) { // the usual case
		record.Has |= FieldFailed
		return
	}
	status, n := digits.Leading(text)
	if n > 0 && (n == len(text) || text[n] == ' ' || text[n] == '.') {
		record.Failed = status >= leastFailingStatus
		record.Has |= FieldFailed
		if status == switchingProtocols { // what is logged is the life of a WebSocket, for which nobody waited
			record.LatencyMS = 0
			record.Has &^= FieldLatency
		}
	}
}

// isThrottle reports whether a status or an error's name means throttled. A
// name may come with a namespace before it and a message after.
func (p *Parser) isThrottle(text []byte) bool {
	for _, status := range p.ThrottleStatuses {
		// "429 Too Many Requests" and 429.0 are 429 too.
		if n := len(status); 0 < n && n <= len(text) && text[0] == status[0] && string(text[:n]) == status &&
			(n == len(text) || text[n] == ' ' || text[n] == '.') {
			return true
		}
	}
	if len(text) < len("SlowDown") {
		return false
	}
	for _, name := range [...]string{
		"ProvisionedThroughputExceeded", "ThrottlingException", "ThrottlingError", "RequestLimitExceeded", "SlowDown",
	} {
		if bytes.Contains(text, []byte(name)) {
			return true
		}
	}
	return bytes.EqualFold(text, []byte("throttled"))
}
