package goredis

import (
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
)

// maxQueuedWrites bounds the keys that an openMulti remembers.
const maxQueuedWrites = 4096

// An openMulti follows a transaction that is sent one command at a time, which TxPipeline never does.
// None of its commands may be refused, and its writes happen only at EXEC.
type openMulti struct {
	isOpen  atomic.Bool
	mu      sync.Mutex
	written []string
}

// follow takes a command that has no keys.
func (m *openMulti) follow(client *core.Client, cmd redis.Cmder, err error) {
	switch cmd.Name() {
	case "multi":
		if err == nil {
			m.isOpen.Store(true)
		}
	case "exec", "discard", "reset":
		m.isOpen.Store(false)
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, key := range m.written {
			client.Invalidate(key)
		}
		m.written = nil
	}
}

// queue reports whether a command belongs to a transaction.
func (m *openMulti) queue(accesses []access) bool {
	if !m.isOpen.Load() {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range accesses {
		if a.write && len(m.written) < maxQueuedWrites {
			m.written = append(m.written, a.key)
		}
	}
	return true
}
