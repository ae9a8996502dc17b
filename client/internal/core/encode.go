package core

import (
	"fmt"
	"strconv"
	"time"
)

// appendCommonFields starts a native record with what all those of a span share.
func appendCommonFields(b []byte, from, to time.Time, service, version string) []byte {
	b = append(b, `{"ts":"`...)
	b = to.UTC().AppendFormat(b, "2006-01-02T15:04:05.000Z")
	b = append(b, '"')
	b = appendCount(b, "span_ms", uint64(max(to.Sub(from).Milliseconds(), 1)))
	b = appendText(b, "client", service)
	return appendText(b, "version", version)
}

// appendFields ends the line that appendCommonFields began.
func (r *record) appendFields(b []byte) []byte {
	count := r.sums[requests]
	b = appendText(b, "key", r.key)
	b = appendFlag(b, "rest", r.key == "")
	b = appendText(b, "op", r.outcome.op())
	b = appendText(b, "op_name", r.op)
	b = appendCount(b, "count", count)
	b = appendText(b, "partition", r.partition)
	b = appendCount(b, "bytes", (r.sums[byteCount]+count/2)/count)
	b = appendMean(b, "latency_ms", float64(r.sums[nanos])/1e6, count)
	b = appendMean(b, "units", float64(r.sums[microUnits])/1e6, count)
	b = appendText(b, "cache", r.outcome.cacheStatus())
	b = appendFlag(b, "throttled", r.outcome.has(IsThrottled))
	b = appendFlag(b, "failed", r.outcome.has(IsFailed))
	if r.remedy != noAction {
		b = appendCount(b, "absorbed", count)
		b = appendText(b, "remedy", r.remedy.String())
	}
	return append(b, "}\n"...)
}

func (o Outcome) op() string {
	if o.has(IsWrite) {
		return "write"
	}
	return "read"
}

func (o Outcome) cacheStatus() string {
	switch {
	case o.has(IsHit):
		return "hit"
	case o.has(IsMiss):
		return "miss"
	}
	return ""
}

// Each function below leaves out a field whose value is zero.

func appendFlag(b []byte, name string, set bool) []byte {
	if !set {
		return b
	}
	return append(appendName(b, name), "true"...)
}

func appendCount(b []byte, name string, n uint64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendUint(appendName(b, name), n, 10)
}

func appendMean(b []byte, name string, sum float64, count uint64) []byte {
	if sum == 0 {
		return b
	}
	return strconv.AppendFloat(appendName(b, name), sum/float64(count), 'f', -1, 32)
}

// appendText keeps bytes that are not UTF-8, which encoding/json would replace.
func appendText(b []byte, name, text string) []byte {
	if text == "" {
		return b
	}
	b = append(appendName(b, name), '"')
	for _, char := range []byte(text) {
		switch {
		case char == '"', char == '\\':
			b = append(b, '\\', char)
		case char < ' ':
			b = fmt.Appendf(b, `\u%04x`, char)
		default:
			b = append(b, char)
		}
	}
	return append(b, '"')
}

func appendName(b []byte, name string) []byte {
	b = append(b, `,"`...)
	b = append(b, name...)
	return append(b, `":`...)
}
