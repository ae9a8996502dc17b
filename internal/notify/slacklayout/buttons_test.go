package slacklayout

import (
	"slices"
	"testing"

	api "github.com/slack-go/slack"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

func TestButtonsOfferWhatIsLeftToDo(t *testing.T) {
	ack, silence := new(alert.Acknowledgement), new(alert.Silence)
	for _, tc := range []struct {
		in   alert.Incident
		want []string
	}{
		{alert.Incident{State: alert.Firing}, []string{AcknowledgeAction, SilenceAction}},
		{alert.Incident{State: alert.Firing, Acknowledged: ack}, []string{SilenceAction}},
		{alert.Incident{State: alert.Firing, Silenced: silence}, []string{AcknowledgeAction}},
		{alert.Incident{State: alert.Firing, Acknowledged: ack, Silenced: silence}, nil},
		{alert.Incident{State: alert.Resolved}, nil},
	} {
		blocks := buttons(wording.Alone(&tc.in))
		var got []string
		for _, block := range blocks {
			for _, element := range block.(*api.ActionBlock).Elements.ElementSet {
				got = append(got, element.(*api.ButtonBlockElement).ActionID)
			}
		}
		if !slices.Equal(got, tc.want) || len(blocks) != min(len(tc.want), 1) { // Slack refuses an empty block
			t.Errorf("got %q in %d blocks, want %q", got, len(blocks), tc.want)
		}
	}
}
