// Package limits measures the real binary's memory on input that is as hard on
// it as input can be. Its tests need the build tag integration, and Linux.
//
//	go test -tags integration ./test/limits -v
//	go test -tags integration ./test/limits -v -tenfold
package limits
