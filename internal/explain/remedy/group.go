package remedy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// manyKeys advises on a partition, a store or an origin that no one key troubles.
func (a *advice) manyKeys() {
	switch {
	case a.Evidence.MetricsOnly:
		a.now("check_node", "Look at the node, and at the heaviest keys (keyheat top). Either may be the cause.")
		a.then("rebalance", "If its load is high and no key stands out, split this partition or move part of it. The move itself adds load.")
	case alertinfo.LoadUnseen(a.Incident):
		a.now("check_node", "Look at the node's CPU before you fail over. If it is busy, look for a long command or a client that has just begun, "+
			"which would stall the next node too. If it is idle, look at its host and the network.")
	case alertinfo.NodeAtFault(a.Incident):
		a.sickNode()
	case a.Command != "":
		a.costlyCommand()
	case a.Evidence.Blame != nil && a.Evidence.Blame.Field == "slot":
		a.hotSlot()
	case a.Evidence.KeysUnseen && !a.blamesGroup():
		a.findKey("Find the key, if there is one")
		a.shed()
	case a.blamesGroup():
		a.group()
	default:
		a.tooMuchLoad()
	}
}

func (a *advice) blamesGroup() bool {
	onlyTenant := a.Evidence.Blame == nil && a.Evidence.DistinctTenants == 1 && a.Prefix == ""
	return len(a.Culprits()) > 0 && !onlyTenant
}

func (a *advice) sickNode() {
	text := "Check the node's disk, network and background jobs, and fail over unless it recovers. A busy neighbour can do this too."
	switch {
	case wording.OnlyHeadroom(a.Incident):
		text = "Look for what uses the CPU beside requests, such as expiry, defragmentation or a background job."
	case a.Evidence.Probed && a.Store == policy.Redis:
		text = "Check the node for forks, swap or busy neighbours, and fail over unless it recovers. " +
			"It forks to save or to sync a replica (latest_fork_usec in INFO). Then look at the network between keyheat and it."
	case a.Evidence.Probed:
		text = "Check the server's disk, swap and neighbours, and fail over unless it recovers. Then look at the network between keyheat and it."
	case len(a.DependsOn) > 0 && (a.Kind == alert.Overload || a.Evidence.Partitions <= 1):
		text = "Look first at what it depends on: " + phrase.Name(phrase.List(a.DependsOn)) + ". If that is well, look for a held lock or a full pool."
	case a.atOrigin():
		text = "Check the origin and what it depends on, and restart or roll back what is unwell."
	case a.Kind == alert.Overload && a.Evidence.Partitions <= 1:
		text = "Look behind these requests for a held lock or a full pool, and free it. Then look at the disk and background jobs. " +
			"A request that is stuck has not been logged yet."
	case a.Kind == alert.Overload:
		text = "Check the network, storage and jobs that the nodes share, and undo any change of settings."
	}
	a.now("check_node", text)
	a.wont("add_shards", "Adding shards. The load is ordinary.")
}

func (a *advice) group() {
	if a.Evidence.Hurts == alert.HurtsItself {
		a.mendAlone()
		if a.ownTrouble() != alert.SignalErrors { // a cheaper request would fail too
			if a.pages() {
				a.trace()
			}
			a.cheapen()
		}
		return
	}
	a.limitGroups()
	a.cheapen()
	if a.Evidence.KeysUnseen {
		a.findKey("Find the key, if there is one")
	}
	if a.Kind == alert.HotPartition && !a.costly() {
		a.rekey()
	}
	switch {
	case a.inOneSlot():
		a.wontSplitSlot()
	case a.atOrigin():
	case a.Kind == alert.Overload && !a.costly() && a.Version == "" && a.Caller == "":
		a.addShards() // ordinary requests on every partition may be ones that the store should serve
	case a.culpritLimit().enough:
		a.wont("add_shards", "Adding shards, for now. Moving data adds load, and the cause stays.")
	}
	a.wont(action.LimitKey, "Limiting or caching one key. The load is spread over many.")
}

// limitGroups limits the requests to blame. A tenant can always be given a quota, whichever name is the chief one.
func (a *advice) limitGroups() {
	together, aliases := wording.SplitCulprits(a.Incident)
	chief, l := together[0], a.culpritLimit()
	if chief.Field == "op" && len(together) > 1 {
		chief = together[1]
	}
	actions := map[string]string{
		"tenant": "isolate", "caller": "limit_caller", "client": "limit_client", "version": "limit_client", "family": "limit_family", "prefix": "limit_family",
		"op": "limit_command",
	}
	a.restrain(actions[chief.Field], "Its calls then wait or fail")
	if a.Op == "" && slices.Contains(aliases, alert.Culprit{Field: "tenant", Name: a.Tenant}) && !l.cannotHelp() {
		text := "Or limit tenant " + phrase.Name(a.Tenant) + l.to() + ", which is the same traffic."
		a.add(alert.Remedy{Action: "isolate", Now: a.pages(), Rate: l.requests, Text: text})
	}
}

