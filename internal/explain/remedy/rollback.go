package remedy

import (
	"fmt"
	"slices"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// rollBack advises undoing the leading change, if evidence ties it to the trouble or the culprit came with it.
func (a *advice) rollBack() {
	i := slices.IndexFunc(a.Changes, func(c correlate.Suspect) bool {
		return c.Link == correlate.Evidence && c.Kind != "invalidation" // a purge cannot be undone
	})
	if i < 0 {
		return
	}
	verb, change := "Stop or undo", a.Changes[i]
	switch change.Kind {
	case "deploy":
		verb = "Roll back"
	case "campaign":
		verb = "Pause"
	}
	a.now("roll_back", fmt.Sprintf(`%s the %s "%s".`, verb, phrase.Name(change.Kind), phrase.Name(change.Title)))
}
