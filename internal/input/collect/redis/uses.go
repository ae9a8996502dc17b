package redis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/internal/base/rediscmd"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	// A key that a burst shows less often than this may be no busier than any other.
	leastSampled = 3
	// Where requests are this large on average, moving their bytes costs more than their number does.
	bulkyRequestBytes = 2000
	// So many keys have their value described, if each keeps the node busy for this share of the time.
	valuesDescribed, describedFromShare = 3, 0.03
)

// keyFacts are all that a poll has shown of one key.
type keyFacts struct {
	sighting
	counted float64
	sampled estimate
	flooded bool
}

// settle gives the poll its uses.
func (s *sightings) settle(sizes *keySizes) {
	p := s.poll
	var (
		sampled map[keyID]*estimate
		keyless map[string]*estimate
	)
	if s.sample != nil {
		sampled, keyless = s.sample.estimates(s.unlogged(), float64(p.Requests), sizes)
	}
	named, others := s.factsByKey(sampled, sizes)
	var ids []keyID
	for _, id := range slices.SortedFunc(maps.Keys(named), keyID.compare) {
		if use := s.useOf(named[id]); use != (collect.Use{}) {
			use.Key = id.name
			ids, p.Uses = append(ids, id), append(p.Uses, s.placed(use, id, sizes.home))
		}
	}
	groups := s.gather(others)
	for _, id := range slices.SortedFunc(maps.Keys(groups), keyID.compare) {
		use := s.useOf(&keyFacts{sampled: groups[id].estimate})
		use.Prefix, use.Example = id.name, groups[id].example
		p.Uses = append(p.Uses, s.placed(use, id, sizes.home))
	}
	for _, slot := range slices.Sorted(maps.Keys(s.slots)) {
		p.Uses = append(p.Uses, s.restOfSlot(slot))
	}
	for _, command := range slices.Sorted(maps.Keys(s.unnamed)) {
		if use := s.useOf(&keyFacts{sighting: *s.unnamed[command]}); use != (collect.Use{}) {
			use.Command, use.Op = use.Op, ""
			p.Uses = append(p.Uses, use)
		}
	}
	fitTotals(p)
	s.addCostliestCommand(keyless)
	s.describeValues(ids, sizes)
	p.Gauges[series.KeysUnseen] = 1
	if s.keysTracked || s.slotsKnown || len(sampled)+len(keyless) > 0 {
		p.Gauges[series.KeysUnseen] = 0
	}
}

// factsByKey joins the means. A name goes to the databases that the sample has it in, or else to the one where it is largest.
func (s *sightings) factsByKey(sampled map[keyID]*estimate, sizes *keySizes) (named map[keyID]*keyFacts, others map[keyID]*estimate) {
	named, others = map[keyID]*keyFacts{}, map[keyID]*estimate{}
	weightOf := func(e *estimate) float64 { return e.micros.total() + e.requests.all() + 1 }
	weights := map[string]float64{}
	for id, e := range sampled {
		weights[id.name] += weightOf(e)
	}
	for name, one := range s.keys {
		if name != "" && weights[name] == 0 {
			id := sizes.locate(name)
			valueBytes, _ := sizes.of(id)
			*entryIn(named, id) = keyFacts{sighting: *one, flooded: s.floods(one, valueBytes)}
		}
	}
	for id, requests := range s.counted {
		entryIn(named, id).counted = requests
	}
	for id, e := range sampled {
		one := s.keys[id.name]
		if one == nil && named[id] == nil && e.touches < leastSampled {
			others[id] = e
			continue
		}
		facts := entryIn(named, id)
		if facts.sampled = *e; one != nil {
			facts.sighting = one.part(weightOf(e) / weights[id.name])
		}
	}
	return named, others
}

