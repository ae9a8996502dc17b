package incident

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A tracker applies one window's findings to the ledger: one cause, one incident.
type tracker struct {
	*Machine
	Step
	*verdict.Judgement
	r        *reading.Reading
	owners   map[*verdict.Finding]*incident
	absorbed map[reading.Ref][]summary.Absorbed
}

// Track brings the incidents up to date with a window's findings. It returns what the window must not teach.
func (m *Machine) Track(r *reading.Reading, judged *verdict.Judgement, step Step) baseline.Trouble {
	t := tracker{Machine: m, Step: step, Judgement: judged, r: r, owners: map[*verdict.Finding]*incident{}, absorbed: evidence.AbsorbedByKey(r)}
	for _, in := range t.Ledger.Open {
		in.backed = slices.ContainsFunc(t.Findings, func(f *verdict.Finding) bool { return f.Until == r.End && says(f, in) })
		in.heard = false
		t.weighDemand(in)
	}
	for _, f := range t.Findings {
		if f.Pages() && f.Until == r.End && r.Basis != reading.Partial {
			t.Ledger.Flares.Note(f.Subject, r)
		}
		t.assign(f)
	}
	for _, in := range slices.Clone(t.Ledger.Open) {
		if r.Basis != reading.Partial { // which will be judged again
			in.Toll, in.Lull = t.toll(in, &in.Latest, in.LastHot), t.toll(in, &in.Latest, r.End)
			in.reading = t.readingOf(in)
		}
		t.followTreatment(in)
		switch {
		case r.Start < in.LastHot, !t.canShowCalm(in):
		case step.Dearth == LongDearth:
			t.resolve(in, reason.Thin)
		default:
			t.cool(in)
		}
	}
	t.Ledger.Closed = slices.DeleteFunc(t.Ledger.Closed, func(in *incident) bool {
		return time.Duration(r.End-in.LastHot) > max(t.Limits.ReopenWithin, longestCalm)
	})
	return t.trouble()
}

// assign gives a finding to the incident that has its cause, or else to one that takes it in, or else opens one.
func (t *tracker) assign(f *verdict.Finding) {
	for _, claims := range []func(*incident) bool{
		func(in *incident) bool { return in.pages() && in.Subject == f.Subject },
		func(in *incident) bool { return in.pages() && t.sameCause(f, in) },
		func(in *incident) bool { return t.sameCause(f, in) },
		func(in *incident) bool { return overlap(f.Places, in.Places) && t.takesIn(f, in) },
		func(in *incident) bool { return t.takesIn(f, in) },
	} {
		if in := t.Ledger.find(claims); in != nil {
			t.join(in, f)
			return
		}
	}
	if f.Opens && f.Until == t.r.End && !t.echo(f) {
		t.open(f)
	}
}

// join continues an incident. Of the findings that differ from its verdict, only the clearest is heard.
func (t *tracker) join(in *incident, f *verdict.Finding) {
	t.owners[f] = in
	if (in.pages() && !f.Pages()) || t.echo(f) { // the cause goes on, but no longer hurts others
		return
	}
	in.heat(f.Until)
	in.cover(f.Places)
	switch {
	case reading.Moment(t.r.End).Before(in.Latest.At), f.Until < t.r.End: // an early judgement has told of a later window, or this one is a lull
	case says(f, in):
		if !in.heard && t.r.Basis != reading.Partial { // which may lack the challenger's records
			in.Challenger = challenger{}
		}
		in.heard = in.heard || f.Key == nil || !t.gone(f.Subject, f.Blame)
		t.refresh(in, f)
	case !in.heard && !in.held:
		t.challenge(in, f)
	}
}

// A challenger is a verdict that may come to replace an incident's.
type challenger struct {
	Verdict string `json:"verdict"`
	Since   int64  `json:"since"`
	Until   int64  `json:"until"`
}

