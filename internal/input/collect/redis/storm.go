package redis

// inEvictionStorm reports a node that evicts keys and misses far more than it has since it began, so not a cache that always evicts.
// That leaves the probes quick, and only a burst shows what fills the memory.
func (n *node) inEvictionStorm(seen *sightings) bool {
	const leastMissesASecond, leastRise = 20, 0.25
	hits, misses := float64(seen.poll.Hits), float64(seen.poll.Misses)
	recent := n.losses.recent
	if len(recent) == 0 || recent[len(recent)-1].Evicted == 0 || misses == 0 || misses < leastMissesASecond*seen.span().Seconds() {
		return false
	}
	usual := max(n.before.misses-misses, 0) / max(n.before.hits+n.before.misses-hits-misses, 1)
	return misses/(hits+misses) >= usual+leastRise
}
