package dynamodb

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/keyheat/keyheat/client"
)

// addError marks the items that err shows to have been throttled, or to have failed.
func (c *call) addError(ctx context.Context, reports []client.Request, err error) {
	failed := isStoresFault(ctx, err)
	for i, item := range c.items {
		switch errorCode(err, item.position) {
		case "ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded",
			"ProvisionedThroughputExceeded", "ThrottlingError":
			if addThrottle(&reports[i], item, err); reports[i].Throttled && item.index == "" {
				c.latestThrottle(item.table).Store(&throttle{err: err, at: time.Now()})
			}
		case "TransactionConflictException", "TransactionConflict": // contention for the item
			reports[i].Failed = true
		default:
			reports[i].Failed = failed
		}
	}
}

// errorCode returns the code for one item. A cancelled transaction gives each its own.
func errorCode(err error, position int) string {
	cancelled, ok := errors.AsType[*types.TransactionCanceledException](err)
	if ok && position < len(cancelled.CancellationReasons) {
		return aws.ToString(cancelled.CancellationReasons[position].Code)
	}
	if apiError, ok := errors.AsType[smithy.APIError](err); ok {
		return apiError.ErrorCode()
	}
	return ""
}

// isStoresFault is false of a call that was cancelled, was invalid or failed its condition.
func isStoresFault(ctx context.Context, err error) bool {
	if errors.Is(ctx.Err(), context.Canceled) {
		return false
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return true
	}
	status := response.HTTPStatusCode()
	return status < http.StatusBadRequest || status >= http.StatusInternalServerError
}

// addUnprocessed marks the items that a batch handed back. A read is also handed back if the reply is full, so it is
// a throttle only if the table has lately said so. Otherwise it was no request, and its caller will ask again.
func (c *call) addUnprocessed(reports []client.Request, out middleware.FinalizeOutput) {
	unprocessed := call{hook: c.hook}
	switch output := out.Result.(type) {
	case *sdk.BatchGetItemOutput:
		unprocessed.addBatchGets(output.UnprocessedKeys)
	case *sdk.BatchWriteItemOutput:
		unprocessed.addBatchWrites(output.UnprocessedItems)
	}
	left := map[string]int{}
	for _, item := range unprocessed.items {
		left[item.key]++
	}
	for i, item := range c.items {
		if left[item.key] > 0 {
			left[item.key]--
			c.items[i].isHandedBack = true
			if cause := c.recentThrottle(item.table); cause != nil || c.write {
				addThrottle(&reports[i], item, cause)
			}
		}
	}
}
