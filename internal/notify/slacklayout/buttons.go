package slacklayout

import (
	"strings"
	"time"

	api "github.com/slack-go/slack"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

// The action ids of the buttons. Messages that were posted long ago still carry them.
const (
	AcknowledgeAction = "acknowledge"
	SilenceAction     = "silence_1h"
)

// SilenceLength is how long a press of the silence button holds.
const SilenceLength = time.Hour

// buttons offers what has yet to be done about a firing page. Their values are the lead's id, and the ids of all that page.
func buttons(page wording.Page) []api.Block {
	in := page.Lead()
	ids := []string{in.ID}
	for _, other := range page.Others() {
		if other.State == alert.Firing && other.Severity == alert.Page {
			ids = append(ids, other.ID)
		}
	}
	var offered []api.BlockElement
	if in.Acknowledged == nil {
		offered = append(offered, button(AcknowledgeAction, "Acknowledge", in.ID).WithStyle(api.StylePrimary))
	}
	if in.Silenced == nil {
		offered = append(offered, button(SilenceAction, "Silence for 1 hour", strings.Join(ids, " ")))
	}
	if in.State != alert.Firing || len(offered) == 0 {
		return nil
	}
	return []api.Block{api.NewActionBlock("", offered...)}
}

func button(action, label, value string) *api.ButtonBlockElement {
	const maxLabel = 75
	return api.NewButtonBlockElement(action, value, plain(maxLabel, label))
}
