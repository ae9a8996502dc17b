package replay

import (
	"slices"

	"github.com/keyheat/keyheat/alert"
)

// maxEnded is far more resolved incidents than a detector keeps to reopen.
const maxEnded = 1000

// A counter counts each incident once, by its highest severity, however often it comes back.
type counter struct {
	pages, notices, reopenings int

	open  map[string]alert.Severity // by id
	ended []endedIncident           // oldest first
}

type endedIncident struct {
	id       string
	severity alert.Severity
}

func (c *counter) add(in *alert.Incident) {
	was := c.open[in.ID]
	if i := slices.IndexFunc(c.ended, func(e endedIncident) bool { return e.id == in.ID }); i >= 0 {
		was = c.ended[i].severity
		c.ended = slices.Delete(c.ended, i, i+1)
		c.reopenings++
	}
	switch {
	case was == in.Severity:
	case in.Severity == alert.Notice:
		c.notices++
	case was == alert.Notice:
		c.notices--
		fallthrough
	default:
		c.pages++
	}
	if c.open[in.ID] = in.Severity; in.State == alert.Resolved {
		delete(c.open, in.ID)
		c.ended = append(c.ended[max(len(c.ended)+1-maxEnded, 0):], endedIncident{in.ID, in.Severity})
	}
}
