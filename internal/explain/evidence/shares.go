package evidence

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	leadersKept        = 8
	missedKeysKept     = 100
	maxSampledKeyBytes = 256
	enoughCostly       = 6 // records
)

// Shares says who and what is behind a case's load, for changes to be ranked against.
type Shares struct {
	Enough  bool // records, for shares to mean anything
	New     bool // the culprit was not there before, or did not cost or fail as much
	Traffic correlate.Subject

	tenant, version, prefix *alert.Share
	ownTenant               bool // that tenant surely sends most of the load
}

// A side is some rows' load, in all and by subject.
type side struct {
	load, variance float64
	byID           map[reading.ID]float64
}

func (s *side) addLoad(one *reading.Row, m measure.Measure) {
	load := one.Load(m)
	s.load += load
	s.variance += load * load / float64(max(one.Count, 1))
}

func (s *side) add(one *reading.Row, m measure.Measure) {
	s.addLoad(one, m)
	for _, id := range one.Subjects {
		s.byID[id] += one.Load(m)
	}
}

func (s *side) records() float64 { return measure.Share(s.load*s.load, s.variance) }

// A comparison sets a case's traffic beside all other requests.
type comparison struct {
	own, rest side
	named     map[reading.ID]reading.Subject // those of own, and every client and version
	r         *reading.Reading
}

// SharesOf compares the traffic that a case is about with the rest.
func SharesOf(r *reading.Reading, f *Case) Shares {
	s := Shares{Traffic: correlate.Subject{Source: r.Source.Name, Misses: f.Measure == measure.Misses}, New: f.isNew()}
	if f.Key != nil {
		s.Traffic.Key, _ = phrase.SpellKey(f.Key.Name)
	}
	c := compare(r, f)
	// A costly culprit has few requests, and may never have more.
	enough := float64(r.Limits.MinRecords)
	if f.Blame != nil && f.Blame.By == alert.ByCost {
		enough = min(enough, enoughCostly)
	}
	s.Enough = math.Round(c.own.records()) >= enough
	if !s.Enough {
		return s
	}
	s.addTenants(c)
	s.addVersions(c)
	s.addClients(c, f)
	if f.Key == nil {
		s.addPrefixes(c, f)
	}
	if f.Key == nil && f.AtOrigin() {
		s.Traffic.Keys = missedKeys(r)
	}
	return s
}

func compare(r *reading.Reading, f *Case) *comparison {
	c := &comparison{own: side{byID: map[reading.ID]float64{}}, rest: side{byID: map[reading.ID]float64{}}, named: map[reading.ID]reading.Subject{}, r: r}
	m := f.Measure
	if m > measure.Bytes || (f.Partition != nil && f.Partition.Logged.Load[m] == 0) {
		m = measure.Requests
	}
	for one := range f.Span.Rows(reading.WholeSource) {
		if !f.owns(one) {
			c.rest.add(one, measure.Requests)
			for _, field := range []reading.Field{reading.Client, reading.Version} {
				c.named[one.Subjects[field]] = one.Subject(field)
			}
			continue
		}
		c.own.add(one, m)
		for field, id := range &one.Subjects {
			c.named[id] = one.Subject(reading.Field(field))
		}
	}
	delete(c.named, 0)
	return c
}

// leaders returns the heaviest subjects of some fields.
func (c *comparison) leaders(fields ...reading.Field) []reading.Subject {
	subjects := slices.DeleteFunc(slices.Collect(maps.Values(c.named)), func(s reading.Subject) bool { return !slices.Contains(fields, s.Field) })
	slices.SortFunc(subjects, func(a, b reading.Subject) int {
		return cmp.Or(cmp.Compare(c.own.byID[b.ID], c.own.byID[a.ID]), cmp.Compare(a.ID, b.ID))
	})
	return subjects[:min(len(subjects), leadersKept)]
}

func (c *comparison) share(s reading.Subject) *alert.Share {
	part := &alert.Share{Name: s.Name(), Share: Rounded(measure.Share(c.own.byID[s.ID], c.own.load))}
	if math.Round(c.rest.records()) >= float64(c.r.Limits.MinRecords) {
		part.OfRest = new(Rounded(measure.Share(c.rest.byID[s.ID], c.rest.load)))
	}
	return part
}

