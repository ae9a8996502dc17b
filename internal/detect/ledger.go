package detect

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/summary"
)

const (
	maxOpenIncidents = 250
	maxOpenNotices   = 50 // so that notices never keep a page out
	maxPlacesCovered = 64
	// A gap between windows counts as calm up to this long. A longer one is missing data.
	maxCalmGap = 10 * time.Second
)

// ledger decides which incident each finding belongs to: one cause, one incident.
type ledger struct {
	Open           []*incident      `json:"open"`
	Resolved       []alert.Incident `json:"resolved"` // the latest, newest first
	Streaks        streaks          `json:"streaks"`
	PartialStreaks streaks          `json:"partial_streaks"` // over early judgements, which run ahead
	Flares         flares           `json:"flares"`
}

type incident struct {
	Latest  alert.Incident `json:"latest"` // as last published
	Subject subject        `json:"subject"`
	Places  []string       `json:"places"` // whose strain it accounts for
	LastHot int64          `json:"last_hot"`
	Calm    time.Duration  `json:"calm"`   // seen in whole windows since
	Upheld  int64          `json:"upheld"` // when its verdict last held, and not just a blunter one
	Peak    float64        `json:"peak"`
	// Onset is the traffic that changes are ranked against. It is fixed once a
	// whole window has had enough of it, so that later noise blames nothing.
	Onset      correlate.Subject `json:"onset"`
	OnsetFixed bool              `json:"onset_fixed"`

	heir      *finding // a blunter finding of this window that would fire, if the incident were not open
	unsettled bool     // such a finding has not yet lasted
}

func newLedger() ledger { return ledger{Flares: flares{}} }

func (l *ledger) find(matches func(*incident) bool) *incident {
	if i := slices.IndexFunc(l.Open, matches); i >= 0 {
		return l.Open[i]
	}
	return nil
}

// A tracker applies one window's findings to the ledger.
type tracker struct {
	*Detector
	*ledger
	r       *reading
	streaks streaks
	present map[subject]bool
}

func (d *Detector) track(r *reading, findings []*finding) {
	t := tracker{Detector: d, ledger: &d.state.Ledger, r: r, present: map[subject]bool{}}
	switch c := &d.state.Clock; {
	case r.basis != partial:
		t.Streaks = t.Streaks.next(r, findings)
		t.streaks = t.Streaks
	case c.PartialBefore > c.Watermark:
		t.PartialStreaks = t.PartialStreaks.next(r, findings)
		t.streaks = t.PartialStreaks
	default:
		t.PartialStreaks = t.Streaks.next(r, findings)
		t.streaks = t.PartialStreaks
	}
	for _, f := range findings {
		if s := f.subject(); !t.present[s] && r.basis != partial && f.severity == alert.Page {
			t.Flares.note(s, r)
		}
		t.present[f.subject()] = true
	}
	for _, f := range findings {
		t.assign(f)
	}
	for _, in := range slices.Clone(t.Open) {
		if r.basis == whole && r.start >= in.LastHot && !d.state.Supply.Rejecting {
			t.cool(in)
		}
		in.heir, in.unsettled = nil, false
	}
}

func (t *tracker) assign(f *finding) {
	lasted, about := t.streaks.lasted(t.r, f), f.subject()
	if own := t.find(func(in *incident) bool { return in.Subject == about }); own != nil {
		t.follow(own, f, lasted)
		return
	}
	if t.echo(f) {
		return
	}
	placeRun := t.streaks[f.place()]
	switch owner := t.ownerOf(f); {
	case owner == nil && lasted:
		if vaguer := t.overloadBefore(f); vaguer != nil {
			t.adopt(vaguer, f)
		} else {
			t.begin(f, t.streaks[f.streakName()].Start)
		}
	case owner == nil:
		if f.severity == alert.Page && placeRun.Pages >= 2*t.r.windowsToFire() && t.overloadOn(f.place()) == nil {
			t.begin(f, placeRun.Start)
		}
	case owner.Latest.Kind == alert.HotPartition && f.key != nil && !t.present[owner.Subject]:
		t.follow(owner, f, lasted)
	case lasted && t.separateCause(owner, f):
		t.begin(f, t.streaks[f.streakName()].Start)
	case lasted:
		owner.heir = f
	case f.key == nil:
		owner.unsettled = f.severity == alert.Page
	case f.key != nil && placeRun.Pages >= t.r.windowsToFire():
		owner.heat(t.r) // one key after another
	}
}

// follow applies a finding to the incident that it continues or sharpens.
func (t *tracker) follow(in *incident, f *finding, lasted bool) {
	sharper := sharpness(f.kind) - sharpness(in.Latest.Kind)
	switch {
	case f.severity == alert.Notice && in.Latest.Severity == alert.Page:
	case sharper < 0 && lasted && t.r.basis == whole && t.r.end-in.Upheld >= int64(max(t.r.limits.ResolveAfter, t.r.limits.Window)):
		t.adopt(in, f)
	case sharper < 0:
		in.heat(t.r)
	case sharper == 0 && f.severity == in.Latest.Severity:
		t.refresh(in, f)
	case lasted:
		t.adopt(in, f)
	default:
		in.heat(t.r)
	}
}

