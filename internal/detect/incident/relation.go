package incident

import (
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect/verdict"
)

// A relation is what a finding has to do with an open incident.
type relation string

const (
	unrelated relation = "unrelated"
	continues relation = "continues" // the same verdict on the same cause
	revises   relation = "revises"   // a clearer verdict, or what has followed in the same place
	renames   relation = "renames"   // the hot key has a new name
	blurs     relation = "blurs"     // the cause goes on, but this window shows less of it
	subsides  relation = "subsides"  // the cause goes on, but no longer hurts others
	outlasts  relation = "outlasts"  // trouble in the incident's place, which its cause may have left behind
)

// facts are all that decides a finding's relation to an incident.
type facts struct {
	subject  verdict.Subject
	culprits []verdict.Subject
	family   verdict.Subject // of its key
	rule     string
	places   []verdict.Place

	kind        alert.Kind
	clarity     verdict.Clarity
	pages       bool
	byShare     bool
	young       bool // it is too new to tell from a change of name
	mayBeVictim bool
	// began is when the harm behind it did, or 0 if it rests on one window.
	began int64
	// standsAlone is for a verdict that is no sign of its place's trouble, such as a table's limit.
	standsAlone bool
	active      bool // its key has requests in this window
}

func (f *facts) isKey() bool { return f.clarity >= verdict.KeyNamed }

// byCause relates a finding to an incident by what they blame.
func byCause(f *facts, in *incident) relation {
	if f.isKey() && in.isKey() && f.subject != in.Subject {
		return byName(f, in)
	}
	sameCulprit := overlap(f.culprits, in.Culprits) && !in.held
	// A key that keeps changing its name shows as a family in some windows.
	sameFamily := in.hotLately && !in.held && (!in.seen || in.Renamed || f.young) && (slices.Contains(in.Culprits, f.family) || slices.Contains(f.culprits, in.Family))
	if f.subject != in.Subject && !sameCulprit && !sameFamily {
		return unrelated
	}

	switch clearer := f.clarity - in.clarity(); {
	case !f.pages && in.pages():
		return subsides
	case f.pages && !in.pages(), clearer > 0:
		return revises
	case clearer < 0:
		return blurs
	case f.kind != in.Latest.Kind:
		return changeOfKind(f)
	case f.subject != in.Subject: // the same culprit, and for now another of its partitions is the worst
		return blurs
	case len(f.culprits) > 0 && !f.isKey() && !slices.Contains(in.Culprits, f.culprits[0]):
		return revises
	}
	return continues
}

// byName tells a hot key's new name from a second hot key.
func byName(f *facts, in *incident) relation {
	former := slices.Contains(in.Culprits, f.subject)
	sibling := f.family != "" && f.family == in.Family && f.rule == in.rule() && in.hotLately
	switch {
	case !former && !sibling, f.pages && !in.pages(), in.held:
		return unrelated
	case f.active && in.keyGone && f.pages == in.pages():
		return renames
	case f.active && !in.keyGone && !f.young && !in.Renamed: // two keys that are hot at once are two incidents
		return unrelated
	case f.pages: // one name's backlog is still draining, or the other is about to go
		return blurs
	}
	return subsides
}

// changeOfKind decides between verdicts that say as much as each other.
func changeOfKind(f *facts) relation {
	spread := f.kind == alert.Overload
	// As an overload ends, some partition is the last to recover. One that has more load than the others is news.
	narrowed := f.kind == alert.HotPartition && f.clarity == verdict.LoadAtFault
	if spread || narrowed {
		return revises
	}
	return blurs
}

// byPlace relates a finding to an incident with another cause, by where the harm is.
func byPlace(f *facts, in *incident) relation {
	if f.standsAlone || !overlap(f.places, in.Places) {
		return unrelated
	}
	explained, clearer := f.clarity >= verdict.GroupNamed, f.clarity-in.clarity()
	switch {
	case in.held && explained: // its own key still needs its remedy
		return unrelated
	case !in.pages(): // a busy node's notice becomes the page for what keeps it busy
		if f.pages && in.clarity() == verdict.NodeAtFault && !in.seen {
			return revises
		}
		return unrelated
	case !f.pages && explained:
		return unrelated
	case !f.pages:
		return subsides
	case !explained && clearer < 0:
		return byAftermath(f, in)
	case f.byShare && in.clarity() >= verdict.KeyNamed: // with the culprit gone, the next key is most of what is left
		return outlasts
	case f.mayBeVictim && f.began <= in.LastHot && !in.opened: // while an origin is slow, popular keys pile up misses
		return outlasts
	case in.seen: // both causes are there at once
		return unrelated
	case f.isKey() && in.isKey() && (f.rule != in.rule() || !in.keyGone):
		return unrelated
	case clearer == 0 && !explained && f.kind == in.Latest.Kind:
		return blurs
	case clearer == 0 && !explained:
		return changeOfKind(f)
	}
	return revises
}

// byAftermath is for harm with no culprit beside an incident that has one.
func byAftermath(f *facts, in *incident) relation {
	beyond := slices.ContainsFunc(f.places, func(place verdict.Place) bool {
		return place != verdict.WholeSource && !slices.Contains(in.Places, place)
	})
	if f.clarity == verdict.LoadAtFault && beyond { // more load where the culprit never was
		return unrelated
	}
	return outlasts
}
