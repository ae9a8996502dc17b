package dynamodb

import (
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyheat/keyheat/client"
)

// For this long after a throttled read of a table, keys that a batch hands back are taken for throttles too.
const throttleMemory = 10 * time.Second

// addThrottle leaves a throttle under its item's key only if that key's partition may be what is full.
// The limit of a table, an account or a written index is no fault of the key that happened to meet it.
func addThrottle(report *client.Request, item item, err error) {
	reasons := throttlingReasons(err)
	isOfKey := len(reasons) == 0
	report.Throttled = isOfKey
	for _, r := range reasons {
		table, index, _ := strings.Cut(tableName(r.Resource), "/index/")
		if table != "" && table != item.table {
			continue
		}
		report.Throttled = true
		reason := aws.ToString(r.Reason)
		isOwnPartition := strings.HasPrefix(reason, "Table") || (item.index != "" && (index == "" || index == item.index))
		isOfKey = isOfKey || (isOwnPartition && strings.HasSuffix(reason, "KeyRangeThroughputExceeded"))
	}
	if report.Throttled && !isOfKey {
		report.Key = ""
	}
}

func throttlingReasons(err error) []types.ThrottlingReason {
	if e, ok := errors.AsType[*types.ProvisionedThroughputExceededException](err); ok {
		return e.ThrottlingReasons
	}
	if e, ok := errors.AsType[*types.ThrottlingException](err); ok {
		return e.ThrottlingReasons
	}
	if e, ok := errors.AsType[*types.RequestLimitExceeded](err); ok {
		return e.ThrottlingReasons
	}
	return nil
}

// A throttle is an error that explains why a table's batches hand items back, which they do not say themselves.
type throttle struct {
	err error
	at  time.Time
}

// latestThrottles has a table's latest of each kind.
type latestThrottles struct{ read, write atomic.Pointer[throttle] }

func (c *call) latestThrottle(table string) *atomic.Pointer[throttle] {
	if c.write {
		return &c.throttles[table].write
	}
	return &c.throttles[table].read
}

// recentThrottle returns nil if there is none.
func (c *call) recentThrottle(table string) error {
	if latest := c.latestThrottle(table).Load(); latest != nil && time.Since(latest.at) < throttleMemory {
		return latest.err
	}
	return nil
}
