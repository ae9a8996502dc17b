// Package dynamodb reports the calls of aws-sdk-go-v2's DynamoDB client to keyheat,
// and applies limit_key to them.
//
//	import keyheatdynamodb "github.com/keyheat/keyheat/client/dynamodb"
//
//	db := dynamodb.NewFromConfig(awsConfig,
//		keyheatdynamodb.Instrument(c, map[string]string{"orders": "customer_id"}))
//
// # Keys
//
// An item's key is its table's name, a slash and its partition key: "orders/881".
// A number is spelt in plain decimal, and a binary value is its bytes. The sort key
// is left out. To cache items apart, give a client.Cache a key that holds the sort key
// too, and whose StoreKey leaves it out. A write to any item with that partition key
// drops them all.
//
// keyheat holds a key to the limits of one partition. DynamoDB can spread the items
// of one partition key over several, so name such a table in [SortKeys].
//
// # What is reported
//
// Each attempt at GetItem, PutItem, UpdateItem, DeleteItem, Query, Scan,
// BatchGetItem, BatchWriteItem, TransactGetItems and TransactWriteItems is one
// request for each of its items, so every throttle that the SDK retries is seen.
// A failed condition or an invalid request is no failure of the store. A Scan has no key.
//
// A throttle has no key if its ThrottlingReasons name only the limits of a table, an
// account, or an index that the call writes to. A write that a batch leaves unprocessed
// is throttled. A read may only have met the limit on a reply's size, so it is
// throttled only if a read of its table was in the last 10 s, and else is not reported.
//
// Units are the capacity consumed, less what a write consumed on global indexes.
// The items of a batch or a transaction share its latency, and their table's
// units, evenly. The caller's input is not changed, and its output has only the
// consumed capacity that it asked for.
//
// PartiQL statements are not seen: call Invalidate on a cache after one that writes.
//
// # The limit
//
// A call that has a key over its limit is not sent, and fails with a
// *client.LimitError, even if it is a batch with other keys. A call is charged
// once for each key, whatever its items and its retries.
package dynamodb

import (
	"fmt"
	"maps"
	"sync"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// Instrument returns an option for the SDK's New or NewFromConfig, which reports
// calls to c.
//
// partitionKeys gives, for the name of each table to watch, the name of its
// partition key's attribute, which a PutItem does not tell. To watch the queries
// and scans of an index, add "TABLE/INDEX" likewise; its keys are "TABLE/INDEX/VALUE",
// and writes do not drop them from caches. Other tables and indexes are passed
// over, so one SDK client can take an option for each of several sources.
func Instrument(c *client.Client, partitionKeys map[string]string, options ...Option) func(*sdk.Options) {
	h := &hook{client: (*core.Client)(c), partitionKeys: maps.Clone(partitionKeys)}
	h.throttles = map[string]*latestThrottles{}
	for scope := range partitionKeys {
		h.throttles[scope] = new(latestThrottles)
	}
	for _, option := range options {
		option(h)
	}
	h.id = fmt.Sprintf("keyheat-%p", h)
	return func(options *sdk.Options) {
		options.APIOptions = append(options.APIOptions, h.addTo)
	}
}

// An Option changes what [Instrument] reports.
type Option func(*hook)

// SortKeys gives the sort key's attribute of each table whose items DynamoDB can spread
// by it: one with no local index, whose sort key does not only rise. Each item of such a
// table is then a key of its own, "orders/881/7", and is judged and limited apart.
// A Query's key stays "orders/881", and a write drops both from caches.
func SortKeys(byTable map[string]string) Option {
	return func(h *hook) { h.sortKeys = maps.Clone(byTable) }
}

type hook struct {
	client        *core.Client
	partitionKeys map[string]string
	sortKeys      map[string]string
	throttles     map[string]*latestThrottles // by watched table
	id            string                      // unique among a stack's middleware
	misnamed      sync.Once
}

// addTo is called for each call, with a stack of its own.
func (h *hook) addTo(stack *middleware.Stack) error {
	c := &call{hook: h}
	// Last in Initialize, the input has been validated.
	if err := stack.Initialize.Add(middleware.InitializeMiddlewareFunc(h.id, c.admit), middleware.After); err != nil {
		return err
	}
	// Last in Finalize is inside the retries, and past the fetch of credentials.
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc(h.id, c.attempt), middleware.After)
}
