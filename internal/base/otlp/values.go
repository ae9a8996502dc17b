package otlp

import (
	"slices"
	"strconv"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
)

// Find returns the value of the first of the names that is among the attributes, or nil.
func Find(attributes []*commonpb.KeyValue, names ...string) *commonpb.AnyValue {
	for _, name := range names {
		if i := slices.IndexFunc(attributes, func(a *commonpb.KeyValue) bool { return a.GetKey() == name }); i >= 0 {
			return attributes[i].GetValue()
		}
	}
	return nil
}

// AppendText spells a value. Of an array, as a header is, it takes the first element. A map has no text.
func AppendText(text []byte, value *commonpb.AnyValue) []byte {
	switch v := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		return append(text, v.StringValue...)
	case *commonpb.AnyValue_BytesValue:
		return append(text, v.BytesValue...)
	case *commonpb.AnyValue_IntValue:
		return strconv.AppendInt(text, v.IntValue, 10)
	case *commonpb.AnyValue_DoubleValue:
		return strconv.AppendFloat(text, v.DoubleValue, 'f', -1, 64)
	case *commonpb.AnyValue_BoolValue:
		return strconv.AppendBool(text, v.BoolValue)
	case *commonpb.AnyValue_ArrayValue:
		if values := v.ArrayValue.GetValues(); len(values) > 0 {
			return AppendText(text, values[0])
		}
	}
	return text
}
