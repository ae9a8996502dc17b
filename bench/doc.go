// Package bench measures keyheat beside its peers. It is a module of its own, to
// keep those out of the product's go.mod. ./run prints the table of
// docs/performance.md; it needs Linux.
package bench
