// Package verdict decides which signs of harm to examine, and gives each its kind and its severity. It reads no clock, and does no I/O.
package verdict

import (
	"cmp"
	"maps"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/blame"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Judgement is all that came of one window.
type Judgement struct {
	Findings []*Finding // pages first, and of those the clearest
	Ailing   map[reading.Place]*harm.Sign
	hearings []hearing
}

type judge struct {
	*reading.Reading
	usual *baseline.Baselines
	signs *harm.Signs
	Judgement
}

// Judge gives the verdicts on a window's signs.
func Judge(r *reading.Reading, usual *baseline.Baselines, signs *harm.Signs) Judgement {
	j := judge{Reading: r, usual: usual, signs: signs}
	j.Ailing = signs.Ailing()
	var full reading.Names
	for _, sign := range signs.Full {
		j.byOwnCounts(sign, reason.KeyAtCapacity)
		full = append(full, reading.KeySubject(sign.Key))
	}
	j.origin()
	j.store(full)
	if signs.Table != nil {
		j.examine(signs.Table, full, facts{as: reason.TableCapacity})
	}
	for _, sign := range signs.Objectives {
		j.examine(sign, nil, facts{})
	}
	j.notices()
	slices.SortStableFunc(j.Findings, func(a, b *Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.Clarity(), a.Clarity()))
	})
	return j.Judgement
}

// origin goes by harm where the log can show the origin's, and otherwise by the misses alone.
func (j *judge) origin() {
	if sign := j.signs.Origin; sign != nil {
		j.examine(sign, nil, facts{})
		if j.signs.SeesOrigin {
			return // keys that miss now may be victims, and it is too soon to say that nobody is hurt
		}
	}
	var herds reading.Names
	for _, sign := range j.signs.Herds {
		j.byOwnCounts(sign, "")
		herds = append(herds, reading.KeySubject(sign.Key))
	}
	if j.signs.Misses != nil {
		j.examine(j.signs.Misses, herds, facts{surged: true})
	}
}

// store examines the partitions if the harm is confined to them, and otherwise the source.
// A key at capacity accounts for its own partition.
func (j *judge) store(full reading.Names) {
	var ailing, unexplained []*harm.Sign
	for _, sign := range j.signs.Partitions {
		if sign.Level == harm.Faint {
			j.hear(sign, nil, nil)
			continue
		}
		ailing = append(ailing, sign)
		if !j.holdsFullKey(sign.Place) {
			unexplained = append(unexplained, sign)
		}
	}
	source := j.signs.Source
	confined := j.signs.Confined(j.Reading, ailing) || (j.Placed && j.Known == 1 && len(ailing) == 1)
	switch {
	case len(ailing) == 0 && source != nil && (source.Level > harm.Faint || len(j.signs.Partitions) == 0):
		j.examine(source, full, facts{})
	case len(unexplained) == 0:
	case confined:
		if worst := unexplained[0]; source != nil && source.Burn > worst.Level && worst == ailing[0] { // it has too few records to show it alone
			worst.Level, worst.Burn, worst.Checks = source.Burn, source.Burn, source.Checks
		}
		for _, sign := range unexplained[:min(len(unexplained), MaxPlaces)] {
			j.examine(sign, nil, facts{})
		}
	default:
		j.overload(unexplained, full)
	}
}

func (j *judge) holdsFullKey(place reading.Place) bool {
	return slices.ContainsFunc(j.signs.Full, func(key *harm.Sign) bool { return key.Place == place })
}

// overload examines the whole source. A partition still has a finding of its own if a culprit has risen there alone.
func (j *judge) overload(ailing []*harm.Sign, full reading.Names) {
	const examinedApart = 8
	worst := ailing[0]
	whole := *worst
	if source := j.signs.Source; source != nil && source.Burn > harm.Faint && (worst.Strain == "" || source.Level > worst.Level) {
		whole = *source
		whole.Level = max(source.Level, worst.Level)
	}
	whole.Place, whole.Partition, whole.Usual = reading.WholeSource, worst.Partition, j.usual.In(j.Reading, reading.WholeSource)
	inquiry := blame.Examine(j.Reading, j.usual, &whole, full)
	leftOut := full
	for _, sign := range ailing[:min(len(ailing), examinedApart)] {
		own := blame.Examine(j.Reading, j.usual, sign, nil)
		own.Culprits = slices.DeleteFunc(own.Culprits, func(c blame.Culprit) bool {
			inWide := slices.ContainsFunc(inquiry.Culprits, func(wide blame.Culprit) bool { return wide.Names.Has(c.Names[0].Example) })
			return !c.Local || c.Figures.By == alert.ByShare || inWide
		})
		for _, c := range own.Culprits {
			leftOut = slices.Concat(leftOut, c.Names)
		}
		if len(own.Culprits) > 0 {
			j.conclude(sign, &own, facts{})
		}
	}
	if len(inquiry.Culprits) == 0 && len(leftOut) > len(full) { // their requests are no growth of everyone's
		inquiry = blame.Examine(j.Reading, j.usual, &whole, leftOut)
	}
	j.conclude(&whole, &inquiry, facts{most: 2*len(ailing) > j.Known})
}

