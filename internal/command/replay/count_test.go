package replay

import (
	"testing"

	"github.com/keyheat/keyheat/alert"
)

func TestAnIncidentThatComesBackCountsOnce(t *testing.T) {
	c := counter{open: map[string]alert.Severity{}}
	for _, severity := range []alert.Severity{alert.Notice, alert.Notice, alert.Page, alert.Page} {
		for _, state := range []alert.State{alert.Firing, alert.Firing, alert.Resolved} {
			c.add(&alert.Incident{ID: "grows", State: state, Severity: severity})
			c.add(&alert.Incident{ID: "stays", State: state, Severity: alert.Notice})
		}
	}
	if c.pages != 1 || c.notices != 1 || c.reopenings != 6 {
		t.Errorf("got %+v", c)
	}
}
