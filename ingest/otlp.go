package ingest

// maxFlatBytes bounds a batch once each record carries its resource's attributes.
const maxFlatBytes = 4 * MaxBatchBytes

// flattenOTLP turns checked OTLP JSON into one plain object for each log record:
//
//	{<resource attributes>, <attributes>, "timeUnixNano": ..., "body": ...}
//
// A body that is a map has its entries at the top too. Later names win.
func flattenOTLP(line []byte) (parts [][]byte, err error) {
	size := 0
	for resource := range elements(field(line, "resourceLogs")) {
		shared := appendPairs([]byte("{"), field(field(resource, "resource"), "attributes"))
		for scope := range elements(field(resource, "scopeLogs")) {
			for record := range elements(field(scope, "logRecords")) {
				part := appendLogRecord(shared[:len(shared):len(shared)], record)
				if size += len(part) + 256; size > maxFlatBytes {
					return nil, Oversized
				}
				parts = append(parts, part)
			}
		}
	}
	return parts, nil
}

func appendLogRecord(out, record []byte) []byte {
	body := field(record, "body")
	out = appendPairs(out, field(record, "attributes"))
	out = appendPairs(out, field(field(body, "kvlistValue"), "values"))
	at := field(record, "timeUnixNano")
	if at == nil || string(at) == `"0"` || string(at) == "0" {
		at = field(record, "observedTimeUnixNano")
	}
	if at != nil {
		out = append(append(append(out, `"timeUnixNano":`...), at...), ',')
	}
	return append(appendAnyValue(append(out, `"body":`...), body), '}')
}

// appendPairs writes a list of key and value objects as members, each with a comma.
func appendPairs(out, list []byte) []byte {
	for pair := range elements(list) {
		if key := field(pair, "key"); len(key) > 0 && key[0] == '"' {
			out = append(appendAnyValue(append(append(out, key...), ':'), field(pair, "value")), ',')
		}
	}
	return out
}

// appendAnyValue writes {"stringValue":"a"} as "a", and of an array its first element.
func appendAnyValue(out, value []byte) []byte {
	for _, kind := range [...]string{"stringValue", "intValue", "doubleValue", "boolValue"} {
		if scalar := field(value, kind); scalar != nil {
			return append(out, scalar...)
		}
	}
	if list := field(value, "kvlistValue"); list != nil {
		return append(appendPairs(append(out, '{'), field(list, "values")), `"":null}`...)
	}
	for first := range elements(field(field(value, "arrayValue"), "values")) {
		return append(appendAnyValue(append(out, '['), first), ']')
	}
	return append(out, "null"...)
}

// field returns the text of an object's member, or nil.
func field(object []byte, want string) (value []byte) {
	if len(object) > 0 && object[0] == '{' {
		eachValue(object, 0, 0, func(name []byte, at int) int {
			end := skipValue(object, at, 0)
			if end > 0 && string(name) == want {
				value = object[at:end]
				return invalid // stops the walk
			}
			return end
		})
	}
	return value
}

// elements yields the text of each element of an array.
func elements(array []byte) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		if len(array) > 0 && array[0] == '[' {
			eachValue(array, 0, 0, func(_ []byte, at int) int {
				if end := skipValue(array, at, 0); end > 0 && yield(array[at:end]) {
					return end
				}
				return invalid
			})
		}
	}
}
