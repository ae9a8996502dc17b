package notify

import (
	"cmp"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A gist is the part of a record whose change is worth a notification.
type gist struct {
	Lead     string     `json:"lead,omitempty"` // the id of the incident whose verdict this is
	Kind     alert.Kind `json:"kind"`
	Page     bool       `json:"page,omitempty"`
	Named    bool       `json:"named,omitempty"` // the lead is a page that names a cause, or another record's page does
	HasKey   bool       `json:"has_key,omitempty"`
	Cause    string     `json:"cause,omitempty"` // the change to undo
	Resolved bool       `json:"resolved,omitempty"`

	Joins      int `json:"joins,omitempty"`
	Worsenings int `json:"worsenings,omitempty"`

	Mitigated bool `json:"mitigated,omitempty"`
	NotEnough bool `json:"not_enough,omitempty"`
}

func (r *record) gist() gist {
	in := r.Latest
	g := gist{Lead: in.ID, Kind: in.Kind, Page: in.Severity == alert.Page, HasKey: in.Key != "", Resolved: r.Ended}
	g.Named, g.Joins, g.Worsenings = alertinfo.PagesWithCause(in) || r.Cause != "", r.Joins, r.Worsenings
	g.Mitigated, g.NotEnough = in.Mitigated, alertinfo.NotEnough(in)
	if change := cmp.Or(alertinfo.BlamedChange(in), alertinfo.BlamedChange(r.outermost)); change != nil {
		const maxCauseRunes = 64
		g.Cause = phrase.Printable(cmp.Or(change.ID, change.Title, "unnamed"), maxCauseRunes)
	}
	return g
}

// passLeadOn keeps it from being news that another member leads, when that is only because the last one no longer needs anyone.
func (r *record) passLeadOn() {
	for _, p := range r.Posts {
		told, last := &p.Told, r.member(p.Told.Lead)
		if p.Seq == 0 || told.Lead == r.Latest.ID || told.Joins != r.Joins || (last != nil && last.Paging && !last.Latest.Mitigated) {
			continue
		}
		g := r.gist()
		told.Lead, told.Kind, told.Named, told.HasKey, told.Cause = g.Lead, g.Kind, g.Named, g.HasKey, g.Cause
		told.Mitigated, told.NotEnough = told.Mitigated && g.Mitigated, told.NotEnough && g.NotEnough
	}
}

// News is what a gist adds to an earlier one, as the heading of a reply.
type news string

const (
	nowResolved news = "Resolved"
	nowAPage    news = "Now a page"
	causeFound  news = "Cause found"
	alsoFiring  news = "Also firing"
	newVerdict  news = "New verdict"
	newChange   news = "Linked to a change"
	muchWorse   news = "Much worse"
	mitigated   news = "Mitigated"
	notEnough   news = "The remedy is not enough"
	harmIsBack  news = "The harm is back"
)

// since is empty when there is nothing to say.
func (g gist) since(told gist) news {
	switch {
	case g.Resolved && told.Resolved:
		return ""
	case g.Resolved:
		return nowResolved
	case g.Page && !told.Page:
		return nowAPage
	case g.Named && !told.Named:
		return causeFound
	case g.Joins > told.Joins:
		return alsoFiring
	case g.Lead != told.Lead || g.Kind != told.Kind:
		return newVerdict
	case g.Cause != "" && g.Cause != told.Cause:
		return newChange
	case g.ofRemedy(told) != "":
		return g.ofRemedy(told)
	case g.Worsenings > told.Worsenings:
		return muchWorse
	}
	return ""
}

func (g gist) ofRemedy(told gist) news {
	switch {
	case g.Mitigated && !told.Mitigated:
		return mitigated
	case g.NotEnough && !told.NotEnough:
		return notEnough
	case told.Mitigated && !g.Mitigated:
		return harmIsBack
	}
	return ""
}