// notices are for what hurts nobody else. None is given of a place where others are hurt, or soon may be.
func (j *judge) notices() {
	hurting := func(place reading.Place) bool {
		return slices.ContainsFunc(j.Findings, func(f *Finding) bool {
			return f.Pages() && (place == reading.WholeSource || slices.Contains(f.Places, place))
		})
	}
	var alone []*harm.Sign
	for _, sign := range slices.Concat([]*harm.Sign{j.signs.Source, j.signs.Origin}, j.signs.Partitions) {
		if sign != nil && sign.AloneSign != nil && sign.Level == harm.Faint {
			alone = append(alone, sign.AloneSign)
		}
	}
	var named reading.Names
	for _, sign := range slices.Concat(alone, j.signs.Failing) {
		subject := sign.Alone[0]
		// What one partition shows of a group may be the group's trouble everywhere, or a sign of the partition's own.
		if hurting(sign.Place) || named.Has(subject.Example) || len(named) == MaxPlaces || (sign.Place.IsPartition() && subject.Field != reading.Key) {
			continue
		}
		named = append(named, subject)
		inquiry := blame.Name(j.Reading, j.usual, sign, subject, alert.ByOwnHarm, ownMeasure(sign.Signal))
		j.conclude(sign, &inquiry, facts{hurts: alert.HurtsItself})
	}
	for _, sign := range j.signs.Popular {
		if j.Ailing[sign.Place] == nil && j.signs.Origin == nil {
			j.byOwnCounts(sign, reason.KeyPopular)
		}
	}
}

// byOwnCounts is for a sign that one key's bounds give, so that there is nothing to examine.
func (j *judge) byOwnCounts(sign *harm.Sign, as string) {
	own, p := j.Rates(&sign.Key.Low), cmp.Or(sign.Partition, &j.Total)
	m, _ := reading.Fullest(&own, new(j.CapacityFor(sign.Key)))
	inquiry := blame.Inquiry{
		Span: j.Span(max(sign.Began, j.End-int64(j.Limits.FireAfter)), j.End), Rate: p.Rates[measure.Requests],
		Served: max(p.Rates[measure.Requests]-p.Rates[measure.Throttles]-p.Rates[measure.Errors], 0),
	}
	subject := reading.KeySubject(sign.Key)
	usualRate, _ := j.usual.Prompt.Key(sign.Key.Name)
	usual := j.usual.Of(j.Reading, reading.WholeSource, subject.ID).Rates
	b := alert.Blame{
		Field: reading.Key.String(), By: alert.ByVolume, Rate: own[measure.Requests], UsualRate: usualRate,
		Bytes: measure.Share(own[measure.Bytes], own[measure.Requests]), UsualBytes: measure.Share(usual[measure.Bytes], usual[measure.Requests]),
	}
	if sign.Place == reading.Origin {
		inquiry.Rate = float64(j.Total.Logged.Origin.Requests) * j.Scale[measure.Requests]
		inquiry.Served = inquiry.Rate - float64(j.Total.Logged.Origin.Errors)*j.Scale[measure.Requests]
		b.Rate, b.UsualRate = own[measure.Misses], j.usual.Of(j.Reading, reading.Origin, subject.ID).Rates[measure.Requests]
	}
	b.RequestShare = min(measure.Share(b.Rate, inquiry.Rate), 1)
	inquiry.Culprits = []blame.Culprit{{Names: reading.Names{subject}, Measure: m, Figures: b}}
	j.conclude(sign, &inquiry, facts{as: as, cached: sign.Place == reading.Origin})
}

// examine asks who is to blame for a sign that is more than faint.
func (j *judge) examine(sign *harm.Sign, leftOut reading.Names, known facts) {
	if sign.Level == harm.Faint {
		j.hear(sign, nil, nil)
		return
	}
	inquiry := blame.Examine(j.Reading, j.usual, sign, leftOut)
	if sign == j.signs.Misses || sign == j.signs.Table { // a key would have a sign of its own
		inquiry.Culprits = slices.DeleteFunc(inquiry.Culprits, func(c blame.Culprit) bool { return c.Names.IsKey() })
	}
	hurting := func(s *harm.Sign) bool { return s.Burn > harm.Faint }
	if sign.Objective != nil && !slices.ContainsFunc(slices.Collect(maps.Values(j.Ailing)), hurting) { // with nobody else hurt, other requests are not in its way
		inquiry.Culprits = slices.DeleteFunc(inquiry.Culprits, func(c blame.Culprit) bool { return c.Names[0].Example.Under(j.Source) != sign.Place })
		if len(inquiry.Culprits) == 0 {
			inquiry.Suspects = nil
		}
	}
	j.conclude(sign, &inquiry, known)
}
