// Package policytest makes policies for tests.
package policytest

import (
	"testing"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

// Parse requires a valid policy, and gives it no environment.
func Parse(t testing.TB, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte(text), nil)
	testkit.Must(t, err)
	return p
}
