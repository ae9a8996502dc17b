package dynamodb_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
)

var (
	orders        = aws.String("orders")
	partitionKeys = map[string]string{"orders": "customer", "orders/by-state": "state"}
)

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func order(customer, id string) attributes {
	return attributes{"customer": text(customer), "id": text(id)}
}

// newDB returns a client that knows no address but endpoint, and tries three times with no pause.
func newDB(endpoint string, options ...func(*sdk.Options)) *sdk.Client {
	return sdk.New(sdk.Options{
		Region:       "us-east-1",
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts = 3
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		}),
	}, options...)
}

func hot(key string, action core.Action) keyheattest.Entry {
	apply := []keyheattest.Remedy{{Action: action, TTL: time.Hour, Rate: 0.001}}
	return keyheattest.Entry{Key: key, Class: "mutable", Apply: apply}
}

// wantReported checks all that was posted, as lines such as "orders/1 write throttled: 2, 0 units".
func wantReported(t *testing.T, keyheat *keyheattest.Server, want ...string) {
	t.Helper()
	counts, units := map[string]uint64{}, map[string]float64{}
	for _, r := range keyheat.Records() {
		words := []string{cmp.Or(r.Key, "rest")}
		if r.Write {
			words = append(words, "write")
		}
		switch {
		case r.Throttled:
			words = append(words, "throttled")
		case r.Failed:
			words = append(words, "failed")
		case r.Remedy != "":
			words = append(words, r.Remedy)
		}
		series := strings.Join(words, " ")
		counts[series] += r.Count
		units[series] += float64(r.Count) * r.Units
	}
	var got []string
	for series, count := range counts {
		got = append(got, fmt.Sprintf("%s: %d, %.4g units", series, count, units[series]))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("reported\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// must ends the test by a panic if a call of the SDK failed.
func must[T any](output T, err error) T {
	if err != nil {
		panic(err)
	}
	return output
}
