package blame

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/rediscmd"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A meter is a store's own account of the time that it works, or that its sessions wait. Times are milliseconds a second.
type meter struct {
	// strainMS is the time to be explained: that for which it was busy or, if more, that for which probes found it held up.
	strainMS float64
	// loadMS is the part that is the doing of requests. Of that, no command is charged for overheadMS: reading them, and sending replies.
	loadMS, overheadMS float64
	bulky              bool // the overhead is in moving bytes, more than in the number of requests
	keysUnseen         bool
}

// meter is nil unless the scope's records give the whole of its time, as a collector's do.
func (e *examination) meter() *meter {
	strain := e.sign.Strain
	isRemainder := func(one exhibit) bool { return one.Is(summary.Rest) && one.Is(summary.Uncounted) }
	isTimed := func(one exhibit) bool { return one.Is(summary.Timed) }
	switch {
	case e.Source.Collected() && strain == harm.LockQueue: // several queues may be as long, so all waiting counts
		return &meter{strainMS: e.rate(e.all.loggedMS), loadMS: e.rate(e.all.loggedMS)}
	case e.Source.Collected() && strain == "" && e.place != reading.Origin:
	case strain != harm.BusyCPU || slices.ContainsFunc(e.rows, isTimed) || !slices.ContainsFunc(e.rows, isRemainder):
		return nil
	}
	partitions := e.Present
	if e.place.IsPartition() {
		partitions = []*reading.Partition{e.sign.Partition}
	}
	m := &meter{bulky: e.rate(e.all.bytes) >= bulkyBytes && e.all.bytes >= bulkyRequest*e.all.requests}
	var busyMS float64
	for _, p := range partitions {
		busyMS += p.Feed.Value[series.CPU] * msPerSecond
		m.keysUnseen = m.keysUnseen || p.Feed.Value[series.KeysUnseen] > 0
	}
	accounted := e.rate(e.all.loggedMS)
	m.strainMS = max(busyMS, accounted)
	if strain == "" {
		m.strainMS = max(m.strainMS, e.sign.Share*msPerSecond*float64(len(partitions)))
	}
	switch { // time that no command is charged for is the requests' only if they have grown
	case m.bulky, e.scope.Known && e.all.requests > 0 && e.outgrown():
		m.overheadMS = m.strainMS - accounted
	case !e.scope.Known:
		m.overheadMS = max(busyMS-accounted, 0)
	}
	m.loadMS = accounted + m.overheadMS
	return m
}

// explains reports that requests are behind most of the strain, and not a stall of the node's own.
func (m *meter) explains() bool { return 2*m.loadMS >= m.strainMS }

// overheadShare goes by requests where they are counted. Otherwise it is the lesser
// of two signs, since a costly command has much time and a large value many bytes.
func (m *meter) overheadShare(e *examination, t *tally) float64 {
	bytes := measure.Share(t.bytes, e.all.bytes)
	if m.bulky {
		return bytes
	}
	return max(measure.Share(t.requests, e.all.requests), min(measure.Share(t.loggedMS, e.all.loggedMS), bytes))
}

// metered tries the subjects by their part of the strain.
func (e *examination) metered(m *meter) (tried []*suspect) {
	for i := range e.subjects {
		if s := e.byMeter(m, &e.subjects[i]); s != nil {
			tried = append(tried, s)
		}
	}
	// A sender may be the store's only client, so it is named only if nothing else can be.
	onlySender := func(s *suspect) bool { return s.Field.IsSender() && s.Example.Command() == "" }
	if slices.ContainsFunc(tried, func(s *suspect) bool { return s.guilty() && !onlySender(s) }) {
		tried = slices.DeleteFunc(tried, onlySender)
	}
	return tried
}

