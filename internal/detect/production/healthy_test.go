package production

import (
	"strings"
	"sync"
	"testing"
)

const mostNoticesADay = 10

var healthyRuns = []struct {
	service
	short, long float64 // how long each form runs it
}{
	{shards, 0, 2 * hour},
	{database, 0, 2 * hour},
	{cdn, 0, 2 * hour},
	{api, 0.5 * hour, 2 * hour},
	{pods, 0.5 * hour, 3 * hour},
	{quietSite, 3 * hour, 8 * hour},
	{sampledAPI, 0, 2 * hour},
}

func TestHealthyServicesAreQuiet(t *testing.T) {
	onEachSeed(t, func(t *testing.T, seed uint64) {
		var mu sync.Mutex
		var reports []string
		notices, days := 0, 0.0
		t.Cleanup(func() { // after the parallel runs
			if float64(notices) > max(mostNoticesADay*days, 1) {
				t.Errorf("%d notices in %.1f hours, and %d a day is the most\n%s", notices, 24*days, mostNoticesADay, strings.Join(reports, "\n"))
			}
		})
		for _, run := range healthyRuns {
			seconds := run.short
			if longForm() {
				seconds = run.long
			}
			if seconds == 0 {
				continue
			}
			t.Run(run.name, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, run.service, run.name, seed)
				w.run(seconds)
				w.checkPremises()
				allRuns.addHealthy(w)
				paged, noticed := w.stories()
				if len(paged) > 0 {
					t.Errorf("%d incidents paged in %v hours\n%s", len(paged), seconds/hour, w.report())
				}
				mu.Lock()
				defer mu.Unlock()
				days += seconds / (24 * hour)
				notices += firingsOf(noticed)
				if len(noticed) > 0 && len(paged) == 0 {
					reports = append(reports, run.name+":\n"+w.report())
				}
			})
		}
	})
}
