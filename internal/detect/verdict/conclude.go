package verdict

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/detect/blame"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// conclude gives a finding for each culprit, or one with none, unless the harm turns out to be no news.
func (j *judge) conclude(sign *harm.Sign, inquiry *blame.Inquiry, known facts) {
	if len(inquiry.Culprits) == 0 && sign.Ordinary.ID != 0 && sign.Strain == "" {
		inquiry.Culprits = blame.Name(j.Reading, j.usual, sign, sign.Ordinary, alert.ByOwnHarm, ownMeasure(sign.Signal)).Culprits
		known.hurts = alert.HurtsItself
	}
	culprits := inquiry.Culprits
	if len(culprits) == 0 {
		culprits = []blame.Culprit{{}}
	}
	for i := range culprits {
		victims := j.victims(sign, inquiry, culprits[i].Names, &known)
		f := j.find(sign, inquiry, &culprits[i], &victims, known)
		if f != nil {
			j.Findings = append(j.Findings, f)
		}
		if i == 0 {
			j.hear(sign, inquiry, &outcome{f, victims.Checks})
		}
	}
}

// victims says who else is hurt, by whatever kind of sign it is.
func (j *judge) victims(sign *harm.Sign, inquiry *blame.Inquiry, culprit reading.Names, known *facts) harm.Victims {
	byMisses := sign.Place == reading.Origin && sign.Burn == harm.Faint
	switch o := sign.Objective; {
	case known.hurts != "":
		return harm.Victims{Hurts: known.hurts}
	case known.as == reason.KeyPopular, byMisses && j.signs.SeesOrigin:
		return harm.Victims{Hurts: alert.HurtsNobody}
	case byMisses:
		return harm.Victims{Hurts: alert.HurtsUnknown, Harm: harm.MissHarm(sign, inquiry.Span), Affected: inquiry.Rate}
	case o != nil:
		return harm.ObjectiveVictims(j.Reading, sign, inquiry.Span)
	case known.as != "" && sign.Partition == nil:
		return harm.Victims{Hurts: alert.HurtsUnknown, Harm: &alert.Harm{Signal: alert.SignalCapacity, Now: sign.Share}}
	}
	var v harm.Victims
	if sign.Key == nil {
		v = harm.VictimsOf(j.Reading, j.usual, sign, culprit)
	}
	if inLog := sign.Strain == harm.Throttling && sign.FedSince == 0; sign.Firm(j.Source) && (v.Harm == nil || (!inLog && sign.Burn < harm.Opening)) {
		others := inquiry.Span.Load(sign.Place, func(one *reading.Row) bool { return !culprit.Has(one) }, measure.Requests)
		return harm.Victims{Hurts: alert.HurtsUnknown, Harm: new(harm.StrainHarm(j.Reading, j.usual, sign)), Affected: others}
	}
	return v
}

func (j *judge) find(sign *harm.Sign, inquiry *blame.Inquiry, c *blame.Culprit, v *harm.Victims, known facts) *Finding {
	f := &Finding{Opens: sign.Level == harm.Opening, Began: sign.Began, Exact: sign.Key != nil || sign == j.signs.Misses}
	f.Case = evidence.Case{
		Place: sign.Place, Partition: sign.Partition, Objective: sign.Objective, Hurts: v.Hurts, Harm: v.Harm, Affected: v.Affected,
		Names: c.Names, WorkMS: c.WorkMS, KeysUnseen: inquiry.KeysUnseen, Span: inquiry.Span, Until: sign.Until, Rate: inquiry.Rate, Served: inquiry.Served,
	}
	switch {
	case c.Names.IsKey():
		f.Key = cmp.Or(sign.Key, j.KeyOf(c.Names[0].Example))
		fallthrough
	case len(c.Names) > 0:
		f.Blame = &c.Figures
	default:
		f.Fault = inquiry.Fault
	}
	if f.Key != nil && !sign.Place.IsPartition() && !f.AtOrigin() {
		f.Partition = j.Owner(f.Key)
	}

	facts := j.factsOf(f, sign, inquiry, c, known)
	if f.Severity = facts.severity(); f.Severity == "" {
		return nil
	}
	f.Kind, f.Reason = facts.kind()
	if f.Fault != "" && f.Kind != alert.Overload && f.Kind != alert.HotPartition {
		f.Fault = alert.FaultLoad
	}
	f.Measure = measureOf(j.Reading, f, sign, c.Measure)
	ailing := j.Ailing[sign.Place]
	f.Queued = f.Pages() && f.Fault != alert.FaultNode && ailing != nil && ailing.Signal != alert.SignalMisses &&
		(ailing.Burn > harm.Faint || ailing.Strain == harm.Throttling)
	if sign.Burn == harm.Faint {
		f.FedSince = sign.FedSince
	}
	j.place(f)
	f.Usual, f.Lost = j.usualOf(f, sign), j.usual.Prompt.LostKeys(j.Reading)
	f.identify(j.Reading)
	return f
}

