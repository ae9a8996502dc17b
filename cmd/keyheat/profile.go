package main

import (
	"os"
	"runtime/pprof"
)

// startProfile writes a CPU profile into the folder KEYHEAT_CPU_PROFILES, if that is set.
func startProfile() (stop func(), err error) {
	folder := os.Getenv("KEYHEAT_CPU_PROFILES")
	if folder == "" {
		return func() {}, nil
	}
	file, err := os.CreateTemp(folder, "*.pprof")
	if err != nil {
		return nil, err
	}
	stop = func() {
		pprof.StopCPUProfile()
		_ = file.Close() // pprof refuses a profile that is cut short
	}
	return stop, pprof.StartCPUProfile(file)
}
