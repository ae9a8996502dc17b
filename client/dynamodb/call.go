package dynamodb

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// A call is one operation of the SDK, through all its attempts.
type call struct {
	*hook
	write bool
	items []item // those of watched tables
	size  int    // the items of all tables
	// What the caller itself asked to be told.
	askedCapacity types.ReturnConsumedCapacity
}

// An item is one request of a call.
type item struct {
	table      string
	index      string // that a query or a scan reads
	key        string // empty if it has none
	collection string // the key of a query for it, if key has a sort key
	position   int    // among the call's items

	isHandedBack bool // by a batch that has succeeded
}

// admit applies the limit, and has the call return its consumed capacity.
func (c *call) admit(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	withCapacity := c.readInput(in)
	if len(c.items) == 0 {
		return next.HandleInitialize(ctx, in)
	}
	if err := c.allow(ctx); err != nil {
		return middleware.InitializeOutput{}, middleware.Metadata{}, err
	}
	if c.write {
		for _, item := range c.items {
			c.client.Invalidate(item.key)
		}
		c.invalidateCollections()
		defer c.invalidateCollections()
	}
	out, metadata, err := next.HandleInitialize(ctx, withCapacity)
	if err == nil {
		capacityOf(out.Result).keepOnly(c.askedCapacity)
	}
	return out, metadata, err
}

func (c *call) invalidateCollections() {
	for _, item := range c.items {
		if item.collection != "" {
			c.client.Invalidate(item.collection)
		}
	}
}

// allow charges each key once. Otherwise a batch larger than the limit's burst could never pass.
func (c *call) allow(ctx context.Context) error {
	op := middleware.GetOperationName(ctx)
	charged := map[string]bool{}
	for _, item := range c.items {
		if charged[item.key] {
			continue
		}
		charged[item.key] = true
		if err := c.client.AllowUse(ctx, core.Use{Key: item.key, Op: op, Write: c.write}); err != nil {
			return err
		}
	}
	return nil
}

// attempt reports one attempt's items.
func (c *call) attempt(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	if len(c.items) == 0 {
		return next.HandleFinalize(ctx, in)
	}
	began := time.Now()
	out, metadata, err := next.HandleFinalize(ctx, in)
	latency := time.Since(began) / time.Duration(c.size)

	reports := make([]client.Request, len(c.items))
	for i, item := range c.items {
		reports[i] = client.Request{Key: item.key, Op: middleware.GetOperationName(ctx), Write: c.write, Latency: latency}
	}
	if err != nil {
		c.addError(ctx, reports, err)
	} else {
		c.addUnprocessed(reports, out)
		c.addUnits(reports, capacityOf(out.Result))
	}
	for i, report := range reports {
		if !c.items[i].isHandedBack || report.Throttled {
			(*client.Client)(c.client).Report(ctx, report)
		}
	}
	return out, metadata, err
}
