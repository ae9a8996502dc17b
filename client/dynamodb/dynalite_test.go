//go:build integration

package dynamodb_test

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/dynamodb"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

// startDynalite returns the endpoint of a dynalite that has the table orders.
// It runs node itself, since the end of npx would leave its child running.
func startDynalite(t *testing.T) string {
	dir := t.TempDir()
	testkit.Run(t, exec.Command("npm", "install", "--prefix", dir, "--prefer-offline", "--ignore-scripts",
		"--no-audit", "--no-fund", "--no-update-notifier", "dynalite@4.0.0"))
	addr := testkit.FreeAddr(t)
	host, port, err := net.SplitHostPort(addr)
	testkit.Must(t, err)
	script := filepath.Join(dir, "node_modules", ".bin", "dynalite")
	process := testkit.Start(t, exec.Command("node", script, "--host", host, "--port", port, "--createTableMs", "0"))
	process.AwaitListening(addr)

	db := newDB("http://" + addr)
	must(db.CreateTable(t.Context(), &sdk.CreateTableInput{
		TableName:   orders,
		BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: aws.String("customer"), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: aws.String("id"), AttributeType: types.ScalarAttributeTypeS},
		},
		KeySchema: []types.KeySchemaElement{
			{AttributeName: aws.String("customer"), KeyType: types.KeyTypeHash},
			{AttributeName: aws.String("id"), KeyType: types.KeyTypeRange},
		},
	}))
	process.Await(func() error {
		_, err := db.Scan(t.Context(), &sdk.ScanInput{TableName: orders})
		return err
	})
	return "http://" + addr
}

func orderWithNote(customer, note string) attributes {
	item := order(customer, "1")
	item["note"] = text(note)
	return item
}

func TestAgainstDynalite(t *testing.T) {
	endpoint, ctx := startDynalite(t), t.Context()
	instrumented := func(t *testing.T) (*keyheattest.Server, *client.Client, *sdk.Client) {
		keyheat := keyheattest.New(t)
		c := keyheat.NewClient()
		return keyheat, c, newDB(endpoint, dynamodb.Instrument(c, partitionKeys))
	}

	t.Run("units follow an item's size and a read's consistency", func(t *testing.T) {
		keyheat, _, db := instrumented(t)
		put := must(db.PutItem(ctx, &sdk.PutItemInput{TableName: orders, Item: orderWithNote("big", strings.Repeat("x", 9000))}))
		if put.ConsumedCapacity != nil {
			t.Errorf("the caller got %+v", put.ConsumedCapacity)
		}
		must(db.GetItem(ctx, &sdk.GetItemInput{TableName: orders, Key: order("big", "1"), ConsistentRead: aws.Bool(true)}))
		must(db.Query(ctx, &sdk.QueryInput{
			TableName: orders, KeyConditionExpression: aws.String("customer = :c"), ExpressionAttributeValues: attributes{":c": text("big")},
		}))
		must(db.DeleteItem(ctx, &sdk.DeleteItemInput{TableName: orders, Key: order("big", "1")}))
		wantReported(t, keyheat, "orders/big write: 2, 18 units", "orders/big: 2, 4.5 units")
	})

	t.Run("a batch is a request for each item", func(t *testing.T) {
		keyheat, _, db := instrumented(t)
		items := []attributes{order("a", "1"), order("a", "2"), order("b", "1")}
		var puts []types.WriteRequest
		for _, item := range items {
			puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: item}})
		}
		must(db.BatchWriteItem(ctx, &sdk.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{"orders": puts}}))
		must(db.BatchGetItem(ctx, &sdk.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{"orders": {Keys: items}}}))
		wantReported(t, keyheat, "orders/a write: 2, 2 units", "orders/b write: 1, 1 units", "orders/a: 2, 1 units", "orders/b: 1, 0.5 units")
	})

	t.Run("a failed condition is no failure", func(t *testing.T) {
		keyheat, _, db := instrumented(t)
		_, err := db.PutItem(ctx, &sdk.PutItemInput{TableName: orders, Item: order("new", "1"), ConditionExpression: aws.String("attribute_exists(id)")})
		if _, ok := errors.AsType[*types.ConditionalCheckFailedException](err); !ok {
			t.Errorf("got the error %v", err)
		}
		wantReported(t, keyheat, "orders/new write: 1, 0 units")
	})

	t.Run("a cache absorbs reads and sees a write", func(t *testing.T) {
		keyheat, c, db := instrumented(t)
		keyheat.SetHotlist(hot("orders/hot", core.LocalCache))
		cache := client.NewCache(c, func(ctx context.Context, _ string) (string, error) {
			out := must(db.GetItem(ctx, &sdk.GetItemInput{TableName: orders, Key: order("hot", "1")}))
			return out.Item["note"].(*types.AttributeValueMemberS).Value, nil
		})
		for _, note := range []string{"first", "second"} {
			must(db.PutItem(ctx, &sdk.PutItemInput{TableName: orders, Item: orderWithNote("hot", note)}))
			for range 100 {
				if got := must(cache.Get(ctx, "orders/hot")); got != note {
					t.Fatalf("got %q, want %q", got, note)
				}
			}
		}
		wantReported(t, keyheat, "orders/hot write: 2, 2 units", "orders/hot: 2, 1 units", "orders/hot local_cache: 198, 0 units")
	})

	t.Run("a limited write does not happen", func(t *testing.T) {
		keyheat, _, db := instrumented(t)
		keyheat.SetHotlist(hot("orders/limited", core.LimitKey))
		must(db.PutItem(ctx, &sdk.PutItemInput{TableName: orders, Item: order("limited", "1")}))
		_, err := db.DeleteItem(ctx, &sdk.DeleteItemInput{TableName: orders, Key: order("limited", "1")})
		if _, ok := errors.AsType[*client.LimitError](err); !ok {
			t.Errorf("got the error %v", err)
		}
		if must(newDB(endpoint).GetItem(ctx, &sdk.GetItemInput{TableName: orders, Key: order("limited", "1")})).Item == nil {
			t.Error("the item was deleted")
		}
	})
}
