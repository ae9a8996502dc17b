//go:build !race

package virtualtime

func guardTimers() (release func()) { return func() {} }
