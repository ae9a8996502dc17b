package testkit

import (
	"runtime"
	"strings"
	"testing"
)

// ExpectParts fails the test for each part that the text lacks. A part that begins with ! must be absent.
func ExpectParts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if words, absent := strings.CutPrefix(part, "!"); strings.Contains(text, words) == absent {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// LiveHeap returns the bytes that are still in use after a collection.
func LiveHeap() int {
	runtime.GC()
	runtime.GC() // which empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
