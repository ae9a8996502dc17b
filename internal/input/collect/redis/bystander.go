package redis

import (
	"sync"

	"github.com/keyheat/keyheat/internal/input/collect"
)

// A bystander keeps a node's latest probes, by which its polls tell whether to look closer.
type bystander struct {
	mutex  sync.Mutex
	probes []collect.Probe
}

func (b *bystander) note(probes []collect.Probe) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.probes = probes
}
