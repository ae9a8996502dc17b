package dynamodb

import (
	"math/big"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

var (
	// An equality in a key condition. The = of <= and >= follows no operand.
	equality = regexp.MustCompile(`([#:]?\w+)\s*=\s*([#:]?\w+)`)
	// DynamoDB's numbers have 38 digits, and exponents from -130 to 125.
	storableNumber = regexp.MustCompile(`^[-+]?[\d.]{1,200}([eE][-+]?\d{1,3})?$`)
)

// tableName takes a name or an ARN.
func tableName(table *string) string {
	if _, name, isARN := strings.Cut(aws.ToString(table), ":table/"); isARN {
		return name
	}
	return aws.ToString(table)
}

// scopeOf returns what a key starts with.
func scopeOf(table, index string) string {
	if index == "" {
		return table
	}
	return table + "/" + index
}

// keyOf returns "" for a value that cannot be a partition key.
func keyOf(scope string, value types.AttributeValue) string {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return scope + "/" + v.Value
	case *types.AttributeValueMemberN:
		return scope + "/" + plainDecimal(v.Value)
	case *types.AttributeValueMemberB:
		return scope + "/" + string(v.Value)
	}
	return ""
}

// plainDecimal gives 1.50 and 15e-1 one spelling, since they are one item.
func plainDecimal(number string) string {
	isPlainInteger := strings.Trim(number, "0123456789") == "" && !strings.HasPrefix(number, "0")
	if isPlainInteger || !storableNumber.MatchString(number) {
		return number
	}
	exact, ok := new(big.Rat).SetString(number)
	if !ok {
		return number
	}
	decimals, _ := exact.FloatPrec()
	return exact.FloatString(decimals)
}

// queriedValue returns what a query's key condition sets attribute equal to, or nil.
func queriedValue(input *sdk.QueryInput, attribute string) types.AttributeValue {
	if values := input.KeyConditions[attribute].AttributeValueList; len(values) > 0 {
		return values[0]
	}
	for _, operands := range equality.FindAllStringSubmatch(aws.ToString(input.KeyConditionExpression), -1) {
		name, placeholder := operands[1], operands[2]
		if strings.HasPrefix(name, ":") {
			name, placeholder = placeholder, name
		}
		if strings.HasPrefix(name, "#") {
			name = input.ExpressionAttributeNames[name]
		}
		if name == attribute {
			return input.ExpressionAttributeValues[placeholder]
		}
	}
	return nil
}