// chance is how far a share may be out, given how few records show it.
func (c *comparison) chance(share float64) float64 {
	return 2 * math.Sqrt(max(share*(1-share), 1/c.own.records())/c.own.records())
}

// wholeSiteShare of a key's load makes it one site's.
const wholeSiteShare = 0.9

func (s *Shares) addTenants(c *comparison) {
	s.Traffic.Tenants, s.Traffic.Sites = map[string]float64{}, c.r.TenantsAreSites()
	if _, tenants, _ := distinct(c.r); s.Traffic.Sites && tenants == 1 { // a log's only site is no news
		return
	}
	for _, tenant := range c.leaders(reading.Tenant) {
		part := c.share(tenant)
		s.tenant, s.Traffic.Tenants[part.Name] = cmp.Or(s.tenant, part), part.Share
	}
	s.ownTenant = s.tenant != nil && s.tenant.Share-c.chance(s.tenant.Share) >= c.r.Limits.BlameShare
	if s.Traffic.Sites { // a path that several sites share is none's, though the largest has most of it
		s.ownTenant = s.ownTenant && s.tenant.Share >= wholeSiteShare
	}
}

// addPrefixes names the longest prefix that carries most of the load. In a
// partition, one that is as common everywhere else explains nothing.
func (s *Shares) addPrefixes(c *comparison, f *Case) {
	s.Traffic.Prefixes = map[string]float64{}
	isTag := func(prefix string) bool { return strings.HasSuffix(prefix, "}") }
	for _, prefix := range c.leaders(reading.Tag, reading.LongPrefix, reading.ShortPrefix) {
		part := c.share(prefix)
		if f.Kind == alert.HotPartition && part.OfRest != nil && *part.OfRest > part.Share/2 {
			continue
		}
		s.Traffic.Prefixes[part.Name] = part.Share
		better := s.prefix == nil || isTag(part.Name) || (!isTag(s.prefix.Name) && len(part.Name) > len(s.prefix.Name))
		if part.Share >= c.r.Limits.BlameShare && better {
			s.prefix = part
		}
	}
}

func (s *Shares) addVersions(c *comparison) {
	for _, v := range c.leaders(reading.Version) {
		part := c.share(v)
		if s.version == nil && part.Share > 0 {
			s.version = part
		}
		ofRest := part.Share // unless it differs by more than chance
		if part.OfRest != nil && math.Abs(part.Share-*part.OfRest) >= c.chance(*part.OfRest) {
			ofRest = *part.OfRest
		}
		client, _ := phrase.SpellKey(v.Example.Client)
		version, _ := phrase.SpellKey(v.Example.Version)
		s.Traffic.Versions = append(s.Traffic.Versions, correlate.VersionShare{Client: client, Version: version, Share: part.Share, OfRest: ofRest})
	}
}

// addClients lists them only for a culprit. Without one, who sends the traffic says nothing of a deploy.
func (s *Shares) addClients(c *comparison, f *Case) {
	s.Traffic.Clients = map[string]float64{}
	for _, client := range c.leaders(reading.Client) {
		part := c.share(client)
		if s.version == nil && part.Share > 0 {
			s.version = part
		}
		if f.Blame != nil {
			s.Traffic.Clients[part.Name] = part.Share
		}
	}
}

// missedKeys samples the keys that missed, with each one's share of the sample. One with a quarter of all misses is a matter of its own.
func missedKeys(r *reading.Reading) map[string]float64 {
	var missed []*summary.Key
	for i := range r.Keys {
		if key := &r.Keys[i]; key.Low[measure.Misses] > 0 && len(key.Name) <= maxSampledKeyBytes && 4*key.Low[measure.Misses] < r.Total.Logged.Load[measure.Misses] {
			missed = append(missed, key)
		}
	}
	missed = missed[:min(len(missed), missedKeysKept)]
	var total uint64
	for _, key := range missed {
		total += key.Low[measure.Misses]
	}
	sample := map[string]float64{}
	for _, key := range missed {
		name, _ := phrase.SpellKey(key.Name)
		sample[name] = measure.Share(key.Low[measure.Misses], total)
	}
	return sample
}