func (e *examination) byMeter(m *meter, c *counted) *suspect {
	own, overhead := e.rate(c.loggedMS), m.overheadMS*m.overheadShare(e, &c.tally)
	s := &suspect{counted: c, by: alert.ByVolume, measure: measure.Time, work: own + overhead, extra: own + overhead}
	s.meteredShare = min(measure.Share(s.work, m.strainMS), 1)
	switch {
	case own >= overhead:
		s.by = alert.ByCost
	case m.bulky:
		s.measure = measure.Bytes
	case countsRequests(&c.tally):
		s.measure = measure.Requests
	}

	known, needed := e.scope.Known, e.Limits.BlameShare
	usual := e.usual.Of(e.Reading, e.place, c.ID).Rates
	now := e.rate(c.load(s.measure))
	if s.measure == measure.Time {
		now = own
	}
	switch {
	case c.Field >= reading.Op, e.sign.Strain == harm.LockQueue && !e.namesLock(c):
		return nil
	case c.Field == reading.Command && s.by == alert.ByVolume: // which is no more than the load
		return nil
	case c.Field != reading.Key && (s.by == alert.ByVolume || (known && c.Field.IsSender())) && e.isUsualTraffic(c):
		return nil
	case !known:
		needed *= sharedBlame
	case now >= leastRise*usual[s.measure]:
		needed /= 2
	case e.sign.Strain == harm.LockQueue && usual[measure.Time] >= e.Limits.LockQueue*msPerSecond: // that queue is always there
		return nil
	}
	s.expected = usual[measure.Time]
	s.checks.Test(decision.ShareOfStrain, s.meteredShare, needed)
	return s
}

// namesLock is true of a table, and of a key that has most of the waiting among its table's. Sessions
// drift between rows that are equally hot, and the verdict should not follow them.
func (e *examination) namesLock(s *counted) bool {
	table := tableOf(s.Example)
	if s.Field != reading.Key {
		return s.ID == table
	}
	var named float64
	for i := range e.rows {
		if one := &e.rows[i]; !one.Is(summary.Rest) && tableOf(one.Row) == table {
			named += one.tally.loggedMS
		}
	}
	return s.loggedMS >= sameCause*named
}

// tableOf is a key's shortest prefix. A key with one separator has that only as its longest.
func tableOf(one *reading.Row) reading.ID {
	return cmp.Or(one.Subjects[reading.ShortPrefix], one.Subjects[reading.LongPrefix])
}

// countsRequests is false if most of a subject's time comes with no count, so that its requests are only some of them.
func countsRequests(t *tally) bool {
	return t.requests > 0 && t.uncountedMS <= (1-sameCause)*t.loggedMS
}

// isUsualTraffic reports a group that is no more of the load than ever. With no baseline, any sender may be.
func (e *examination) isUsualTraffic(s *counted) bool {
	if !e.scope.Known {
		return s.Field.IsSender()
	}
	own, all := e.usual.Of(e.Reading, e.place, s.ID).Rates, e.usual.Of(e.Reading, e.place, reading.Everyone).Rates
	return max(measure.Share(own[measure.Requests], all[measure.Requests]), measure.Share(own[measure.Time], all[measure.Time])) >= harm.EveryoneShare
}

// hidesKey reports that a key which the store does not show may be behind a culprit, or behind there being none.
func (m *meter) hidesKey(culprits []Culprit) bool {
	if len(culprits) == 0 {
		return m.keysUnseen && m.explains()
	}
	return m.keysUnseen && rediscmd.Lookup([]byte(strings.ToLower(culprits[0].Names[0].Example.Command()))).Known()
}

// describe leaves out the requests of a culprit that the store does not count.
func (m *meter) describe(e *examination, s *suspect, c *Culprit) {
	b := &c.Figures
	b.TimeShare, b.Metered = s.meteredShare, true
	if s.by == alert.ByCost && e.sign.Strain != harm.LockQueue {
		c.WorkMS = min(e.rate(s.loggedMS), e.MostWorkMS()*float64(max(len(e.Present), 1)))
	}
	if !countsRequests(&s.tally) {
		return
	}
	b.Rate, b.RequestShare, b.Bytes = e.rate(s.requests), measure.Share(s.requests, e.all.requests), measure.Share(s.bytes, s.requests)
	if s.by == alert.ByCost {
		b.CostMS = s.loggedMS / s.requests
	}
}
