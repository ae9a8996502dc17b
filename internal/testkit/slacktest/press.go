package slacktest

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Slack waits 3 s for a receipt. On a real clock, a busy test machine may take longer than that to run the app at all.
const receiptWait, patientWait = 3 * time.Second, 30 * time.Second

// ErrNoReceipt is what a user sees as a warning beside the button.
var ErrNoReceipt = errors.New("the app did not acknowledge the press in time")

// A User presses buttons.
type User struct {
	ID   string `json:"id"`
	Name string `json:"username"`
}

type blockActions struct {
	Type    string `json:"type"`
	User    User   `json:"user"`
	Channel struct {
		ID string `json:"id"`
	} `json:"channel"`
	ResponseURL string   `json:"response_url"`
	Actions     []action `json:"actions"`
}

type action struct {
	Button
	BlockID string `json:"block_id"`
}

// Press presses a button of a message as the user last saw it, which may be before an edit.
// Presses go to the open connections in turn. It returns once the app has acknowledged it.
func (s *Server) Press(m Message, label string, by User) error {
	i := slices.Index(m.Buttons(), label)
	if i < 0 {
		return fmt.Errorf("no button %q among %q", label, m.Buttons())
	}
	payload := blockActions{Type: "block_actions", User: by, ResponseURL: s.url + "/actions/response", Actions: []action{{m.buttons()[i], "b1"}}}
	payload.Channel.ID = channelID(m.Channel)
	to, envelope, receipt := s.newEnvelope()
	if to == nil {
		return errors.New("the app has no connection")
	}
	if err := to.send(frame{Type: "interactive", Envelope: envelope, Payload: &payload}); err != nil {
		return err
	}
	select {
	case <-receipt:
		return nil
	case <-time.After(s.receiptWait):
		return ErrNoReceipt
	}
}

func (s *Server) newEnvelope() (to *socket, id string, receipt chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sockets.open) == 0 {
		return nil, "", nil
	}
	to = s.sockets.open[s.sockets.sent%len(s.sockets.open)]
	s.sockets.sent++
	id, receipt = fmt.Sprint("envelope-", s.sockets.sent), make(chan struct{})
	s.sockets.receipts[id] = receipt
	return to, id, receipt
}
