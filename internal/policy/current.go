package policy

import (
	"sync"
)

// Current holds the policy in force, which a reload replaces. It is safe for concurrent use.
type Current struct {
	mutex    sync.Mutex
	policy   *Policy
	replaced chan struct{}
}

// NewCurrent begins with a policy. No policy may change once it is held here.
func NewCurrent(p *Policy) *Current { return &Current{policy: p, replaced: make(chan struct{})} }

// Get returns the policy in force.
func (c *Current) Get() *Policy {
	p, _ := c.Watch()
	return p
}

// Watch also returns a channel that closes when that policy is replaced.
func (c *Current) Watch() (*Policy, <-chan struct{}) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.policy, c.replaced
}

// Set puts another policy in force.
func (c *Current) Set(p *Policy) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	close(c.replaced)
	c.policy, c.replaced = p, make(chan struct{})
}
