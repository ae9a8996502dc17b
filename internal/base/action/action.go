// Package action names the remedies that a client can apply by itself.
package action

import "slices"

// The words of a rule's apply, of a record's remedy and of a hotlist entry.
const (
	LocalCache           = "local_cache"
	Coalesce             = "coalesce"
	StaleWhileRevalidate = "stale_while_revalidate"
	EarlyRefresh         = "early_refresh"
	TTLJitter            = "ttl_jitter"
	CacheAbsent          = "cache_absent"
	Lease                = "lease"
	SplitKey             = "split_key"
	BatchWrites          = "batch_writes"
	LimitKey             = "limit_key"
)

// The actions by what they relieve. LimitKey relieves either.
var (
	ForReads  = []string{LocalCache, Coalesce, StaleWhileRevalidate, EarlyRefresh, TTLJitter, CacheAbsent, Lease}
	ForWrites = []string{SplitKey, BatchWrites}
	All       = slices.Concat(ForReads, ForWrites, []string{LimitKey})
)

// Named returns the action that a word spells, or nothing. It allocates nothing.
func Named(word []byte) string {
	for _, name := range All {
		if name == string(word) {
			return name
		}
	}
	return ""
}
