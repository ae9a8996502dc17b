package goredis

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// A purpose tells the hooks what is left for them to do with a command. No limit applies to one that has a purpose.
type purpose uint8

const (
	admitted         purpose = iota // the service's own command, which has passed the limit
	bookkeeping                     // load on its node that names no key
	reportedByCaller                // a Shared or a Counter knows better what it was
)

// A note is a context that carries a purpose down to the hooks, and the node's address back.
type note struct {
	context.Context
	client  *core.Client
	purpose purpose
	node    atomic.Pointer[string]
	account storeAccount
}

type noteKey struct{}

func withNote(ctx context.Context, client *core.Client, p purpose) *note {
	return &note{Context: ctx, client: client, purpose: p}
}

func (n *note) Value(key any) any {
	if key == (noteKey{}) {
		return n
	}
	return n.Context.Value(key)
}

// noteOf passes over what another keyheat client has admitted, whose limits are not this one's.
func noteOf(ctx context.Context, client *core.Client) *note {
	for {
		n, _ := ctx.Value(noteKey{}).(*note)
		if n == nil || n.client == client || n.purpose != admitted {
			return n
		}
		ctx = n.Context
	}
}

// measure runs send out of the hooks' sight, and returns what they would have said of its node, time and failure.
func measure(ctx context.Context, c *core.Client, send func(context.Context) error) (client.Request, error) {
	note := withNote(ctx, c, reportedByCaller)
	isTooLate := ctx.Err() != nil
	began := time.Now()
	err := send(note)
	var request client.Request
	if node := note.node.Load(); node != nil {
		request.Partition = *node
	}
	if !isTooLate {
		request.Latency, request.Failed = note.account.settle(time.Since(began), err)
	}
	return request, err
}

// reportWrite reports send as one write of key, whatever other keys it declares.
func reportWrite(ctx context.Context, c *core.Client, key string, bytes int, send func(context.Context) error) error {
	request, err := measure(ctx, c, send)
	request.Key, request.Write, request.Bytes = key, true, bytes
	report(ctx, c, request)
	return err
}
