//go:build !linux

package testkit

import "syscall"

func diesWithTest() *syscall.SysProcAttr { return nil }

// holdForks does nothing where opening a socket takes the same lock.
func holdForks() (release func()) { return func() {} }
