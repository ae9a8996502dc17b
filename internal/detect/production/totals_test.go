package production

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

// allRuns is printed after the long form. docs/verdicts.md quotes it.
var allRuns totals

// totals add up the runs whose premises held, whether they passed or not.
type totals struct {
	mu            sync.Mutex
	begun, marked int

	healthySeconds               float64
	healthyPages, healthyNotices int

	incidentRuns, faultless int
	sparePages              int // beyond one for each cause
	harmful, paged, named   int
	harmless, harmlessNamed int
	sudden, gradual         []float64 // seconds from a cause's beginning to its first page
}

func (t *totals) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.begun++
}

func firingsOf(stories []story) (n int) {
	for _, s := range stories {
		n += s.firings()
	}
	return n
}

func (t *totals) addHealthy(w *world) {
	t.mu.Lock()
	defer t.mu.Unlock()
	pages, notices := w.stories()
	t.marked++
	t.healthySeconds += w.ends
	t.healthyPages += firingsOf(pages)
	t.healthyNotices += firingsOf(notices)
}

func (t *totals) addIncidents(w *world, faults []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	pages, notices := w.stories()
	t.marked++
	t.incidentRuns++
	if len(faults) == 0 {
		t.faultless++
	}
	t.sparePages += max(firingsOf(pages)-len(w.causes), 0)
	for _, c := range w.causes {
		tells := func(s story) bool { return w.firstTelling(c, s) >= 0 }
		if c.harmless {
			t.harmless++
			if slices.ContainsFunc(slices.Concat(pages, notices), tells) {
				t.harmlessNamed++
			}
			continue
		}
		t.harmful++
		updates := w.updates
		if own := slices.IndexFunc(pages, tells); own >= 0 {
			t.named++
			updates = pages[own] // and not those of another cause at the same time
		}
		t.addFirstPage(c, updates)
	}
}

func (t *totals) addFirstPage(c *cause, updates []alert.Incident) {
	first := slices.IndexFunc(updates, func(in alert.Incident) bool { return isPage(in) && c.firesDuring(in) })
	if first < 0 {
		return
	}
	t.paged++
	if wait := timeOf(updates[first]) - c.begins; c.gradual {
		t.gradual = append(t.gradual, wait)
	} else {
		t.sudden = append(t.sudden, wait)
	}
}

func (t *totals) print(out io.Writer) {
	if t.begun == 0 {
		return
	}
	fmt.Fprintf(out, "Runs: %d, of which %d are left out because the model missed its premise.\n", t.begun, t.begun-t.marked)
	if days := t.healthySeconds / (24 * hour); days > 0 {
		fmt.Fprintf(out, "Healthy: %.0f hours, with %d pages (%.2f a day) and %d notices (%.2f a day).\n",
			24*days, t.healthyPages, float64(t.healthyPages)/days, t.healthyNotices, float64(t.healthyNotices)/days)
	}
	if t.incidentRuns == 0 {
		return
	}
	fmt.Fprintf(out, "Harmful causes: %d planted, %d paged, %d named rightly.\n", t.harmful, t.paged, t.named)
	fmt.Fprintf(out, "Harmless causes: %d planted, %d named rightly.\n", t.harmless, t.harmlessNamed)
	fmt.Fprintf(out, "Runs with a cause: %d, of which %d had no fault. Pages beyond one for each cause: %d.\n", t.incidentRuns, t.faultless, t.sparePages)
	fmt.Fprintf(out, "Time to page, sudden causes: %s.\n", spread(t.sudden))
	fmt.Fprintf(out, "Time to page, gradual causes: %s.\n", spread(t.gradual))
}

func spread(seconds []float64) string {
	n := len(seconds)
	if n == 0 {
		return "none paged"
	}
	slices.Sort(seconds)
	return fmt.Sprintf("median %.0f s, from %.0f to %.0f s, of %d", (seconds[(n-1)/2]+seconds[n/2])/2, seconds[0], seconds[n-1], n)
}

func TestTotalsCountMissesAndFalsePages(t *testing.T) {
	page := func(id string, second float64, tenant string) alert.Incident {
		return alert.Incident{ID: id, State: alert.Firing, Severity: alert.Page, At: time.Unix(0, queuemodel.UnixNano(second)), Tenant: tenant}
	}
	run := func(updates ...alert.Incident) *world {
		return &world{ends: 12 * hour, causes: []*cause{{begins: 100, ends: 200, node: everyNode}}, updates: updates}
	}
	sum := totals{begun: 5}
	sum.addHealthy(run(page("false", 50, "")))
	sum.addIncidents(run(page("right", 110, "")), nil)
	sum.addIncidents(run(page("early", 50, ""), page("wrong", 130, "innocent")), []string{"a fault"})
	sum.addIncidents(run(), []string{"a fault"})

	var got strings.Builder
	sum.print(&got)
	for _, want := range []string{
		"5, of which 1 are left out", "12 hours, with 1 pages (2.00 a day)", "3 planted, 2 paged, 1 named rightly",
		"3, of which 1 had no fault. Pages beyond one for each cause: 1.", "median 20 s, from 10 to 30 s, of 2",
	} {
		if !strings.Contains(got.String(), want) {
			t.Errorf("want %q in\n%s", want, &got)
		}
	}
}
