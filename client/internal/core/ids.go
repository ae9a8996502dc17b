package core

import "hash/maphash"

const (
	maxCountedIDs = 32
	// Counts are halved at this total, so they are of the last few hundred requests.
	recentRequests = 512
	// An id is hot if it has one in so many of its key's requests.
	hotOneIn = 5
)

// An id may be a secret, or very long, so only its hash is kept.
var idSeed = maphash.MakeSeed()

// idCounts finds the ids that make most of a key's requests. It is a Misra-Gries summary, which never overstates one.
type idCounts struct {
	byHash map[uint64]int
	total  int
}

// count takes one request, and reports whether its id is hot.
func (c *idCounts) count(id string) (isHot bool) {
	if c.byHash == nil {
		c.byHash = make(map[uint64]int, maxCountedIDs)
	}
	if c.total == recentRequests {
		c.total /= 2
		c.lower(func(n int) int { return n / 2 })
	}
	c.total++
	hash := maphash.String(idSeed, id)
	n := c.byHash[hash] + 1
	if n == 1 && len(c.byHash) == maxCountedIDs {
		c.lower(func(n int) int { return n - 1 })
		return false
	}
	c.byHash[hash] = n
	return n > 1 && n*hotOneIn >= c.total
}

func (c *idCounts) lower(to func(int) int) {
	for hash, n := range c.byHash {
		if c.byHash[hash] = to(n); c.byHash[hash] == 0 {
			delete(c.byHash, hash)
		}
	}
}
