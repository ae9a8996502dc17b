package dynamodb

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyheat/keyheat/client"
)

// capacityField points to an output's ConsumedCapacity, which has one of two types.
type capacityField struct {
	single  **types.ConsumedCapacity
	byTable *[]types.ConsumedCapacity
}

// capacityOf takes any, as the SDK gives an output.
func capacityOf(output any) capacityField {
	switch out := output.(type) {
	case *sdk.GetItemOutput:
		return capacityField{single: &out.ConsumedCapacity}
	case *sdk.PutItemOutput:
		return capacityField{single: &out.ConsumedCapacity}
	case *sdk.UpdateItemOutput:
		return capacityField{single: &out.ConsumedCapacity}
	case *sdk.DeleteItemOutput:
		return capacityField{single: &out.ConsumedCapacity}
	case *sdk.QueryOutput:
		return capacityField{single: &out.ConsumedCapacity}
	case *sdk.ScanOutput:
		return capacityField{single: &out.ConsumedCapacity}
	case *sdk.BatchGetItemOutput:
		return capacityField{byTable: &out.ConsumedCapacity}
	case *sdk.BatchWriteItemOutput:
		return capacityField{byTable: &out.ConsumedCapacity}
	case *sdk.TransactGetItemsOutput:
		return capacityField{byTable: &out.ConsumedCapacity}
	case *sdk.TransactWriteItemsOutput:
		return capacityField{byTable: &out.ConsumedCapacity}
	}
	return capacityField{}
}

func (f capacityField) tables() []*types.ConsumedCapacity {
	var tables []*types.ConsumedCapacity
	if f.single != nil && *f.single != nil {
		tables = append(tables, *f.single)
	}
	if f.byTable != nil {
		for i := range *f.byTable {
			tables = append(tables, &(*f.byTable)[i])
		}
	}
	return tables
}

// keepOnly leaves the output as it would be without the hook.
func (f capacityField) keepOnly(asked types.ReturnConsumedCapacity) {
	switch {
	case asked == types.ReturnConsumedCapacityIndexes:
	case asked == types.ReturnConsumedCapacityTotal:
		for _, consumed := range f.tables() {
			consumed.Table = nil
			consumed.GlobalSecondaryIndexes = nil
			consumed.LocalSecondaryIndexes = nil
			consumed.VectorIndexes = nil
		}
	case f.single != nil:
		*f.single = nil
	case f.byTable != nil:
		*f.byTable = nil
	}
}

// addUnits shares each table's units among its items that were served.
func (c *call) addUnits(reports []client.Request, capacity capacityField) {
	for _, consumed := range capacity.tables() {
		table := tableName(consumed.TableName)
		var served []*client.Request
		for i, item := range c.items {
			if item.table == table && !item.isHandedBack {
				served = append(served, &reports[i])
			}
		}
		for _, report := range served {
			report.Units = c.unitsOf(consumed) / float64(len(served))
		}
	}
}

// unitsOf leaves out what a write consumed on global indexes, which have partitions of their own.
func (c *call) unitsOf(consumed *types.ConsumedCapacity) float64 {
	units := aws.ToFloat64(consumed.CapacityUnits)
	if c.write {
		for _, index := range consumed.GlobalSecondaryIndexes {
			units -= aws.ToFloat64(index.CapacityUnits)
		}
	}
	return units
}
