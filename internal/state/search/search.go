// Package search finds keys, groups, partitions and incidents by part of a name, in the present and the history.
package search

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	maxMatches, maxIncidents = 100, 20
	maxSpells                = 2000 // the latest
	week                     = 7 * 24 * time.Hour
)

// A Match is a subject whose name fits.
type Match struct {
	Source string
	subject.Subject
	LastSeen  time.Time
	Present   bool // in the latest window
	Incidents int

	fit fit
}

// A Result has the best matches first.
type Result struct {
	// Text is what was typed or, if that is a key that is redacted, its name as it may be shown.
	Text      string
	Matches   []Match
	Incidents []alert.Incident // by their ids
	More      bool             // some did not fit
}

// Exact reports that the text is the whole name of all that was found, which is one thing.
func (r Result) Exact() bool {
	if len(r.Matches)+len(r.Incidents) != 1 {
		return false
	}
	return len(r.Matches) == 1 && r.Matches[0].fit == wholeName || len(r.Incidents) == 1 && queryOf(r.Text).fitOfID(r.Incidents[0].ID) == wholeName
}

// Find looks through the sources for what someone has typed.
func Find(text string, sources []status.Source, p *policy.Policy, past history.History, now time.Time) Result {
	result, q := Result{Text: text}, queryOf(text)
	for _, source := range sources {
		f := finder{query: q, source: source.Source, matches: map[subject.Subject]*Match{}}
		if declared, err := p.Source(source.Source); err == nil {
			f.stored, _ = phrase.SpellKey(place.Key(declared, p.Secret(), strings.TrimSpace(text)))
		}
		for seen := range Sightings(source, past, now) {
			f.note(seen)
		}
		for _, m := range f.matches {
			result.Matches = append(result.Matches, *m)
			if f.isStored(m.Subject) {
				result.Text = f.stored
			}
		}
		slices.SortFunc(result.Matches, better)
		result.More = result.More || f.full || len(result.Matches) > maxMatches
		result.Matches = result.Matches[:min(len(result.Matches), maxMatches)]
		result.addIncidents(q, source, past, now)
	}
	return result
}

func better(x, y Match) int {
	return cmp.Or(int(y.fit-x.fit), min(y.Incidents, 1)-min(x.Incidents, 1), y.LastSeen.Compare(x.LastSeen),
		len(x.Name)-len(y.Name), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Source, y.Source), cmp.Compare(x.ID(), y.ID()))
}

func (r *Result) addIncidents(q query, source status.Source, past history.History, now time.Time) {
	add := func(in alert.Incident) {
		switch {
		case slices.ContainsFunc(r.Incidents, func(other alert.Incident) bool { return other.ID == in.ID }):
		case len(r.Incidents) < maxIncidents:
			r.Incidents = append(r.Incidents, in)
		default:
			r.More = true
		}
	}
	for _, mention := range past.Incidents.Mentions(source.Source, past.Stories, now) {
		if q.fitOfID(mention.ID) == noFit {
			continue
		}
		if in, found := past.Incidents.Latest(mention.ID, now); found {
			add(in)
		}
	}
	for _, in := range source.Incidents { // which may have been heard of first
		if q.fitOfID(in.ID) != noFit {
			add(in)
		}
	}
}

// A finder searches one source.
type finder struct {
	query
	source  string
	stored  string // the typed text as a key, after any redaction
	matches map[subject.Subject]*Match
	full    bool
}

func (f *finder) isStored(s subject.Subject) bool { return s.Of == subject.OfKey && s.Name == f.stored }

func (f *finder) note(seen Sighting) {
	m := f.matches[seen.Subject]
	if m == nil {
		fit := f.fitOf(seen.Subject)
		if f.isStored(seen.Subject) {
			fit = wholeName
		}
		if fit == noFit {
			return
		}
		// A whole name is taken a while longer, however long ago it was seen.
		if len(f.matches) >= 2*maxMatches || len(f.matches) >= maxMatches && fit != wholeName {
			f.full = true
			return
		}
		m = &Match{Source: f.source, Subject: seen.Subject, fit: fit}
		f.matches[seen.Subject] = m
	}
	m.Present = m.Present || seen.present
	if seen.inIncident {
		m.Incidents++
	}
	if seen.at.After(m.LastSeen) {
		m.LastSeen = seen.at
	}
}

// A Sighting is one mention of a subject.
type Sighting struct {
	subject.Subject
	at                  time.Time
	present, inIncident bool
}

// Sightings goes through all that is known of a source: the present, then its incidents, its roll-ups and its spells, each from the latest.
func Sightings(source status.Source, past history.History, now time.Time) iter.Seq[Sighting] {
	return func(yield func(Sighting) bool) {
		more := true
		each := func(subjects []subject.Subject, seen Sighting) {
			for _, seen.Subject = range subjects {
				more = more && yield(seen)
			}
		}
		each(subject.Listed(&source.Snapshot), Sighting{at: source.At, present: source.State == status.Live})
		for _, mention := range past.Incidents.Mentions(source.Source, past.Stories, now) {
			each(mention.Named, Sighting{at: mention.LastSeen, inIncident: true})
		}
		for _, in := range source.Incidents {
			each(subject.NamedBy(&in), Sighting{at: in.At})
		}
		for r := range past.Loads.Since(source.Source, time.Time{}, now) {
			if each(subject.Listed(&r.Peak), Sighting{at: r.Peak.At}); !more {
				return
			}
		}
		ended, _ := past.Harm.Near(source.Source, now, week, maxSpells, now)
		for _, spell := range slices.Backward(append(ended, source.Spells...)) {
			each(subject.InSpell(&spell), Sighting{at: spell.Until})
		}
	}
}
