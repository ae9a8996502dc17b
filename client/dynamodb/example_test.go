package dynamodb_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyheat/keyheat/client"
	keyheatdynamodb "github.com/keyheat/keyheat/client/dynamodb"
)

type productID string

// StoreKey is the key that the hook reports: the table, a slash and the partition key.
func (id productID) StoreKey() string { return "products/" + string(id) }

func Example() {
	// This stands in for both DynamoDB and keyheat.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"Item":{"name":{"S":"Teapot"}}}`)
	}))
	defer server.Close()
	awsConfig := aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: &server.URL,
		Credentials:  credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}

	c, err := client.New(client.Config{URL: server.URL, Source: "products-table"})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	db := dynamodb.NewFromConfig(awsConfig, keyheatdynamodb.Instrument(c, map[string]string{"products": "id"}))

	products := client.NewCache(c, func(ctx context.Context, id productID) (map[string]types.AttributeValue, error) {
		out, err := db.GetItem(ctx, &dynamodb.GetItemInput{
			TableName: aws.String("products"),
			Key:       map[string]types.AttributeValue{"id": &types.AttributeValueMemberN{Value: string(id)}},
		})
		if err != nil {
			return nil, err
		}
		if out.Item == nil {
			return nil, client.ErrNotFound
		}
		return out.Item, nil
	}, client.Immutable()) // its callers only read the item
	item, err := products.Get(context.Background(), "1")
	if err != nil {
		panic(err)
	}
	fmt.Println(item["name"].(*types.AttributeValueMemberS).Value)
	// Output: Teapot
}
