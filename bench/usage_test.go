package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
)

// usage is what a process cost.
type usage struct{ cpuSeconds, peakMiB, wallSeconds float64 }

type usages []usage

func (u usages) median() usage {
	var cpu, peak, wall []float64
	for _, one := range u {
		cpu, peak, wall = append(cpu, one.cpuSeconds), append(peak, one.peakMiB), append(wall, one.wallSeconds)
	}
	return usage{median(cpu), median(peak), median(wall)}
}

// usageOf runs a command, calls meanwhile if it is not nil, and waits for the command's end.
func usageOf(b *testing.B, cmd *exec.Cmd, meanwhile func(*testkit.Process)) (usage, string) {
	b.Helper()
	began, process, peak := time.Now(), testkit.Start(b, cmd), make(chan float64)
	// The kernel's own figure at exit would include this process's memory, from before the exec.
	go func() {
		var kib float64
		for ; !process.Exited(); time.Sleep(5 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
			if _, line, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(line, &kib)
			}
		}
		peak <- kib / 1024
	}()
	if meanwhile != nil {
		meanwhile(process)
	}
	if code := process.Wait(); code != 0 {
		b.Fatalf("%s exited with %d", process, code)
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return usage{cpu.Seconds(), <-peak, time.Since(began).Seconds()}, process.Stdout()
}

// cpuOf returns the seconds of CPU that this process, its collector included, spends on work.
func cpuOf(work func()) float64 {
	spent := func() time.Duration {
		var now syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &now) // it cannot fail for the caller itself
		return time.Duration(now.Utime.Nano() + now.Stime.Nano())
	}
	before := spent()
	work()
	return (spent() - before).Seconds()
}
