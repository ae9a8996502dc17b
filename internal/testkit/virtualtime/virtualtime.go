// Package virtualtime runs tests under synctest's clock.
package virtualtime

import (
	"testing"
	"testing/synctest"
)

// Test is synctest.Test, made safe for the race detector.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	defer guardTimers()()
	synctest.Test(t, test)
}
