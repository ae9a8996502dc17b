package production

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

const (
	toldWithin          = minute // of clear harm
	gradualToldWithin   = 2 * minute
	harmlessToldWithin  = 3 * minute // of its beginning
	resolvesWithin      = 5 * minute // of the cause's end
	mostWakeUpsByPulses = 2
)

// A story is the updates of one incident.
type story []alert.Incident

func timeOf(in alert.Incident) float64 { return queuemodel.SecondOf(in.At) }

func isPage(in alert.Incident) bool { return in.Severity == alert.Page }

// stories returns the incidents that paged, each from its first page on, and those that never did.
func (w *world) stories() (pages, notices []story) {
	var ids []string
	byID := map[string]story{}
	for _, in := range w.updates {
		if byID[in.ID] == nil {
			ids = append(ids, in.ID)
		}
		byID[in.ID] = append(byID[in.ID], in)
	}
	for _, id := range ids {
		if first := slices.IndexFunc(byID[id], isPage); first >= 0 {
			pages = append(pages, byID[id][first:])
		} else {
			notices = append(notices, byID[id])
		}
	}
	return pages, notices
}

// firings counts how often it began to fire, each of which calls on someone.
func (s story) firings() (n int) {
	for i, in := range s {
		if in.State == alert.Firing && (i == 0 || s[i-1].State == alert.Resolved) {
			n++
		}
	}
	return n
}

// mark returns what is wrong with the incidents. Each cause has one of its own, and no other may page.
func (w *world) mark() (faults []string) {
	pages, notices := w.stories()
	for i, c := range w.causes {
		candidates := pages
		if c.harmless {
			candidates = slices.Concat(pages, notices)
		}
		found := slices.IndexFunc(candidates, func(s story) bool { return w.firstTelling(c, s) >= 0 })
		if found < 0 {
			faults = append(faults, fmt.Sprintf("no incident told cause %d", i+1))
			continue
		}
		faults = append(faults, w.faultsOf(c, candidates[found])...)
		if found < len(pages) {
			pages = slices.Delete(pages, found, found+1)
		}
	}
	if len(pages) > 0 {
		faults = append(faults, fmt.Sprintf("%d paged for no cause of their own", len(pages)))
	}
	return faults
}

func (w *world) firstTelling(c *cause, s story) int {
	return slices.IndexFunc(s, func(in alert.Incident) bool { return c.firesDuring(in) && w.isToldBy(c, in) })
}

func (c *cause) firesDuring(in alert.Incident) bool {
	return in.State == alert.Firing && c.begins < timeOf(in) && timeOf(in) < c.ends+drainsWithin
}

func (w *world) faultsOf(c *cause, s story) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	deadline, mostFirings := c.harm.clearAt+toldWithin, 1
	switch {
	case c.harmless:
		deadline = c.begins + harmlessToldWithin
	case c.gradual:
		deadline = c.harm.clearAt + gradualToldWithin
	case c.pulses:
		mostFirings = mostWakeUpsByPulses
	}
	if timeOf(s[0]) <= c.begins {
		fault("fired before the cause began")
	}
	if told := timeOf(s[w.firstTelling(c, s)]); told > deadline {
		fault("told the cause at %v s, and %.0f s is the latest", told, deadline)
	}
	if i := slices.IndexFunc(s, func(in alert.Incident) bool { return w.accusesInnocent(c, in) }); i >= 0 {
		fault("named an innocent at %v s", timeOf(s[i]))
	}
	if s.firings() > mostFirings {
		fault("fired %d times, and %d is the most", s.firings(), mostFirings)
	}
	last := s[len(s)-1]
	if !w.isToldBy(c, last) {
		fault("did not keep to the cause")
	}
	switch {
	case last.State != alert.Resolved || timeOf(last) > c.ends+resolvesWithin:
		fault("had not resolved by %.0f s", c.ends+resolvesWithin)
	case timeOf(last) < c.harm.lastAt:
		fault("resolved during the harm")
	}
	return faults
}

func (w *world) accusesInnocent(c *cause, in alert.Incident) bool {
	wrongNode := c.node != everyNode && in.Partition != "" && in.Partition != string(w.nodeNames[c.node])
	return wrongNode || (blamesAnyone(in) && !c.isGuilty(in))
}

// report gives the truth, and the first updates that say something new.
func (w *world) report() string {
	const mostLines = 14
	var lines []string
	for i, c := range w.causes {
		lines = append(lines, fmt.Sprintf("cause %d: %v", i+1, c))
	}
	said := map[string]string{}
	for _, in := range w.updates {
		line := queuemodel.Outline(in)
		if _, news, _ := strings.Cut(line, " s "); said[in.ID] != news {
			said[in.ID], lines = news, append(lines, line)
		}
	}
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], fmt.Sprintf("and %d more", len(lines)-mostLines))
	}
	return strings.Join(lines, "\n")
}
