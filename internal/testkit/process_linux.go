package testkit

import "syscall"

// diesWithTest covers a test that times out, which skips its cleanups.
func diesWithTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
