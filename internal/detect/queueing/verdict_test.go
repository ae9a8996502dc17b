package queueing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

const pagesWithin = 20 // seconds from the first harm

// A page is the incident that some harm must raise. It names nothing that is not set here.
type page struct {
	victims *tally
	kinds   []alert.Kind // any of these

	key                             []byte
	anyGuiltyKey                    bool // the hot key keeps changing its name, so one of those or their family will do
	family                          bool // a family or prefix of guilty keys
	tenant, client, version, caller string
	fault                           alert.Fault // when there is no culprit
	mayLackCulprit                  bool        // the kind is enough
}

func kinds(k ...alert.Kind) []alert.Kind { return k }

// kindsOnOnePartition is for harm without a hot key. Where the log shows one partition or none, that is also the whole store.
func (w *world) kindsOnOnePartition() []alert.Kind {
	if w.showsPartitions() {
		return kinds(alert.HotPartition)
	}
	return kinds(alert.HotPartition, alert.Overload)
}

func (w *world) kindsOnEveryPartition() []alert.Kind {
	if w.showsPartitions() {
		return kinds(alert.Overload)
	}
	return kinds(alert.HotPartition, alert.Overload)
}

func (w *world) wantNoPage() {
	w.t.Helper()
	w.wantPages()
}

// wantPages checks that each page's victims were harmed, and that these incidents, and no others, paged.
func (w *world) wantPages(pages ...page) {
	w.t.Helper()
	var faults []string
	incidents := w.pagingIncidents()
	if len(incidents) != len(pages) {
		faults = append(faults, fmt.Sprintf("%d incidents paged, want %d", len(incidents), len(pages)))
	}
	for _, want := range pages {
		first, last := w.premiseHarmed(want.victims)
		if len(incidents) == 0 {
			continue
		}
		i := slices.IndexFunc(incidents, func(updates []alert.Incident) bool { return slices.ContainsFunc(updates, want.isMetBy) })
		faults = append(faults, w.faultsOf(incidents[max(i, 0)], want, first, last)...)
	}
	if len(faults) > 0 {
		w.t.Fatalf("%s\n%s", strings.Join(faults, "; "), w.report())
	}
	w.t.Log(w.report())
}

// pagingIncidents returns the updates of each incident, from its first page on.
func (w *world) pagingIncidents() (incidents [][]alert.Incident) {
	for _, in := range w.updates {
		i := slices.IndexFunc(incidents, func(updates []alert.Incident) bool { return updates[0].ID == in.ID })
		switch {
		case i >= 0:
			incidents[i] = append(incidents[i], in)
		case in.Severity == alert.Page:
			incidents = append(incidents, []alert.Incident{in})
		}
	}
	return incidents
}

func (w *world) faultsOf(updates []alert.Incident, want page, firstHarm, lastHarm float64) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	if queuemodel.SecondOf(updates[0].At) <= troubleBegins {
		fault("paged before the trouble")
	}
	right := slices.IndexFunc(updates, want.isMetBy)
	last := updates[len(updates)-1]
	lastFiring := last
	if last.State == alert.Resolved {
		lastFiring = updates[len(updates)-2]
	}
	switch {
	case right < 0:
		fault("never said %v", want)
	case queuemodel.SecondOf(updates[right].At) > firstHarm+w.pagesWithin:
		fault("said %v only %v s after the harm", want, queuemodel.SecondOf(updates[right].At)-firstHarm)
	case !want.isMetBy(lastFiring):
		fault("did not keep to %v", want)
	}
	for _, in := range updates {
		if innocent := w.innocentIn(in, want); innocent != "" {
			fault("named the innocent %s", innocent)
			break
		}
	}
	switch {
	case last.State != alert.Resolved:
		fault("never resolved")
	case queuemodel.SecondOf(last.At) <= lastHarm:
		fault("resolved during the harm")
	}
	return faults
}

// isMetBy reports whether an update has the kind and names the culprit. innocentIn judges what else it names.
func (p page) isMetBy(in alert.Incident) bool {
	switch {
	case !slices.Contains(p.kinds, in.Kind):
		return false
	case p.mayLackCulprit:
		return true
	case p.key != nil:
		return in.Key == string(p.key)
	case p.anyGuiltyKey:
		return in.Key != "" || in.Family != ""
	case p.fault != "":
		return in.Evidence.Fault == p.fault
	}
	hasFamily := in.Family != "" || in.Prefix != ""
	return (p.family && hasFamily) || same(in.Tenant, p.tenant) || same(in.Version, p.version) || same(in.Caller, p.caller)
}

func same(named, guilty string) bool { return named != "" && named == guilty }

func (w *world) innocentIn(in alert.Incident, want page) string {
	inFamily := func(key string) bool { return glob.Match(in.Family, key) }
	underPrefix := func(key string) bool { return strings.Contains(key, strings.TrimSuffix(in.Prefix, "*")) }
	guiltyKey := in.Key == string(want.key) || (want.anyGuiltyKey && w.guiltyKeys[in.Key])
	for _, field := range []struct {
		name, value string
		guilty      bool
	}{
		{"key", in.Key, guiltyKey},
		{"family", in.Family, w.allGuilty(inFamily)},
		{"prefix", in.Prefix, w.allGuilty(underPrefix)},
		{"tenant", in.Tenant, in.Tenant == want.tenant},
		{"client", in.Client, in.Client == want.client},
		{"version", in.Version, in.Version == want.version},
		{"caller", in.Caller, in.Caller == want.caller},
	} {
		if field.value != "" && !field.guilty {
			return field.name + " " + field.value
		}
	}
	return ""
}

// allGuilty reports whether a group has guilty keys, and no innocent one.
func (w *world) allGuilty(inGroup func(key string) bool) bool {
	for key := range w.guiltyKeys {
		if inGroup(key) {
			return !slices.ContainsFunc(w.innocentKeys, inGroup)
		}
	}
	return false
}

func (p page) String() string {
	culprit := cmp.Or(string(p.key), p.tenant, p.version, p.caller, string(p.fault))
	if p.family {
		culprit += " or the guilty family"
	}
	return strings.TrimSpace(fmt.Sprint(p.kinds, " ", strings.TrimPrefix(culprit, " or ")))
}

// report gives the premise's figures, and a line for each of the first updates.
func (w *world) report() string {
	const mostUpdates = 16
	var lines []string
	for _, t := range w.tallies {
		lines = append(lines, t.String())
	}
	for _, in := range w.updates[:min(len(w.updates), mostUpdates)] {
		lines = append(lines, queuemodel.Outline(in))
	}
	if len(w.updates) > mostUpdates {
		lines = append(lines, fmt.Sprintf("and %d more updates", len(w.updates)-mostUpdates))
	}
	return strings.Join(lines, "\n")
}