// echo reports strain that only the feed shows, in samples of a time that a
// sharper page has accounted for. A slow feed goes on telling of a key that has gone.
func (t *tracker) echo(f *finding) bool {
	if f.key != nil || f.partition == nil || f.reason == mostStrained && t.r.known > 2 {
		return false
	}
	news := func(p *partition) bool {
		accounts := func(in *alert.Incident, until int64) bool {
			there := in.Partition == p.name || !t.r.placed && in.Key != ""
			return there && in.Severity == alert.Page && sharpness(in.Kind) > sharpness(f.kind) && until > p.fedSince
		}
		return p.fedSince == 0 || t.find(func(in *incident) bool { return accounts(&in.Latest, in.LastHot) }) == nil &&
			!slices.ContainsFunc(t.Resolved, func(in alert.Incident) bool { return accounts(&in, in.EndedAt.UnixNano()) })
	}
	return !news(f.partition) && !slices.ContainsFunc(f.strained, news)
}

// ownerOf returns the open incident that already accounts for the strain behind a finding.
func (t *tracker) ownerOf(f *finding) *incident {
	if f.reason == keyPopular || f.reason == tableAtCapacity || f.reason == mostStrained && t.r.known > 2 {
		return nil
	}
	at := func(place string) *incident {
		return t.find(func(in *incident) bool {
			return in.Latest.Kind != alert.Overload && (in.Latest.Severity == alert.Page || f.key != nil) &&
				(slices.Contains(in.Places, place) || !t.r.placed && slices.Contains(in.Places, wholeSource))
		})
	}
	if f.place() == "" || slices.ContainsFunc(f.strained, func(p *partition) bool { return at(placeOf(p)) == nil }) {
		return nil
	}
	return at(f.place())
}

func (t *tracker) overloadOn(place string) *incident {
	return t.find(func(in *incident) bool { return in.Latest.Kind == alert.Overload && slices.Contains(in.Places, place) })
}

// overloadBefore returns the overload that a finding has just taken the place of.
func (t *tracker) overloadBefore(f *finding) *incident {
	in, began := t.overloadOn(f.place()), t.streaks[f.streakName()].Start
	if in == nil || f.severity != alert.Page || t.present[in.Subject] || began-in.LastHot > int64(t.r.limits.FireAfter) {
		return nil
	}
	return in
}

// separateCause reports that a finding would stand even without the owner's subject.
func (t *tracker) separateCause(owner *incident, f *finding) bool {
	if f.key != nil {
		return !f.byShare
	}
	if owner.Latest.Key == "" || f.partition == nil {
		return false
	}
	rest := f.partition.logged
	if key := t.r.keyOf(owner.Subject); key != nil {
		for m := range rest {
			rest[m] -= min(key.High[m], rest[m])
		}
	}
	return t.r.atCapacity(&rest, &t.r.capacity)
}

func (r *reading) keyOf(s subject) *summary.Key {
	if i := slices.IndexFunc(r.keys, func(key summary.Key) bool { return keySubject(key.Name) == s }); i >= 0 {
		return &r.keys[i]
	}
	return nil
}

func (in *incident) heat(r *reading) {
	if r.end > in.LastHot {
		in.LastHot, in.Calm = r.end, 0
	}
}

func (t *tracker) cool(in *incident) {
	unseen := time.Duration(t.r.start - max(t.state.Clock.Watermark, in.LastHot))
	switch in.Calm += t.r.limits.Window + min(max(unseen, 0), maxCalmGap); {
	case in.Calm < t.r.limits.ResolveAfter:
	case in.heir != nil && in.heir.severity == alert.Page && t.vacant(in, in.heir.subject()):
		t.adopt(in, in.heir)
	case in.unsettled && in.Calm < t.r.limits.ResolveAfter+2*t.r.limits.FireAfter:
	default:
		t.resolve(in)
	}
}

func (t *tracker) vacant(except *incident, s subject) bool {
	return t.find(func(in *incident) bool { return in != except && in.Subject == s }) == nil
}

func placesOf(f *finding) (places []string) {
	for _, p := range f.strained[:min(len(f.strained), maxPlacesCovered)] {
		places = append(places, placeOf(p))
	}
	if places == nil && f.place() != "" && f.reason != keyPopular {
		return []string{f.place()}
	}
	return places
}

// troubled lists what has a finding or an open incident.
func (d *Detector) troubled(findings []*finding) trouble {
	troubled := trouble{subjects: map[subject]bool{}, places: map[string]bool{}}
	note := func(s subject, places []string) {
		troubled.subjects[s] = true
		for _, place := range places {
			troubled.places[place] = true
		}
	}
	for _, f := range findings {
		note(f.subject(), placesOf(f))
	}
	for _, in := range d.state.Ledger.Open {
		note(in.Subject, in.Places)
	}
	return troubled
}
