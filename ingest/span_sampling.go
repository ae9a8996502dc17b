package ingest

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// maxAdjustedCount bounds what one span can claim, since a trace's state may come from the caller.
const maxAdjustedCount = 1 << 14

// adjustedCount returns how many requests a span stands for, by the "ot" entry of its trace's state.
// A fraction is rounded up or down by a draw from the span's times, so that sums come out right.
func adjustedCount(traceState string, start, end uint64) uint64 {
	if traceState == "" {
		return 1
	}
	count := statedCount(traceState)
	if count > maxAdjustedCount {
		return 1
	}
	var times [16]byte
	binary.LittleEndian.PutUint64(times[:], start)
	binary.LittleEndian.PutUint64(times[8:], end)
	return uint64(count + float64(xxh3.Hash(times[:])>>32)/(1<<32))
}

// statedCount reads th, the share that was rejected as a fraction in hex, or else the older p, a power of two.
func statedCount(traceState string) float64 {
	const thresholdDigits = 14
	count := 1.0
	for entry := range strings.SplitSeq(traceState, ",") {
		members, ours := strings.CutPrefix(strings.TrimSpace(entry), "ot=")
		if !ours {
			continue
		}
		for member := range strings.SplitSeq(members, ";") {
			switch name, value, _ := strings.Cut(member, ":"); name {
			case "th":
				if rejected, err := strconv.ParseUint(value, 16, 64); err == nil && len(value) <= thresholdDigits {
					all := uint64(1) << (4 * len(value))
					return float64(all) / float64(all-rejected)
				}
			case "p":
				if power, err := strconv.ParseUint(value, 10, 6); err == nil {
					count = float64(uint64(1) << power)
				}
			}
		}
	}
	return count
}
