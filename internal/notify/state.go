package notify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/keyheat/keyheat/alert"
)

const (
	stateVersion  = 3
	maxStateBytes = 640 << 10 // fits a Kafka record of the default size, even as base64
	maxStateJSON  = 32 << 20
)

// ErrNewerVersion marks state that a later release saved.
var ErrNewerVersion = errors.New("saved by a newer version of keyheat")

// state is all that a dispatcher remembers. It is saved as a version byte and gzipped JSON.
type state struct {
	Since    time.Time          `json:"since,omitzero"` // when the sink first ran
	NextEdit time.Time          `json:"next_edit,omitzero"`
	Records  map[string]*record `json:"records"` // by their ids
	Outboxes map[string]*outbox `json:"lanes"`   // by destination key
}

// State returns what another replica needs to carry on, in 640 KiB at most. To
// fit, it may drop the least important incidents, which it counts.
func (d *Dispatcher) State() ([]byte, error) {
	for {
		text, err := json.Marshal(d.state)
		if err != nil {
			return nil, fmt.Errorf("encoding the %s sink's state: %w", d.Name(), err)
		}
		saved := bytes.NewBuffer([]byte{stateVersion})
		zipper := gzip.NewWriter(saved)
		_, err = zipper.Write(text)
		if err := errors.Join(err, zipper.Close()); err != nil {
			return nil, err
		}
		excess := max(float64(saved.Len())/maxStateBytes, float64(len(text))/maxStateJSON)
		if excess <= 1 {
			return saved.Bytes(), nil
		}
		records := slices.Collect(maps.Values(d.state.Records))
		if len(records) == 0 {
			return nil, fmt.Errorf("the %s sink's state is over %d bytes", d.Name(), maxStateBytes)
		}
		// Records without an update are too small to be the cause, and they prevent repeats.
		if heavy := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.Latest == nil }); len(heavy) > 0 {
			records = heavy
		}
		d.shed(records, max(int(float64(len(records))*(1-0.9/excess)), 1))
	}
}

// Restore replaces what the dispatcher knows, and changes nothing if it fails.
// Empty state is that of a new sink.
func (d *Dispatcher) Restore(saved []byte) error {
	if len(saved) == 0 {
		d.Reset()
		return nil
	}
	if saved[0] > stateVersion && bytes.HasPrefix(saved[1:], []byte("\x1f\x8b")) {
		return fmt.Errorf("the %s sink's state has format %d, not %d: %w", d.Name(), saved[0], stateVersion, ErrNewerVersion)
	}
	s, err := decodeState(saved)
	if err != nil {
		return fmt.Errorf("the %s sink's state is corrupt: %w", d.Name(), err)
	}
	d.followPolicy() // a dispatcher that has not owned its sink has seen no reload
	d.state = s
	d.decisionsChanged, d.holders = nil, map[string]*record{}
	if saved[0] == 1 {
		d.nameTheWebhook()
	}
	for _, r := range s.Records {
		for _, m := range r.Members {
			if r.Joined == "" {
				d.holders[m.ID] = r
			}
		}
		for _, p := range r.Posts {
			p.Unsure = p.Unsure || p.Former // the last owner may have died as it closed this one
		}
	}
	d.reroute()
	for _, r := range s.Records {
		if r.Latest == nil {
			continue
		}
		for _, p := range r.Posts {
			// The last owner may have died in the middle of this post.
			p.Unsure = p.Unsure || !r.Ended && !d.heldUntil(r, p).After(r.Offered.Add(waitForCause))
		}
		d.settle(r)
	}
	return nil
}

func decodeState(saved []byte) (state, error) {
	var s state
	if saved[0] < 1 || saved[0] > stateVersion {
		return s, errors.New("it does not begin with a known version")
	}
	unzipper, err := gzip.NewReader(bytes.NewReader(saved[1:]))
	if err != nil {
		return s, err
	}
	text, err := io.ReadAll(io.LimitReader(unzipper, maxStateJSON))
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return s, err
	}
	if saved[0] < 3 {
		if err := giveMembers(&s, text); err != nil {
			return s, err
		}
	}
	if s.Records == nil || s.Outboxes == nil || len(s.Records) > maxRecords || hasNil(s.Records) || hasNil(s.Outboxes) {
		return s, errors.New("its incidents or destinations are malformed")
	}
	held := map[string]bool{}
	for id, r := range s.Records {
		sound := r.ID == id && !hasNil(r.Posts) && !hasNil(r.Threads) && len(r.Members) > 0
		for _, m := range r.Members {
			if sound = sound && m != nil && m.isSound(r); sound && r.Joined == "" {
				sound, held[m.ID] = !held[m.ID], true
			}
		}
		if !sound {
			return s, errors.New("an incident's record contradicts itself")
		}
	}
	return s, nil
}

func (m *member) isSound(r *record) bool {
	if m.Latest == nil {
		return !m.Paging
	}
	return min(r.Seq, m.Seq) > 0 && m.Latest.Seq == m.Seq && (m.Latest.State == alert.Resolved) == m.Ended
}

func hasNil[T any](m map[string]*T) bool { return slices.Contains(slices.Collect(maps.Values(m)), nil) }

// shed forgets the n of these records that matter least. An incident that is
// still firing comes back with its next update.
func (d *Dispatcher) shed(records []*record, n int) {
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Or(a.worth()-b.worth(), a.Offered.Compare(b.Offered), cmp.Compare(a.ID, b.ID))
	})
	dropped := 0
	for _, r := range records[:n] {
		if d.owes(r) || (r.Latest == nil && len(r.Posts) > 0) {
			dropped++
			d.count(resultDropped)
		}
		if r.posted() && !r.Ended && r.Latest != nil {
			r.forget() // losing an edit is enough
		} else {
			d.remove(r)
		}
	}
	if dropped > 0 {
		d.log.Error("too many incidents to keep; dropped the least urgent", "dropped", dropped)
	}
}

func (d *Dispatcher) owes(r *record) bool {
	for key := range r.Posts {
		if r.Latest != nil && len(d.owed(r, key)) > 0 {
			return true
		}
	}
	return false
}

func (r *record) worth() int {
	switch {
	case len(r.Posts) == 0:
		return 0
	case r.Ended && !r.posted():
		return 1
	case r.Ended, len(r.Members) > 1: // a group that is forgotten would wake someone again
		return 5
	case r.Latest == nil:
		return 4
	case r.posted() || !r.pages():
		return 2
	}
	return 3
}

func (r *record) posted() bool {
	return r.anyPost(func(p *post) bool { return p.Seq > 0 })
}
