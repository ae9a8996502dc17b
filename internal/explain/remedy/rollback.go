package remedy

import (
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

func (a *advice) rollBack() {
	if change := alertinfo.ChangeToUndo(a.Incident); change != nil {
		a.now(wording.RollBack, wording.Undo(change, "the "+phrase.Name(change.Kind)+` "`+phrase.Name(change.Title)+`"`))
	}
}
