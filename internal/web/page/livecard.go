package page

import (
	"net/url"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/links"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
)

// An older update's load is given with its time.
const freshFor = 15 * time.Second

type anchor struct{ Text, Link string }

func incidentLink(root, id string) string { return root + "incidents/" + url.PathEscape(id) }

// card shows an incident as it stands now, on a page that finds the status page at root.
func (l Live) card(in alert.Incident, source status.Source, root string) card {
	clock := l.clock()
	c := cardOf(in, clock, linker{root, in.Source})
	c.Live, c.Handling, c.Links = true, l.handling(&in), l.linksOf(&in)
	c.Page = anchor{"Acknowledge or silence", incidentLink(root, in.ID)}
	if in.Previous != nil {
		c.Previous = anchor{wording.Recurs(&in), incidentLink(root, in.Previous.ID)}
	}
	for _, r := range in.Related {
		c.Related = append(c.Related, anchor{phrase.Line(wording.Relation(r)), incidentLink(root, r.ID)})
	}
	c.Caveats = append(c.Caveats, handlingOf(&in)...)
	switch {
	case in.State == alert.Resolved:
		// Its rate is now the calm one, which no longer goes with its evidence.
		c.Tone, c.Badge, c.Load, c.Gauges = toneResolved, "resolved", wording.Peak(&in, in.Evidence.PeakRate), nil
		c.Page.Text = "What happened"
	case source.State == status.Stale:
		c.Tone, c.Badge = toneUnknown, "stale"
		c.When = wording.LastSeen(&in, source.Published, clock)
	default:
		c.When = wording.Since(&in, clock)
		c.bringUpToDate(&in, source, clock)
	}
	return c
}

// bringUpToDate sets the latest window beside an update, which comes only when there is news.
func (c *card) bringUpToDate(in *alert.Incident, source status.Source, clock phrase.Clock) {
	cooling := slices.IndexFunc(source.Cooling, func(c status.Cooling) bool { return c.ID == in.ID })
	if in.Mitigated {
		c.Load = ""
	}
	if cooling < 0 && clock.Now.Sub(in.At) <= freshFor {
		return
	}
	if c.Load != "" {
		c.Load += " at " + clock.Format(in.At)
	}
	c.Present = presentLoad(in, source)
	if cooling >= 0 {
		c.Badge += ", cooling"
		c.Cooled, c.Gauges = wording.Cooled(source.Cooling[cooling], clock), nil
	}
}

func presentLoad(in *alert.Incident, source status.Source) string {
	m, err := measure.Parse(in.Measure)
	if err != nil || in.Key == "" || source.State != status.Live {
		return ""
	}
	if demand, _ := source.DemandOf(in.ID); len(demand.Absorbed) > 0 {
		return "Now " + phrase.Line(wording.Absorbed(demand.Absorbed, demand.Rate, "requests")) + "."
	}
	if alertinfo.RateIsWork(in) {
		return presentWork(in, source.WorkKeys, source.Work)
	}
	if m == measure.Time { // which has waiting in it
		return ""
	}
	row, listed := source.Bounds(in.Key, in.KeyBase64, m)
	if listed || row.High == 0 {
		return "The key now has " + phrase.Line(wording.LoadOf(in, row.Low)) + "."
	}
	return "The key now has at most " + phrase.Line(wording.LoadOf(in, row.High)) + "."
}

// presentWork has no bound for a key that is not listed, since work is estimated from a sample.
func presentWork(in *alert.Incident, keys []status.Key, all float64) string {
	i := slices.IndexFunc(keys, func(k status.Key) bool { return k.Key == in.Key && k.KeyBase64 == in.KeyBase64 })
	switch {
	case i >= 0:
		return "The key now has " + phrase.Percent(measure.Share(keys[i].Low, all)) + " of the source's work."
	case len(keys) > 0:
		return "The key is not now among the top keys by work."
	}
	return ""
}

// handling names everyone who is on an incident, and who has silenced it.
func (l Live) handling(in *alert.Incident) (lines []string) {
	for _, ack := range l.Decisions.InForce(in) {
		if in.Acknowledged != nil && ack != *in.Acknowledged && !ack.At.After(in.Acknowledged.At) {
			lines = append(lines, wording.Acknowledged(&ack))
		}
	}
	return append(lines, wording.Handling(in)...)
}

func handlingOf(in *alert.Incident) (words []string) {
	if in.Acknowledged != nil {
		words = append(words, "acknowledged")
	}
	if in.Silenced != nil {
		words = append(words, "silenced")
	}
	return words
}

func (l Live) linksOf(in *alert.Incident) []anchor {
	anchors := []anchor{{"Grafana", links.Dashboard(l.Policy.Notify.GrafanaURL, in, links.AnyLength)}}
	if alertinfo.RuleInForce(in).Runbook == "" { // or it stands with the steps
		anchors = append(anchors, anchor{"Runbook", links.Runbook(l.Policy.Notify.RunbookURL, in)})
	}
	return slices.DeleteFunc(anchors, func(a anchor) bool { return a.Link == "" })
}