func (t *tracker) challenge(in *incident, f *verdict.Finding) {
	needed := t.leadNeeded(f, in)
	if needed >= challenge && (in.backed || t.passed(f)) {
		return
	}
	c := &in.Challenger
	if c.Verdict != verdictName(f) || time.Duration(t.r.Start-c.Until) > longestLull {
		*c = challenger{Verdict: verdictName(f), Since: t.r.Start}
	}
	c.Since, c.Until, in.heard = min(c.Since, t.r.Start), max(c.Until, t.r.End), true
	vacant := t.Ledger.find(func(other *incident) bool { return other != in && other.Subject == f.Subject && other.pages() }) == nil
	switch {
	case time.Duration(t.r.End-c.Since) < needed, !f.Opens, !vacant:
	case t.renames(f, in):
		t.rename(in, f)
	default:
		t.adopt(in, f, c.Since)
	}
}

// passed reports a culprit that is still blamed for the last minutes, though it has gone.
func (t *tracker) passed(f *verdict.Finding) bool {
	return f.Blame != nil && goneBy*t.r.Now().Load(reading.WholeSource, f.Names.Has, measure.Requests) < f.Blame.Rate
}

// echo reports strain that only the feed shows, in samples of a time that a
// clearer page has accounted for. A slow feed goes on telling of a key that has gone.
func (t *tracker) echo(f *verdict.Finding) bool {
	return f.FedSince != 0 && f.Key == nil && slices.ContainsFunc(slices.Concat(t.Ledger.Open, t.Ledger.Closed), func(in *incident) bool {
		return in.pages() && in.clarity() > f.Clarity() && in.Upheld > f.FedSince && f.Kind != alert.Overload && overlap(f.Places, in.Places)
	})
}

// canShowCalm is false where the trouble may go on in records that this window lacks.
func (t *tracker) canShowCalm(in *incident) bool {
	return t.r.Basis == reading.Whole && !t.Rejecting && t.Dearth != InDearth && !overlap(in.Places, t.OutOfSight)
}

// cool counts a window towards an incident's end.
func (t *tracker) cool(in *incident) {
	unseen := time.Duration(t.r.Start - max(t.Watermark, in.LastHot))
	if in.Calm += t.Limits.Window + min(max(unseen, 0), longestLull); in.Calm >= t.calmNeeded(in) {
		t.resolve(in, "")
	}
}

func (m *Machine) calmNeeded(in *incident) time.Duration { return max(m.Limits.ResolveAfter, in.Hold) }

// trouble lists what is blamed, and where pages are open. One that is mitigated, calm or a day old lets its places learn again.
func (t *tracker) trouble() baseline.Trouble {
	trouble := baseline.Trouble{Subjects: map[reading.Ref]bool{}, Ailing: map[reading.Place]bool{}, Slight: true}
	for place, sign := range t.Ailing {
		trouble.Ailing[place], trouble.Pending = true, trouble.Pending || sign.MayGrowLong()
		trouble.Slight = trouble.Slight && !sign.IsLarge()
	}
	for _, f := range t.Findings {
		trouble.Subjects[f.Subject] = trouble.Subjects[f.Subject] || f.Pages() || f.Reason == reason.KeyPopular
	}
	if i := slices.IndexFunc(t.Ledger.Closed, (*incident).pages); i >= 0 {
		trouble.Ended = t.Ledger.Closed[i].LastHot
	}
	for _, in := range t.Ledger.Open {
		if !in.pages() {
			continue
		}
		if reading.Moment(t.r.End).Sub(in.Latest.StartedAt) > longestTrouble {
			delete(trouble.Subjects, in.Subject)
			for _, place := range in.Places {
				delete(trouble.Ailing, place)
			}
			continue
		}
		if trouble.Subjects[in.Subject], trouble.Subjects[in.chief()] = true, true; !in.Latest.Mitigated {
			trouble.Places = append(trouble.Places, in.Places...)
		}
	}
	return trouble
}
