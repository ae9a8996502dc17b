package registry

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/keyheat/keyheat/ingest"
)

// maxDecimalSize bounds a decimal's bytes and its scale, since the time to write one grows with their square.
const maxDecimalSize = 128

var errDecimalTooLarge = fmt.Errorf("%w: an Avro decimal has more than %d bytes or places", ingest.Oversized, maxDecimalSize)

// appendInteger writes a time as text, so that no parser has to guess its unit.
func appendInteger(out []byte, number int64, logical string) []byte {
	const secondsADay, withoutZone = 24 * 60 * 60, "2006-01-02T15:04:05.999999999"
	unit, isLocal := strings.CutPrefix(logical, "local-")
	layout := time.RFC3339Nano
	if isLocal {
		layout = withoutZone
	}
	var at time.Time
	switch unit {
	case "timestamp-millis":
		at = time.UnixMilli(number)
	case "timestamp-micros":
		at = time.UnixMicro(number)
	case "timestamp-nanos":
		at = time.Unix(0, number)
	case "date":
		at, layout = time.Unix(number*secondsADay, 0), time.DateOnly
	default:
		return strconv.AppendInt(out, number, 10)
	}
	out = append(out, '"')
	out = at.UTC().AppendFormat(out, layout)
	return append(out, '"')
}

func appendFloat(out []byte, number float64, bits int) []byte {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return append(out, "null"...)
	}
	return strconv.AppendFloat(out, number, 'f', -1, bits)
}

func appendDecimal(out, unscaled []byte, scale int) []byte {
	return append(out, avro.RatFromBytes(unscaled, scale).FloatString(scale)...)
}

func appendUUID(out, id []byte) []byte {
	return fmt.Appendf(out, `"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