// floods reports a key that takes most of the commonest command: it has most of the bytes, and no large value to explain them.
// When a server is paused, as by a CPU limit, a few such commands are slow by chance. The slow log has only those, and HOTKEYS's sample none.
func (s *sightings) floods(one *sighting, valueBytes float64) bool {
	logged := one.origins.commands.chief(0)
	return !s.bulky() && one.tracked.bytes > s.poll.Bytes/2 && valueBytes < bulkyRequestBytes && (logged == "" || logged == s.commonestCommand())
}

func (s *sightings) commonestCommand() string {
	return s.commands.leading(func(stat commandStat) float64 { return stat.calls })
}

// placed adds the database, and the slot of a key or a hash tag.
func (s *sightings) placed(use collect.Use, id keyID, home int) collect.Use {
	if id.db != home {
		use.Database = strconv.Itoa(id.db)
	}
	if s.clustered && (use.Key != "" || strings.HasSuffix(use.Prefix, "}")) {
		use.Slot = uint16(slots.Of([]byte(id.name)) + 1)
	}
	return use
}

// useOf counts a key's requests only where it has seen most of them. A log shows only those that are slow or large.
func (s *sightings) useOf(one *keyFacts) collect.Use {
	micros, bytes := max(one.tracked.micros-one.evenMicros, 0), max(one.tracked.bytes, one.logged.bytes)
	var counted requests
	from := one.sampled.origins
	mostly := func(logged, others float64) bool { return logged > 0 && logged >= others }
	switch {
	case one.sampled.touches >= leastSampled:
		counted = one.sampled.requests
		micros, bytes = cmp.Or(micros, one.sampled.micros.total()), cmp.Or(bytes, one.sampled.bytes)
		if mostly(one.logged.micros, micros) {
			from = one.origins
		}
	case one.counted > 0:
		var done work
		counted, done = s.plainRequests(one.counted)
		micros, bytes, from = done.micros, max(bytes, done.bytes), one.origins
	case one.flooded:
		_, done := s.plainRequests(float64(s.poll.Requests) * one.tracked.bytes / s.poll.Bytes)
		micros = max(micros, done.micros)
	case mostly(one.logged.micros, micros):
		counted, micros, from = one.entries[slowLog], 0, one.origins
	case mostly(one.logged.bytes, one.tracked.bytes/2):
		counted, from = slices.MaxFunc(one.entries[:], func(a, b requests) int { return cmp.Compare(a.all(), b.all()) }), one.origins
	}
	use := collect.Use{
		TimeMS: (micros + one.logged.micros) / microsPerMS, Bytes: bytes, Reads: uint64(math.Round(counted.reads)), Writes: uint64(math.Round(counted.writes)),
	}
	if use != (collect.Use{}) {
		use.Op, use.Caller = s.wordFor(from.commands.chief(0)), from.callers.chief(chiefCallersShare)
	}
	return use
}

// plainRequests is for a key of which only the requests are known. They are taken to be of the commonest command, and not large.
func (s *sightings) plainRequests(count float64) (r requests, done work) {
	name := s.commonestCommand()
	r.add(rediscmd.Lookup([]byte(name)).Writes(), count)
	if stat := s.unlogged()[name]; !s.bulky() {
		done = work{stat.micros * min(count/max(stat.calls, 1), 1), s.poll.Bytes * min(count/max(float64(s.poll.Requests), 1), 1)}
	}
	return r, done
}

func (s *sightings) bulky() bool { return s.poll.Bytes >= bulkyRequestBytes*float64(s.poll.Requests) }

// wordFor shows a command only if it is the server's own word, and so no stranger's.
func (s *sightings) wordFor(command string) string {
	if s.commands[command].calls > 0 || rediscmd.Exists(command) {
		return strings.ToUpper(command)
	}
	return ""
}

