//go:build integration && linux

package limits

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
)

const limitMiB = 256

// startMeasured starts keyheat with the collector's defaults. finish waits for its end, and holds it to the limit.
func startMeasured(t *testing.T, cmd *exec.Cmd, env ...string) (process *testkit.Process, finish func() (peakMiB int)) {
	t.Helper()
	cmd.Env = append([]string{}, env...) // no GOGC or GOMEMLIMIT
	process, peak := testkit.Start(t, cmd), make(chan int, 1)
	// The kernel's own figure at exit would include the test's memory, from before the exec.
	go func() {
		var kib int
		for ; !process.Exited(); time.Sleep(5 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
			if _, line, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(line, &kib)
			}
		}
		peak <- kib >> 10
	}()
	return process, func() int {
		t.Helper()
		peakMiB := <-peak
		t.Logf("%s: peak RSS %d MiB, %v of CPU", cmd.Args[1], peakMiB, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		if peakMiB == 0 || peakMiB >= limitMiB {
			t.Errorf("%s took %d MiB, and the limit is %d", cmd.Args[1], peakMiB, limitMiB)
		}
		return peakMiB
	}
}
