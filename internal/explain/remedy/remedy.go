// Package remedy says what will and won't fix an incident, with the size and
// the price of each action.
package remedy

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
)

// Context is what advice depends on beyond the incident itself.
type Context struct {
	Store     string
	Headroom  float64 // the share of capacity that a fix should aim for
	Log       Log
	DependsOn []string // the sources that it calls
	Posted    bool     // the source has neither a log nor a collector, so clients feed it
}

// Advise sets the incident's remedies from its verdict, evidence, rule and changes. A page's first
// remedy with Now is the step to take, and the first sentence of that stands alone.
func Advise(in *alert.Incident, context Context) {
	var kept []alert.Remedy
	if in.Mitigation != nil { // what is left of the load would size them wrongly
		kept = in.Remedies
	}
	a := adviceFor(in, context)
	in.Remedies, in.WontHelp = []alert.Remedy{}, []alert.Remedy{}
	a.rollBack()
	a.goBeyondClients()
	if in.Evidence.Objective != nil {
		a.objective()
	} else {
		a.byKind()
	}
	a.sizeOffered(kept)
	a.aimLimit(kept)
	a.offer()
	if in.Mitigated || wording.OnlyHeadroom(in) {
		for i := range in.Remedies {
			in.Remedies[i].Now = false
		}
	}
}

func adviceFor(in *alert.Incident, context Context) *advice {
	a := &advice{Incident: in, Context: context}
	// An exception lapses, but a balance stays a balance.
	if in.Rule != nil && (!in.Rule.Expired || in.Rule.Data == policy.Transactional) {
		a.class = in.Rule.Data
	}
	return a
}

func (a *advice) byKind() {
	if a.waitsForLock() {
		a.lock()
		return
	}
	if a.postgresIsSlow() {
		a.slowPostgres()
		return
	}
	switch a.Kind {
	case alert.HotKey:
		a.hotKey()
	case alert.Stampede:
		a.stampede()
	case alert.MassExpiry:
		a.massExpiry()
	case alert.MissFlood:
		a.missFlood()
	case alert.HotPartition, alert.Overload:
		a.manyKeys()
	case alert.NoData:
		a.noData()
	}
}

func (a *advice) noData() {
	switch a.Evidence.Reason {
	case reason.Unreachable:
		a.now("check_node", "See whether the store is up. If it is, the status page and keyheat check say why it cannot be read.")
	case reason.SchemaRegistry:
		a.now("check_registry", "See whether the schema registry is up, and lets keyheat in. keyheat check tries it, and reading resumes by itself.")
	case reason.Skipped:
		a.now("check_logs", "Watch the store by other means. keyheat's log has the stack trace for a bug report.")
	default:
		a.now("check_logs", "Run keyheat check. It shows whether records arrive, how they parse and how late they are.")
	}
}

type advice struct {
	*alert.Incident
	Context
	class string
}

func (a *advice) add(remedy alert.Remedy) { a.Remedies = append(a.Remedies, remedy) }

func (a *advice) now(name, text string) { a.add(alert.Remedy{Action: name, Now: true, Text: text}) }

func (a *advice) run(name, text, command string) {
	a.add(alert.Remedy{Action: name, Now: true, Text: text, Command: command})
}

func (a *advice) then(name, text string) { a.add(alert.Remedy{Action: name, Text: text}) }

func (a *advice) wont(name, text string) {
	a.WontHelp = append(a.WontHelp, alert.Remedy{Action: name, Text: text})
}

func (a *advice) pages() bool { return a.Severity == alert.Page }

func (a *advice) atOrigin() bool { return a.Evidence.Scope == alert.ScopeOrigin }

func (a *advice) inRedis() bool { return a.Store == policy.Redis || a.Store == policy.RedisCluster }

func (a *advice) inRedisCluster() bool {
	return a.Store == policy.RedisCluster || (a.Store == policy.Redis && a.Slot != nil)
}
