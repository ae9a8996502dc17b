package core

import "github.com/zeebo/xxh3"

// hotKeys is the hotlist as requests read it. It does not change once it is in force.
type hotKeys struct {
	byKey map[string]*hotKey
	// By hash. It spares nearly every key that is not hot the map.
	mayHave [4 * maxEntries]bool
}

type hotKey struct {
	remedies Remedies
	limit    *limit // nil unless remedies.Limited
}

func newHotKeys(byKey map[string]*hotKey) *hotKeys {
	keys := &hotKeys{byKey: byKey}
	for key := range byKey {
		keys.mayHave[keys.slot(key)] = true
	}
	return keys
}

func (k *hotKeys) slot(key string) uint64 { return xxh3.HashString(key) % uint64(len(k.mayHave)) }

// hot returns nil unless key is on the hotlist.
func (c *Client) hot(key string) *hotKey {
	keys := c.follower.hotKeys.Load()
	if len(keys.byKey) == 0 || !keys.mayHave[keys.slot(key)] {
		return nil
	}
	return keys.byKey[key]
}

// Remedies returns what is switched on for key: nothing, unless it is hot.
// It takes no lock and does not allocate.
func (c *Client) Remedies(key string) Remedies {
	if hot := c.hot(key); hot != nil {
		return hot.remedies
	}
	return Remedies{}
}
