package incident

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	// A remedy gets this long to reach every client, and the store to work off its queue.
	timeToWork = 10 * time.Second
	// A remedy that no rule has switched on is taken for a lasting fix after this long.
	unaskedFor  = time.Hour
	maxSwitches = 40
)

// A treatment follows what clients do about an incident's key.
type treatment struct {
	RuleMark uint32 `json:"rule_mark,omitempty"`
	// Harmful is the demand, in requests a second, that would bring the harm back.
	Harmful float64 `json:"harmful,omitempty"`
	// Runs of windows: with some demand absorbed, with harm, and without.
	Relieved time.Duration `json:"relieved,omitempty"`
	Harmed   time.Duration `json:"harmed,omitempty"`
	Unharmed time.Duration `json:"unharmed,omitempty"`
	// Demand is that of the latest whole window.
	Demand   float64            `json:"demand,omitempty"`
	Absorbed []alert.Absorption `json:"absorbed,omitempty"`
}

// An outcome is what has come of a remedy.
type outcome string

const (
	untreated outcome = "untreated" // or it is too soon to tell
	mitigated outcome = "mitigated"
	notEnough outcome = "not enough"
)

func outcomeOf(in *alert.Incident) outcome {
	switch {
	case in.Mitigated:
		return mitigated
	case alertinfo.NotEnough(in):
		return notEnough
	}
	return untreated
}

func (in *incident) key() *summary.Key {
	return &summary.Key{Name: status.ExactKey(&in.Latest), RuleMark: in.Treatment.RuleMark}
}

// weighDemand holds an incident open while a remedy is all that keeps its key from doing harm.
func (t *tracker) weighDemand(in *incident) {
	in.demand, in.held = evidence.Demand{}, false
	if !in.isKey() {
		return
	}
	in.demand = evidence.DemandOf(t.r, in.Subject, t.absorbed[in.Subject])
	if !in.demand.Relieved() {
		return
	}
	in.Treatment.RuleMark = in.demand.RuleMark
	if in.Treatment.Harmful == 0 { // only now that clients count them are its requests known
		const part = 0.25
		in.Treatment.Harmful = part * in.demand.Rate
	}
	lasting := len(in.Latest.Apply) == 0 && in.Treatment.Relieved > unaskedFor
	in.held = in.demand.Rate >= in.Treatment.Harmful && !lasting
}

// carryTreatment brings what is known of the remedies into a new description of the incident.
func (t *tracker) carryTreatment(in *incident, f *verdict.Finding, next *alert.Incident) {
	last := &in.Latest
	if f.Key == nil {
		in.Treatment, in.demand, in.held = treatment{}, evidence.Demand{}, false
		return
	}
	if next.Key != last.Key || next.KeyBase64 != last.KeyBase64 {
		in.demand = evidence.DemandOf(t.r, f.Subject, t.absorbed[f.Subject])
		in.Treatment, in.held = treatment{Demand: in.demand.Rate}, false
		last = &alert.Incident{}
	}
	in.Treatment.RuleMark = f.Key.RuleMark
	if in.Treatment.Harmful == 0 {
		in.Treatment.Harmful = evidence.HarmfulRate(t.r, next, &in.demand)
	}
	next.Remedies = last.Remedies
	next.Mitigated = last.Mitigated && next.Severity == last.Severity && !t.showsHarm(in, last)
	next.Mitigation = last.Mitigation
	t.measureMitigation(in, next, outcomeOf(last) == notEnough)
}

// followTreatment publishes an update when a remedy has worked or failed, or the policy has switched one.
func (t *tracker) followTreatment(in *incident) {
	if in.held {
		in.heat(t.r.End)
	}
	if !in.isKey() || t.r.Basis == reading.Partial {
		return
	}
	in.Treatment.Demand, in.Treatment.Absorbed = in.demand.Rate, in.demand.Absorbed
	own := t.ownFinding(in)
	condition := t.conditionOf(in, &in.Latest)
	other := t.otherCulprit(in)
	if !in.pages() || other != "" {
		condition.Unwell, condition.Troubled = false, false
	}
	blamedNow := own != nil && own.Until == t.r.End
	hurtsNow := blamedNow || condition.Unwell || (other == "" && t.showsHarm(in, &in.Latest))
	in.Treatment.count(t.Limits.Window, in.demand.Relieved(), hurtsNow || own != nil || condition.Troubled)

	since := reading.Moment(t.r.End).Sub(in.Latest.At)
	next := t.nextOutcome(in, hurtsNow)
	// A routine update waits to see whether fresh harm lasts. One that cannot wait does not call the incident mitigated.
	inDoubt := next == mitigated && hurtsNow
	due := in.held && since >= t.Limits.UpdateEvery && !inDoubt
	if since < 0 || (next == outcomeOf(&in.Latest) && !due && !t.policyHasMoved(in)) {
		return
	}
	in.Latest.Mitigated = next == mitigated && !inDoubt
	t.measureMitigation(in, &in.Latest, next == notEnough)
	if m := in.Latest.Mitigation; m != nil {
		if m.OtherCulprit = other; other != "" && in.Latest.Mitigated {
			m.Harm = nil // the figure is the other incident's
		}
	}
	if blamedNow {
		t.report(in, own)
		return
	}
	in.Latest.Rule = evidence.RuleOf(t.r, in.key())
	t.stamp(&in.Latest)
	t.announce(in)
}