func (j *judge) factsOf(f *Finding, sign *harm.Sign, inquiry *blame.Inquiry, c *blame.Culprit, known facts) facts {
	known.scope, known.signal, known.strain, known.firm = sign.Place.Scope(), sign.Signal, sign.Strain, sign.Firm(j.Source)
	known.hurts, known.key, known.by, known.fault = f.Hurts, f.Key != nil, c.Figures.By, f.Fault
	known.timed = j.Source.Collected() || (j.Placed && sign.Usual.MeanMS > 0 && inquiry.Rate > 0 && sign.Burn == harm.Faint)
	known.ordinary = sign.Ordinary.ID != 0 && c.Names.Has(sign.Ordinary.Example)
	known.isMost = c.Figures.RequestShare >= j.Limits.BlameShare
	known.wide = j.Known == 1 || c.Elsewhere || (f.Fault == alert.FaultLoad && inquiry.Widespread)
	known.most = known.most || (j.Known == 1 && sign.Strain != "" && sign.Place.IsPartition())
	if !f.AtOrigin() || (f.Hurts == alert.HurtsNobody && sign.Burn > harm.Faint) {
		return known
	}
	if f.Key != nil && c.Names[0].Example.Is(summary.Miss) {
		known.cached = j.usual.Prompt.Served(f.Key.Name)
	}
	if known.surged = known.surged || inquiry.MissesSurged; known.surged {
		known.expired = harm.Expired(j.Reading, j.usual, inquiry.Span, c.Names)
	}
	return known
}

// place lists the places whose trouble a finding accounts for.
func (j *judge) place(f *Finding) {
	if f.Place != "" {
		f.Places = []reading.Place{f.Place}
	}
	if f.Partition != nil && f.Partition.Place() != f.Place {
		f.Places = append(f.Places, f.Partition.Place())
	}
	if !j.Placed && f.Place.IsPartition() { // a partition that only the feed names may be any key's
		f.Places = append(f.Places, reading.WholeSource)
	}
	if f.AtOrigin() || !f.Pages() {
		return
	}
	for _, sign := range j.signs.Partitions {
		whole := f.Place == reading.WholeSource
		if sign.Level > harm.Faint && (whole || sign.Place == f.Place || (f.Key == nil && !j.holdsFullKey(sign.Place))) {
			f.Strained++
		}
		if whole && len(f.Places) < MaxPlaces && !slices.Contains(f.Places, sign.Place) {
			f.Places = append(f.Places, sign.Place)
		}
	}
}

func (j *judge) usualOf(f *Finding, sign *harm.Sign) evidence.Usual {
	source := j.usual.In(j.Reading, reading.WholeSource)
	usual := evidence.Usual{Known: source.Known, Rate: sign.Usual.Rate, SourceRate: source.Rate}
	if f.Partition != nil {
		usual.P99MS = j.usual.Prompt.P99(j.Reading, f.Partition.Name)
	}
	switch _, known := j.usual.Prompt.UsualLookups(j.Reading); {
	case f.Key != nil:
		_, usual.Lookups = j.usual.Prompt.Key(f.Key.Name)
	case known && f.Kind != alert.HotPartition:
		usual.Lookups = j.usual.Prompt.Lookups
	}
	return usual
}
