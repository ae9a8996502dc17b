package testkit

import "syscall"

// diesWithTest covers a test that times out, which skips its cleanups.
func diesWithTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// holdForks keeps any process from being started until its result is called.
func holdForks() (release func()) {
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}
