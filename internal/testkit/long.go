package testkit

import (
	"os"
	"runtime/debug"
	"slices"
	"testing"
)

// Long reports that KEYHEAT_LONG_TESTS=1 asks for the long form of each sweep: more seeds,
// cases or time. Call it from a test, since go test's cache does not see what is read earlier.
func Long() bool { return os.Getenv("KEYHEAT_LONG_TESTS") == "1" }

// ShortOrLong picks a size for the form that is asked for.
func ShortOrLong[T any](short, long T) T {
	if Long() {
		return long
	}
	return short
}

// SkipUnlessLong leaves a test that waits for long to the long form.
func SkipUnlessLong(t *testing.T) {
	t.Helper()
	if !Long() {
		t.Skip("KEYHEAT_LONG_TESTS=1 runs it")
	}
}

// UnderRace reports that the race detector is on, which makes code some 15 times slower.
func UnderRace() bool {
	build, _ := debug.ReadBuildInfo()
	return build != nil && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