// showsHarm reports that the figure which an update would quote for this window is still one of harm.
// A baseline may have learnt the trouble, so a figure that is no better than the incident's own counts too.
func (t *tracker) showsHarm(in *incident, update *alert.Incident) bool {
	condition := t.conditionOf(in, update)
	switch h := condition.Harm; {
	case h == nil:
		return false
	case h.Signal == alert.SignalCapacity:
		return h.Now >= t.Limits.HotAt
	default:
		return condition.Unwell || (h.Now > h.Usual && h.Now >= update.Harm.Now)
	}
}

func (tr *treatment) count(window time.Duration, relieved, harmed bool) {
	extend := func(run *time.Duration, goesOn bool) {
		*run += window
		if !goesOn {
			*run = 0
		}
	}
	extend(&tr.Relieved, relieved)
	extend(&tr.Harmed, harmed)
	extend(&tr.Unharmed, !harmed)
}

func (t *tracker) nextOutcome(in *incident, hurtsNow bool) outcome {
	tr, lasting := &in.Treatment, t.Limits.FireAfter
	switch last := outcomeOf(&in.Latest); {
	case in.held && tr.Unharmed >= lasting:
		return mitigated
	case !hurtsNow || tr.Harmed < lasting:
		return last
	case min(tr.Relieved, tr.Harmed) >= timeToWork:
		return notEnough
	case last == notEnough && tr.Relieved > 0:
		return last
	}
	return untreated
}

// ownFinding is one that still blames the incident's key, as gravely as the incident does.
func (t *tracker) ownFinding(in *incident) *verdict.Finding {
	for _, f := range t.Findings {
		if t.owners[f] == in && says(f, in) {
			return f
		}
	}
	return nil
}

// otherCulprit names what else is blamed for harm in the incident's place.
func (t *tracker) otherCulprit(in *incident) string {
	for _, f := range t.Findings {
		if t.owners[f] != in && f.Pages() && len(f.Names) > 0 && overlap(f.Places, in.Places) {
			return f.Names[0].Named().Name
		}
	}
	return ""
}

// A condition is how the place of an incident fares.
type condition struct {
	Harm     *alert.Harm // by the incident's signal; nil if the window does not show it
	Unwell   bool        // in this window
	Troubled bool        // in this window or lately
}

// conditionOf looks at the place where an update's harm was measured.
func (t *tracker) conditionOf(in *incident, update *alert.Incident) (c condition) {
	place := reading.WholeSource
	switch update.Evidence.Scope {
	case alert.ScopeOrigin:
		place = reading.Origin
	case alert.ScopePartition:
		place = reading.PlaceOf(update.Partition)
	}
	if sign := t.Ailing[place]; sign != nil && !update.Evidence.OwnCapacity {
		c.Unwell, c.Troubled = sign.Until == t.r.End, sign.Until == t.r.End || sign.Level > harm.Faint
	}
	if update.Harm == nil {
		return c
	}
	now, known := evidence.PresentStrain(t.r, update, in.Subject)
	if signal := update.Harm.Signal; signal == alert.SignalLatency || signal == alert.SignalErrors {
		now, known = harm.Present(t.r, place, signal)
	}
	if known {
		c.Harm = &alert.Harm{Signal: update.Harm.Signal, Usual: update.Harm.Usual, Now: evidence.Rounded(now)}
	}
	return c
}

// measureMitigation gives an update this window's figures. A mitigated one keeps its last while nothing is absorbed.
func (t *tracker) measureMitigation(in *incident, update *alert.Incident, failing bool) {
	switch {
	case in.demand.Relieved():
		update.Mitigation = &alert.Mitigation{
			Demand: in.demand.Rate, Of: in.demand.Of().String(), Absorbed: in.demand.Absorbed,
			Harm: t.conditionOf(in, update).Harm, NotEnough: failing,
		}
	case update.Mitigated:
		update.Mitigation = new(*update.Mitigation) // the last update shares it
	default:
		update.Mitigation = nil
	}
}

func (t *tracker) chosen(in *incident) []string {
	if !in.isKey() {
		return nil
	}
	return remedy.Choose(&in.Latest, t.adviceContext(), t.Source.Allowed(in.key().Stored(), reading.Moment(t.r.Start)))
}

func (t *tracker) policyHasMoved(in *incident) bool {
	return !slices.Equal(t.chosen(in), in.Latest.Apply)
}

// switchTo records which actions an update switches on and off.
func switchTo(in *alert.Incident, actions []string) {
	switches := slices.Clone(in.Switches)
	for _, name := range in.Apply {
		if !slices.Contains(actions, name) {
			switches = append(switches, alert.Switch{At: in.At, Action: name})
		}
	}
	for _, name := range actions {
		if !slices.Contains(in.Apply, name) {
			switches = append(switches, alert.Switch{At: in.At, Action: name, On: true})
		}
	}
	in.Apply, in.Switches = actions, switches[max(len(switches)-maxSwitches, 0):]
}

// Demands gives the latest window's demand for the key of each open incident.
func (m *Machine) Demands() (demands []status.Demand) {
	for _, in := range m.Ledger.Open {
		if tr := &in.Treatment; in.isKey() {
			demands = append(demands, status.Demand{ID: in.Latest.ID, Rate: tr.Demand, Absorbed: tr.Absorbed, RuleMark: tr.RuleMark})
		}
	}
	return demands
}