// addCostliestCommand names the command behind much of the time that nothing else accounts for.
func (s *sightings) addCostliestCommand(keyless map[string]*estimate) {
	const leastShare = 0.25
	name := s.commands.leading(func(stat commandStat) float64 { return stat.micros })
	use := collect.Use{Command: strings.ToUpper(name)}
	ofCommand, ofAll := s.commands[name].micros/microsPerMS, s.poll.TimeMS
	for _, other := range s.poll.Uses {
		ofAll -= other.TimeMS
		if command := cmp.Or(other.Op, other.Command); command == "" || command == use.Command {
			ofCommand -= other.TimeMS
		}
	}
	if use.TimeMS = min(ofCommand, ofAll); use.TimeMS <= leastShare*s.poll.TimeMS {
		return
	}
	if e := keyless[name]; e != nil && e.touches >= leastSampled {
		use.Reads, use.Caller = uint64(math.Round(max(e.requests.all()-entryIn(s.unnamed, name).entries[slowLog].all(), 0))), e.origins.callers.chief(chiefCallersShare)
	}
	s.poll.Uses = append(s.poll.Uses, use)
}

func (s *sightings) restOfSlot(slot int) collect.Use {
	rest := collect.Use{Slot: uint16(slot + 1), TimeMS: s.slots[slot].micros / microsPerMS, Bytes: s.slots[slot].bytes}
	for _, use := range s.poll.Uses {
		if use.Slot == rest.Slot {
			rest.TimeMS, rest.Bytes = max(rest.TimeMS-use.TimeMS, 0), max(rest.Bytes-use.Bytes, 0)
		}
	}
	return rest
}

// busyMS is the node's busy time, of which its commands' own is a part.
func (s *sightings) busyMS() float64 {
	return max(s.poll.Gauges[series.CPU]*float64(s.span().Milliseconds()), s.poll.TimeMS)
}

// busyWith adds to a use's time its part of reading requests and sending replies.
func (s *sightings) busyWith(use collect.Use) float64 {
	p := s.poll
	share := use.Bytes / max(p.Bytes, 1)
	if !s.bulky() {
		share = max(share, float64(use.Reads+use.Writes)/float64(p.Requests))
	}
	return use.TimeMS + min(share, 1)*(s.busyMS()-p.TimeMS)
}

// account is of the means other than MONITOR.
func (s *sightings) account(sizes *keySizes) account {
	a := account{until: s.poll.Until, busyMS: s.busyMS()}
	named, _ := s.factsByKey(nil, sizes)
	all := slices.Collect(maps.Values(named))
	for _, one := range s.unnamed {
		all = append(all, &keyFacts{sighting: *one})
	}
	for _, facts := range all {
		use := s.useOf(facts)
		a.namedMS += s.busyWith(use)
		if use.Op != "" {
			a.describedMS += s.busyWith(use)
		}
	}
	return a
}

// describeValues takes the keys of the poll's first uses.
func (s *sightings) describeValues(ids []keyID, sizes *keySizes) {
	uses := s.poll.Uses
	var leading []int
	for i := range ids {
		if s.busyWith(uses[i]) > describedFromShare*float64(s.span().Milliseconds()) {
			leading = append(leading, i)
		}
	}
	slices.SortStableFunc(leading, func(a, b int) int { return cmp.Compare(s.busyWith(uses[b]), s.busyWith(uses[a])) })
	for _, i := range leading[:min(len(leading), valuesDescribed)] {
		uses[i].Value = sizes.value(ids[i])
	}
}

// fitTotals scales the uses down where sampling has made them more than the whole.
func fitTotals(p *collect.Poll) {
	var timeMS, bytes float64
	for _, use := range p.Uses {
		timeMS, bytes = timeMS+use.TimeMS, bytes+use.Bytes
	}
	for i := range p.Uses {
		if timeMS > p.TimeMS && p.TimeMS > 0 {
			p.Uses[i].TimeMS *= p.TimeMS / timeMS
		}
		if bytes > p.Bytes && p.Bytes > 0 {
			p.Uses[i].Bytes *= p.Bytes / bytes
		}
	}
}
