package detect

import (
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
)

func (r *reading) hotKey(key *summary.Key, reason string) *finding {
	rates, capacity := r.rates(&key.Low), r.capacityFor(key)
	m, _ := fullest(&rates, &capacity)
	f := &finding{kind: alert.HotKey, severity: alert.Page, reason: reason, measure: m, key: key}
	if !key.Apart {
		f.partition = r.partitionOf(key)
	}
	f.byShare = reason != keyAtCapacity && rates[measure.Requests] < r.limits.SurgeFactor*r.baselines.key(key.Name).rate
	return f
}

// ruleFor returns the rule in force for a key, and an expired one that would have been.
func (r *reading) ruleFor(key *summary.Key) (applies, expired *policy.Rule) {
	applies, expired = r.source.RuleFor(key.Name, moment(r.start))
	if key.RuleMark != 0 {
		if i := slices.IndexFunc(r.source.Keys, func(rule policy.Rule) bool { return rule.Mark() == key.RuleMark }); i >= 0 {
			applies = &r.source.Keys[i]
		}
	}
	return applies, expired
}

// transactional reports that the policy calls a key so, even in a rule that has
// expired or that stands behind one with no class. A balance stays a balance.
func (r *reading) transactional(key *summary.Key, applies *policy.Rule) bool {
	for i := range r.source.Keys {
		switch rule := &r.source.Keys[i]; {
		// What a rule has redacted is known only by its pattern.
		case !correlate.MatchKey(rule.Match, key.Name) && (key.RuleMark == 0 || !correlate.MatchKey(rule.Match, applies.Match)):
		case rule.Data == policy.Transactional:
			return true
		case rule.Data != "" && !rule.Expired(moment(r.start)):
			return false
		}
	}
	return false
}

func (r *reading) capacityFor(key *summary.Key) measure.Rates {
	if key.Apart {
		if rule, _ := r.ruleFor(key); rule != nil && rule.Capacity.Declared() {
			return rule.Capacity.Rates()
		}
	}
	return r.capacity
}

// onOwner is the least of a key's load that falls on one partition. A key that
// is read from several is not judged as if one served it all.
func (r *reading) onOwner(key *summary.Key) measure.Load {
	if key.OnOwner >= 0.5 || key.Apart || !r.placed {
		return key.Low
	}
	load, part := key.Low, max(key.OnOwner, 1/float64(r.known))
	owner := r.partitionOf(key)
	for m := range load {
		load[m] = uint64(float64(load[m]) * part)
		if owner != nil { // it has at least what the rest of the source cannot account for
			load[m] = max(load[m], owner.logged[m]-min(r.total.logged[m]-min(key.Low[m], r.total.logged[m]), owner.logged[m]))
		}
	}
	return load
}

func (r *reading) keysAtCapacity() (found []*finding) {
	for i := range r.keys {
		key := &r.keys[i]
		if capacity := r.capacityFor(key); r.atCapacity(&key.Low, &capacity) {
			if load := r.onOwner(key); r.atCapacity(&load, &capacity) {
				found = append(found, r.hotKey(key, keyAtCapacity))
			}
		}
	}
	return heaviest(found)
}

// unplaced is the load of the records that are in no partition's totals.
func (r *reading) unplaced() measure.Load {
	load := r.total.logged
	for _, p := range r.partitions {
		for m := range load {
			load[m] -= p.logged[m]
		}
	}
	load[measure.Requests] = r.total.logged[measure.Requests] // throttles are a share of all
	return load
}

// mostThrottledKey blames a key for holding most of the throttles that name no partition.
func (r *reading) mostThrottledKey(found []*finding) []*finding {
	load := r.unplaced()
	if !r.throttling(&load) {
		return nil
	}
	for i := range r.keys {
		key := &r.keys[i]
		if (key.Partition == "" || key.Apart) && share(key.Low[measure.Throttles], load[measure.Throttles]) >= r.limits.BlameShare && !names(found, key) {
			return []*finding{r.hotKey(key, keyThrottleShare)}
		}
	}
	return nil
}

// dominantKey finds the key, among a strained partition's, that is most of its load.
func (r *reading) dominantKey(p *partition, keys []*summary.Key) *finding {
	if !r.enough(&p.logged) {
		return nil
	}
	measures := r.pressures(p)
	if r.throttling(&p.logged) && r.basis != partial {
		measures = append(measures, measure.Throttles)
	}
	for _, m := range measures {
		all := p.rates[m]
		if m == measure.Bytes && r.logsMoreBytes(p) {
			all = r.rate(&p.logged, m) // the feed counts overheads that no key is charged for
		}
		for _, key := range keys {
			if load := r.onOwner(key); share(r.rate(&load, m), all) >= r.limits.BlameShare {
				return r.hotKey(key, keyShare)
			}
		}
	}
	return nil
}

// logsMoreBytes reports that a partition stands out in the bytes of its records alone.
func (r *reading) logsMoreBytes(p *partition) bool {
	own := float64(p.logged[measure.Bytes])
	return own*float64(r.known-1) >= r.limits.StandOut*(float64(r.total.logged[measure.Bytes])-own)
}

// popularKeys notices keys that leap, where no capacity is declared and no harm is seen.
func (r *reading) popularKeys(found []*finding) (popular []*finding) {
	usualTotal, known := r.baselines.total(r.limits)
	if r.source.Capacity.Declared() || !known {
		return nil
	}
	for i := range r.keys {
		key := &r.keys[i]
		part := share(key.Low[measure.Requests], r.total.logged[measure.Requests])
		if key.Apart || part < r.limits.PopularShare || !r.often(key.Low[measure.Requests], r.limits.PopularRate) || names(found, key) {
			continue
		}
		// When all traffic leaps together, no key has.
		usual := r.baselines.key(key.Name).rate
		if r.rate(&key.Low, measure.Requests) >= r.limits.PopularFactor*usual && part >= grownFactor*share(usual, usualTotal) {
			f := r.hotKey(key, keyPopular)
			f.severity = alert.Notice
			popular = append(popular, f)
		}
	}
	return heaviest(popular)
}

func names(found []*finding, key *summary.Key) bool {
	return slices.ContainsFunc(found, func(f *finding) bool { return f.key == key })
}
