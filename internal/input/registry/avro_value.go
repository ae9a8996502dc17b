package registry

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
)

var (
	errMisfit   = fmt.Errorf("%w: the value is cut short, or was not written with its schema", BadAvro)
	errLeftOver = fmt.Errorf("%w: the value goes on after its last field", BadAvro)
	errTooLarge = fmt.Errorf("%w: the Avro value is past %d MiB or %d levels as JSON", ingest.Oversized, linesize.Max>>20, jsontext.MaxNesting)
)

// A transcoder writes binary Avro as JSON, and stops at a line's limits. The library's
// Decode builds the whole value first, which for a few bytes of nested arrays takes gigabytes.
type transcoder struct {
	in, out []byte
	err     error // the first, after which all reads give zeros
}

// transcode returns text that is valid until the next call.
func (t *transcoder) transcode(root *node, body []byte) ([]byte, error) {
	t.in, t.out, t.err = body, t.out[:0], nil
	if root.kind == kindBytes && root.logical == "" { // a log's line, as Kafka Connect ships it
		t.out = append(t.out, t.sized()...)
	} else {
		t.value(root, 0)
	}
	if len(t.in) > 0 {
		t.fail(errLeftOver)
	}
	t.in = nil // or it would keep the record's whole batch in memory
	return t.out, t.err
}

func (t *transcoder) fail(err error) {
	if t.err == nil {
		t.in, t.err = nil, err
	}
}

func (t *transcoder) value(n *node, depth int) {
	if depth > jsontext.MaxNesting {
		t.fail(errTooLarge)
		return
	}
	switch n.kind {
	case kindNull:
		t.out = append(t.out, "null"...)
	case kindBoolean:
		t.out = strconv.AppendBool(t.out, t.littleEndian(1) != 0)
	case kindInteger:
		t.out = appendInteger(t.out, t.long(), n.logical)
	case kindFloat:
		t.out = appendFloat(t.out, float64(math.Float32frombits(uint32(t.littleEndian(4)))), 32)
	case kindDouble:
		t.out = appendFloat(t.out, math.Float64frombits(t.littleEndian(8)), 64)
	case kindBytes:
		t.bytes(n, t.sized())
	case kindFixed:
		t.bytes(n, t.take(int64(n.size)))
	case kindEnum:
		t.enum(n)
	case kindUnion:
		t.union(n, depth)
	case kindRecord:
		t.record(n, depth)
	case kindArray:
		t.blocks(n, depth, '[', ']')
	case kindMap:
		t.blocks(n, depth, '{', '}')
	}
	if len(t.out) > linesize.Max {
		t.fail(errTooLarge)
	}
}

func (t *transcoder) bytes(n *node, data []byte) {
	switch {
	case t.err != nil:
	case n.logical == "decimal" && max(len(data), n.scale) > maxDecimalSize:
		t.fail(errDecimalTooLarge)
	case n.logical == "decimal":
		t.out = appendDecimal(t.out, data, n.scale)
	case n.logical == "uuid" && n.kind == kindFixed:
		t.out = appendUUID(t.out, data)
	default:
		t.out = jsontext.AppendQuoted(t.out, data)
	}
}

func (t *transcoder) enum(n *node) {
	symbol := t.index(len(n.names))
	if t.err == nil {
		t.out = append(t.out, n.names[symbol]...)
	}
}

func (t *transcoder) union(n *node, depth int) {
	branch := t.index(len(n.children))
	if t.err == nil {
		t.value(n.children[branch], depth) // a union never holds a union
	}
}

func (t *transcoder) record(n *node, depth int) {
	t.out = append(t.out, '{')
	for i := 0; i < len(n.children) && t.err == nil; i++ {
		if i > 0 {
			t.out = append(t.out, ',')
		}
		t.out = append(t.out, n.names[i]...)
		t.out = append(t.out, ':')
		t.value(n.children[i], depth+1)
	}
	t.out = append(t.out, '}')
}

// blocks reads an array or a map. Each item adds to the output, whose limit therefore ends any count.
func (t *transcoder) blocks(n *node, depth int, opening, closing byte) {
	t.out = append(t.out, opening)
	start := len(t.out)
	for left := t.blockCount(); left > 0 && t.err == nil; {
		if len(t.out) > start {
			t.out = append(t.out, ',')
		}
		if n.kind == kindMap {
			t.out = jsontext.AppendQuoted(t.out, t.sized())
			t.out = append(t.out, ':')
		}
		t.value(n.children[0], depth+1)
		left--
		if left == 0 {
			left = t.blockCount()
		}
	}
	t.out = append(t.out, closing)
}

func (t *transcoder) blockCount() uint64 {
	count := t.long()
	if count >= 0 {
		return uint64(count)
	}
	t.long() // the block's size in bytes
	return -uint64(count)
}

func (t *transcoder) index(choices int) int64 {
	index := t.long()
	if index < 0 || index >= int64(choices) {
		t.fail(errMisfit)
	}
	return index
}

func (t *transcoder) long() int64 {
	number, length := binary.Varint(t.in)
	if length <= 0 {
		t.fail(errMisfit)
		return 0
	}
	t.in = t.in[length:]
	return number
}

func (t *transcoder) littleEndian(length int64) uint64 {
	var word [8]byte
	copy(word[:], t.take(length))
	return binary.LittleEndian.Uint64(word[:])
}

func (t *transcoder) sized() []byte { return t.take(t.long()) }

func (t *transcoder) take(length int64) (taken []byte) {
	switch {
	case length < 0 || length > int64(len(t.in)):
		t.fail(errMisfit)
	case length > int64(linesize.Max-len(t.out)):
		t.fail(errTooLarge)
	default:
		taken, t.in = t.in[:length], t.in[length:]
	}
	return taken
}
