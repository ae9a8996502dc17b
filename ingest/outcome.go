package ingest

import (
	"bytes"
	"math/bits"
)

const (
	flagRoles roles = 1<<roleThrottled | 1<<roleConsistent | 1<<roleTransactional | 1<<roleFailed | 1<<roleRest
	// throttleRoles could show a throttle, and so also show that there was none.
	throttleRoles roles = 1<<roleThrottled | 1<<roleStatus | 1<<roleError
	statusRoles         = throttleRoles | endingRoles
)

func (p *Parser) readOutcome(record *Record) error {
	r := &p.row
	if r.named&statusRoles != 0 {
		p.readStatus(record)
	}
	p.readCache(record)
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
	if record.Throttled {
		record.Failed, record.Abandoned = false, false
	}
	return nil
}

func (p *Parser) readStatus(record *Record) {
	r := &p.row
	status := r.text(roleStatus)
	if r.filled&(endingRoles|roleError.bit()) == 0 && string(status) == "200" { // the usual case
		record.Has |= FieldThrottled | FieldFailed
		record.Throttled = p.isThrottle(status)
		return
	}
	if status = lastTry(status); r.named&throttleRoles != 0 {
		record.Has |= FieldThrottled
		record.Throttled = p.isThrottle(status) || p.isThrottle(r.text(roleError))
	}
	r.readEnding(record, status)
}

// readEnding takes the worst that the status and the line's other accounts tell of.
func (r *row) readEnding(record *Record, statusText []byte) {
	status, end, known := statusEnding(statusText)
	if status == switchingProtocols { // what is logged is the life of a WebSocket, for which nobody waited
		record.LatencyMS = 0
		record.Has &^= FieldLatency
	}
	if r.filled&endingRoles != 0 {
		end = max(terminationEnding(r.text(roleTermination), end), flagsEnding(r.text(roleFlags), status))
		if byGRPC, isStatus := grpcEnding(r.text(roleGRPCStatus)); isStatus {
			end, known = max(end, byGRPC), true
			record.Has |= FieldThrottled
		}
	}
	if known || end != answered {
		record.Has |= FieldFailed
	}
	if record.Failed, record.Abandoned = end != answered, end == abandoned; end == shed {
		record.Throttled = true
		record.Has |= FieldThrottled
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
