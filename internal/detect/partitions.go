package detect

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/summary"
)

// partitionFindings accounts for every strained partition that no hot key does.
func (r *reading) partitionFindings(hotKeys []*finding) []*finding {
	strained := r.strainedWithout(hotKeys)
	if !r.placed && len(hotKeys) > 0 && 2*(len(strained)-len(hotKeys)) <= r.known {
		// The key's partition is unknown, so it may be any that the feed shows strained.
		return r.sourceOverload(hotKeys)
	}
	var blamed, apart []*finding
	var crowded, unblamed []*partition
	keys := r.keysOn(strained)
	for _, p := range strained {
		loaded := r.loaded(p)
		if f := r.dominantKey(p, keys[p]); f != nil && (p.strain.refusesWork() || loaded || r.grown(p)) {
			blamed = append(blamed, f)
			continue
		}
		switch unblamed = append(unblamed, p); {
		case loaded:
			apart = append(apart, r.partitionFinding(alert.HotPartition, alert.Page, p))
		case p.strain.refusesWork():
			crowded = append(crowded, p)
		default:
			apart = append(apart, r.partitionFinding(alert.HotPartition, alert.Notice, p))
		}
	}
	apart = apart[:min(len(apart), maxFindingsOfKind)]

	if most := 2*len(unblamed) > r.known; most && (r.known > 1 || unblamed[0].strain != slow) {
		// Skew that was always there is part of the overload; a surge is not.
		blamed = slices.DeleteFunc(blamed, func(f *finding) bool { return f.byShare })
		apart = slices.DeleteFunc(apart, func(f *finding) bool { return f.severity == alert.Notice || !r.hasCarrier(f) })
		return slices.Concat(blamed, apart, r.overload(unblamed, mostStrained))
	}
	if len(crowded) > 0 {
		return slices.Concat(blamed, apart, r.overload(crowded, string(crowded[0].strain)))
	}
	return slices.Concat(blamed, apart, r.sourceOverload(slices.Concat(hotKeys, blamed)))
}

// strainedWithout lists the strained partitions that hold none of these keys, the fullest first.
func (r *reading) strainedWithout(hotKeys []*finding) (strained []*partition) {
	for _, p := range r.partitions {
		if p.strain != "" && !slices.ContainsFunc(hotKeys, func(f *finding) bool { return f.partition == p }) {
			strained = append(strained, p)
		}
	}
	slices.SortFunc(strained, func(a, b *partition) int {
		_, fullA := fullest(&a.rates, &r.capacity)
		_, fullB := fullest(&b.rates, &r.capacity)
		return cmp.Or(cmp.Compare(fullB, fullA), cmp.Compare(b.rates[measure.Requests], a.rates[measure.Requests]), cmp.Compare(a.name, b.name))
	})
	return strained
}

func (r *reading) keysOn(partitions []*partition) map[*partition][]*summary.Key {
	keys := map[*partition][]*summary.Key{}
	for i := 0; len(partitions) > 0 && i < len(r.keys); i++ {
		if p := r.partitionOf(&r.keys[i]); p != nil && p.strain != "" && !r.keys[i].Apart {
			keys[p] = append(keys[p], &r.keys[i])
		}
	}
	return keys
}

func (r *reading) partitionFinding(kind alert.Kind, severity alert.Severity, p *partition) *finding {
	m, _ := fullest(&p.rates, &r.capacity)
	return &finding{kind: kind, severity: severity, reason: string(p.strain), measure: m, partition: p}
}

func (r *reading) hasCarrier(f *finding) bool {
	s := r.sharesOf(f)
	return s.tenant != nil && s.tenant.Share >= r.limits.BlameShare && peculiar(s.tenant) || s.prefix != nil
}

func (r *reading) overload(strained []*partition, reason string) []*finding {
	f := r.partitionFinding(alert.Overload, alert.Page, strained[0])
	f.reason, f.strained = reason, strained
	return []*finding{f}
}

// sourceOverload finds a limit on the whole source that the hot keys do not explain.
func (r *reading) sourceOverload(hotKeys []*finding) []*finding {
	rest, limit := r.total.logged, r.source.TableCapacity.Rates()
	for _, f := range hotKeys {
		for m := range rest {
			rest[m] -= min(f.key.High[m], rest[m])
		}
	}
	f := &finding{kind: alert.Overload, severity: alert.Page}
	switch unplaced := r.unplaced(); {
	case r.atCapacity(&rest, &limit):
		f.reason = tableAtCapacity
		f.measure, _ = fullest(&r.total.rates, &limit)
	case r.basis != partial && len(hotKeys) == 0 && (r.throttling(&unplaced) || r.throttledThinly()):
		f.reason = string(throttling)
		f.measure, _ = fullest(&r.total.rates, &r.capacity)
	default:
		return nil
	}
	return []*finding{f}
}

// throttledThinly reports many throttles over so many partitions, or slots, that none has enough to be strained.
func (r *reading) throttledThinly() bool {
	var throttles uint64
	for _, p := range r.partitions {
		if p.strain == "" {
			throttles += p.logged[measure.Throttles]
		}
	}
	return r.often(throttles, r.limits.SpreadThrottleRate) && share(throttles, r.total.logged[measure.Requests]) >= r.limits.ThrottleShare
}
