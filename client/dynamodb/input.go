package dynamodb

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"
)

// readInput finds the call's items, and returns a copy of its input that asks for consumed capacity.
func (c *call) readInput(in middleware.InitializeInput) middleware.InitializeInput {
	var capacity *types.ReturnConsumedCapacity
	switch original := in.Parameters.(type) {
	case *sdk.GetItemInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addItem(input.TableName, input.Key)
	case *sdk.PutItemInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addWrite(input.TableName, input.Item)
	case *sdk.UpdateItemInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addWrite(input.TableName, input.Key)
	case *sdk.DeleteItemInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addWrite(input.TableName, input.Key)
	case *sdk.QueryInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addQuery(&input)
	case *sdk.ScanInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addScan(&input)
	case *sdk.BatchGetItemInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addBatchGets(input.RequestItems)
	case *sdk.BatchWriteItemInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addBatchWrites(input.RequestItems)
	case *sdk.TransactGetItemsInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addTransactGets(input.TransactItems)
	case *sdk.TransactWriteItemsInput:
		input := *original
		in.Parameters, capacity = &input, &input.ReturnConsumedCapacity
		c.addTransactWrites(input.TransactItems)
	default:
		return in
	}
	c.askedCapacity = *capacity
	*capacity = types.ReturnConsumedCapacityIndexes
	return in
}

func (c *call) addItem(table *string, attributes map[string]types.AttributeValue) {
	name := tableName(table)
	added := c.addKeyed(name, "", func(name string) types.AttributeValue { return attributes[name] })
	if sortKey, isSpread := c.sortKeys[name]; isSpread && added != nil && added.key != "" {
		if key := keyOf(added.key, attributes[sortKey]); key != "" {
			added.collection, added.key = added.key, key
		}
	}
}

func (c *call) addWrite(table *string, attributes map[string]types.AttributeValue) {
	c.write = true
	c.addItem(table, attributes)
}

func (c *call) addQuery(input *sdk.QueryInput) {
	valueOf := func(name string) types.AttributeValue { return queriedValue(input, name) }
	c.addKeyed(tableName(input.TableName), aws.ToString(input.IndexName), valueOf)
}

// addKeyed adds and returns an item whose partition key valueOf can give, if its table or index is watched.
func (c *call) addKeyed(table, index string, valueOf func(attribute string) types.AttributeValue) *item {
	position := c.size
	c.size++
	scope := scopeOf(table, index)
	attribute, watched := c.partitionKeys[scope]
	if !watched {
		return nil
	}
	key := keyOf(scope, valueOf(attribute))
	if key == "" {
		c.misnamed.Do(func() {
			c.client.Problem(fmt.Errorf("keyheat: a call to %s lacks the partition key %q that Instrument was given", scope, attribute))
		})
	}
	c.items = append(c.items, item{table: table, index: index, key: key, position: position})
	return &c.items[len(c.items)-1]
}

func (c *call) addScan(input *sdk.ScanInput) {
	c.size++
	table := tableName(input.TableName)
	if _, watched := c.partitionKeys[scopeOf(table, aws.ToString(input.IndexName))]; watched {
		c.items = append(c.items, item{table: table, index: aws.ToString(input.IndexName)})
	}
}

func (c *call) addBatchGets(tables map[string]types.KeysAndAttributes) {
	for table, request := range tables {
		for _, key := range request.Keys {
			c.addItem(&table, key)
		}
	}
}

func (c *call) addBatchWrites(tables map[string][]types.WriteRequest) {
	for table, requests := range tables {
		for _, r := range requests {
			switch {
			case r.PutRequest != nil:
				c.addWrite(&table, r.PutRequest.Item)
			case r.DeleteRequest != nil:
				c.addWrite(&table, r.DeleteRequest.Key)
			}
		}
	}
}

func (c *call) addTransactGets(items []types.TransactGetItem) {
	for _, item := range items {
		if item.Get != nil {
			c.addItem(item.Get.TableName, item.Get.Key)
		}
	}
}

func (c *call) addTransactWrites(items []types.TransactWriteItem) {
	for _, item := range items {
		switch {
		case item.Put != nil:
			c.addWrite(item.Put.TableName, item.Put.Item)
		case item.Update != nil:
			c.addWrite(item.Update.TableName, item.Update.Key)
		case item.Delete != nil:
			c.addWrite(item.Delete.TableName, item.Delete.Key)
		case item.ConditionCheck != nil: // it consumes write capacity
			c.addWrite(item.ConditionCheck.TableName, item.ConditionCheck.Key)
		}
	}
}
