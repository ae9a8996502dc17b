// Package oncall keeps what people have decided: silences, acknowledgements and
// accepted policies. They change what is delivered and shown, and never a verdict.
package oncall

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/stored"
)

// A later kind of entry needs no new version: a reader passes over one that it does not know.
var format = stored.Format{Name: "on-call entry", Letter: 'O', Version: 1}

// An Entry is one decision. It has one of its fields.
type Entry struct {
	Silence *alert.Silence         `json:"silence,omitempty"`
	Ack     *alert.Acknowledgement `json:"ack,omitempty"`
	Policy  *Accepted              `json:"policy,omitempty"`
}

// Key is shared by the entries that replace one another.
func (e Entry) Key() string {
	switch {
	case e.Silence != nil:
		return "silence." + e.Silence.ID
	case e.Ack != nil:
		return fmt.Sprintf("ack.%s.%d.%x", e.Ack.Incident, e.Ack.At.UnixMilli(), xxh3.HashString(e.Ack.By))
	}
	return "policy." + e.Policy.ID
}

// Encode returns the entry as it is stored.
func (e Entry) Encode() ([]byte, error) { return stored.Pack(format, &e) }

// Decode undoes Encode. Its error wraps stored.ErrCorrupt or stored.ErrNewer.
func Decode(record []byte) (e Entry, err error) {
	err = stored.Unpack(format, record, &e)
	return e, err
}
