// Package linesize says how long a line of a log may be.
package linesize

import "bytes"

// The limits, in bytes.
const (
	Max      = 1 << 20
	MaxBatch = 8 << 20 // a line that is a message of OTLP
)

// Limit returns the most bytes that a line with this start may have.
func Limit(start []byte) int {
	for _, name := range [...]string{`"resourceLogs"`, `"resourceSpans"`, `"resourceMetrics"`} {
		if bytes.Contains(start[:min(len(start), 32)], []byte(name)) {
			return MaxBatch
		}
	}
	return Max
}
