package slacklayout

import (
	"time"

	api "github.com/slack-go/slack"

	"github.com/keyheat/keyheat/alert"
)

// The action ids of the buttons. Messages that were posted long ago still carry them.
const (
	AcknowledgeAction = "acknowledge"
	SilenceAction     = "silence_1h"
)

// SilenceLength is how long a press of the silence button holds.
const SilenceLength = time.Hour

// buttons offers what has yet to be done about a firing incident. Each button's value is the incident's id.
func buttons(in *alert.Incident) []api.Block {
	var offered []api.BlockElement
	if in.Acknowledged == nil {
		offered = append(offered, button(AcknowledgeAction, "Acknowledge", in).WithStyle(api.StylePrimary))
	}
	if in.Silenced == nil {
		offered = append(offered, button(SilenceAction, "Silence for 1 hour", in))
	}
	if in.State != alert.Firing || len(offered) == 0 {
		return nil
	}
	return []api.Block{api.NewActionBlock("", offered...)}
}

func button(action, label string, in *alert.Incident) *api.ButtonBlockElement {
	const maxLabel = 75
	return api.NewButtonBlockElement(action, in.ID, plain(maxLabel, label))
}