// rekey advises how to spread a group that one partition holds.
func (a *advice) rekey() {
	needed := a.culpritParts()
	const price = "It takes a migration, and range reads fan out."
	switch {
	case a.hashTag() != "":
		a.spread("rekey", "Narrow the hash tag "+phrase.Name(a.hashTag())+", which pins all of its keys to one slot", needed,
			"Multi-key commands then cannot span the new tags.")
	case a.inOneSlot():
		a.clearSlotsNode()
	case a.Store == policy.Redis: // which places keys by their hash already
	case a.Prefix != "":
		a.spread("rekey", "If keys under "+phrase.Name(a.Prefix)+" are placed together or in time order, lead them with a hash", needed, price)
	case a.Family != "":
		a.spread("rekey", "If keys like "+phrase.Name(a.Family)+" are placed together or in time order, lead them with a hash", needed, price)
	case a.Tenant != "":
		a.spread("rebalance", "Give tenant "+phrase.Name(a.Tenant)+" partitions of its own", needed, "It takes a migration.")
	}
}

func (a *advice) tooMuchLoad() {
	a.shed()
	switch {
	case a.atOrigin():
		a.growOrigin()
		a.wont("add_shards", "Adding cache nodes. It is the origin that is short.")
	case a.inOneSlot():
		a.clearSlotsNode()
		a.wontSplitSlot()
	case a.Kind == alert.HotPartition:
		a.spread("rebalance", "Split this partition or move part of it", parts(a.scopeParts(), 1), "The move itself adds load.")
		a.wont(action.LimitKey, "Limiting or caching one key. No key is to blame.")
	default:
		a.addShards()
		a.wont(action.SplitKey, "Splitting or limiting a key. No key is to blame.")
	}
}

const shedLoad = "Pause batch jobs, and turn off retries and the features that can wait."

func (a *advice) shed() {
	limited := "the whole load"
	if a.atOrigin() {
		limited = "the origin's load"
	} else if partition := cmp.Or(a.Partition, a.Evidence.WorstPartition); a.Evidence.Scope == alert.ScopePartition && partition != "" {
		limited = "the load on " + phrase.Name(partition)
	} else if a.Kind == alert.HotPartition {
		limited = "this partition's load"
	}
	a.impose("shed_load", shedLoad, limited, a.scopeLimit(), "The excess fails")
}

func (a *advice) growOrigin() {
	text := "Give the origin more capacity."
	if requests := a.scopeRequests(); requests > 0 {
		text = "Give the origin capacity for " + a.about(phrase.Requests(requests/a.Headroom)) + "."
	}
	a.then("grow_origin", text+" It costs money.")
}

func (a *advice) addShards() {
	e := &a.Evidence
	remedy := alert.Remedy{Action: "add_shards", Text: "Add capacity."}
	growth := a.scopeParts()
	tableLoad := a.Rate.Low
	if alertinfo.HarmedBy(a.Incident, alert.SignalCapacity) { // the rate may be one group's
		tableLoad = max(tableLoad, a.Harm.Now*e.Capacity)
	}
	switch {
	case a.Store == policy.DynamoDB && a.Measure != "time" && a.Measure != "errors" && a.Measure != "throttles":
		remedy.Text = "Raise the table's capacity or quota to " + a.about(wording.LoadOf(a.Incident, tableLoad/a.Headroom)) + ". Adaptive capacity does not lift a table's limit."
	case growth > 1 && e.Partitions > 0 && a.Store != policy.Redis: // whose nodes may be replicas
		remedy.Shards = max(parts(growth*float64(e.Partitions), 1), e.Partitions+1)
		remedy.Text = "Grow from " + phrase.Count(e.Partitions, "partition") + " to " + a.about(phrase.Number(float64(remedy.Shards))) + "."
	case growth > 1 && a.scopeRequests() > 0:
		remedy.Text = "Add capacity, for " + a.about(phrase.Requests(a.scopeRequests()/a.Headroom)) + "."
	}
	if a.blamesGroup() {
		remedy.Text = "If this traffic is wanted, " + strings.ToLower(remedy.Text[:1]) + remedy.Text[1:]
	}
	remedy.Text += " It costs money, and moving data adds load at first."
	a.add(remedy)
}
