package production

import (
	"strings"
	"testing"
)

var incidents = []struct {
	name    string
	on      service
	stage   func(*world)
	inShort bool
}{
	{"key_by_volume", shards, keyByVolume, false},
	{"rare_costly_key", shards, rareCostlyKey, false},
	{"costly_key_in_a_sampled_log", sampledAPI, costlyPage, false},
	{"locked_row", database, lockedRow, false},
	{"tenant", database, busyTenant, false},
	{"tenant_on_one_family", api, tenantOnOneFamily, false},
	{"operation", database, slowDeletes, true},
	{"family_of_slugs", api, familyOfSlugs, false},
	{"scraper", cdn, scraper, false},
	{"scraper_on_a_quiet_site", quietSite, scraper, true},
	{"bad_version", api, badVersion, false},
	{"sick_node", shards, slowNode, false},
	{"slow_pod", pods, slowNode, false},
	{"failing_pod", pods, failingNode, false},
	{"slow_dependency", api, slowDependency, false},
	{"plain_overload", database, plainOverload, false},
	{"slow_ramp", database, slowRamp, false},
	{"creeping_median", pods, creepingMedian, false},
	{"pulsing_cause", database, pulsingTenant, true},
	{"two_at_once", shards, twoAtOnce, false},
	{"one_after_another", database, oneAfterAnother, false},
	{"retry_storm", database, retryStorm, false},
	{"closed_loop", database, closedLoop, false},
	{"begins_failing", api, beginsFailing, false},
	{"stampede", cdn, stampede, false},
	{"mass_expiry", cdn, massExpiry, false},
	{"small_family_fails", api, smallFamilyFails, false},
}

func TestEachCauseHasOneTrueIncident(t *testing.T) {
	onEachSeed(t, func(t *testing.T, seed uint64) {
		for _, c := range incidents {
			if !c.inShort && !longForm() {
				continue
			}
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, c.on, c.name, seed)
				c.stage(w)
				w.run(float64(int(w.causes[len(w.causes)-1].ends + resolvesWithin + 10)))
				w.checkPremises()
				faults := w.mark()
				allRuns.addIncidents(w, faults)
				if len(faults) > 0 {
					t.Fatalf("%s\n%s", strings.Join(faults, "; "), w.report())
				}
				t.Log(w.report())
			})
		}
	})
}
