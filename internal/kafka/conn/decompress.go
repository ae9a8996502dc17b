package conn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Limits on one compressed batch, which the client can only decode whole.
const (
	MaxBatchBytes   = 32 << 20
	maxBatchRecords = 250_000
)

// Most codecs do not say how large a batch will be, so it is tried in this much, and then in four times more.
const firstRoom = MaxBatchBytes / 16

var errOutgrown = errors.New("the batch outgrew its buffer")

// maxUnpackers bounds the memory of the codecs, and of the batches that are not yet counted.
const maxUnpackers = 4

// unpackers let the batches of several brokers be decompressed at once, though only one that is larger than firstRoom.
type unpackers struct {
	idle  chan *unpacker
	large sync.Mutex
}

func newUnpackers(pool *slicePool[byte]) *unpackers {
	all := &unpackers{idle: make(chan *unpacker, min(runtime.GOMAXPROCS(0), maxUnpackers))}
	for range cap(all.idle) {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // only a bad option fails
		all.idle <- &unpacker{pool: pool, large: &all.large, lz4: lz4.NewReader(nil), zstd: decoder}
	}
	return all
}

func (all *unpackers) take() *unpacker { return <-all.idle }

func (all *unpackers) release(u *unpacker) {
	if u.holdsLarge {
		u.holdsLarge = false
		all.large.Unlock()
	}
	all.idle <- u
}

// An unpacker decompresses batches within the limits. franz-go's own cannot be given a limit once it is wrapped.
type unpacker struct {
	pool       *slicePool[byte]
	large      *sync.Mutex
	holdsLarge bool

	gzip gzip.Reader
	lz4  *lz4.Reader
	zstd *zstd.Decoder
}

// unpack returns a batch in memory from the pool, or kgo.ErrMaxDecompress. It returns errPutOff unless there is room for one.
func (u *unpacker) unpack(compressed []byte, codec kgo.CompressionCodecType, hasRoom func() bool) ([]byte, error) {
	room := firstRoom
	if size, stated := statedSize(compressed, codec); stated {
		room = size
	}
	for ; room <= MaxBatchBytes; room *= 4 {
		if room > firstRoom && !u.holdsLarge {
			u.large.Lock()
			u.holdsLarge = true
		}
		if !hasRoom() {
			return nil, errPutOff
		}
		buffer := u.pool.get(room)
		batch, err := u.unpackInto(buffer, compressed, codec)
		if err == nil && len(batch) > cap(buffer)/4 {
			return batch, nil
		}
		if err == nil {
			batch = append(u.pool.get(len(batch))[:0], batch...)
		}
		u.pool.put(buffer)
		if !errors.Is(err, errOutgrown) {
			return batch, err
		}
	}
	return nil, kgo.ErrMaxDecompress
}

func (u *unpacker) unpackInto(buffer, compressed []byte, codec kgo.CompressionCodecType) (batch []byte, err error) {
	switch codec {
	case kgo.CodecSnappy:
		batch, err = xerial.DecodeCapped(buffer[:0], compressed) // with Java's framing or without
	case kgo.CodecZstd:
		batch, err = u.zstd.DecodeAll(compressed, buffer[:0])
	case kgo.CodecLz4:
		u.lz4.Reset(bytes.NewReader(compressed))
		return readInto(buffer, u.lz4)
	case kgo.CodecGzip:
		if err := u.gzip.Reset(bytes.NewReader(compressed)); err != nil {
			return nil, err
		}
		return readInto(buffer, &u.gzip)
	default:
		return nil, fmt.Errorf("unknown compression codec %d", codec)
	}
	if errors.Is(err, xerial.ErrDstTooSmall) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errOutgrown
	}
	return batch, err
}

func readInto(buffer []byte, from io.Reader) ([]byte, error) {
	for filled := 0; filled < len(buffer); {
		n, err := from.Read(buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			return buffer[:filled], nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errOutgrown
}

// statedSize returns the size that plain snappy gives. Java's framing has none, but begins with what looks like one.
func statedSize(compressed []byte, codec kgo.CompressionCodecType) (size int, stated bool) {
	if codec != kgo.CodecSnappy || bytes.HasPrefix(compressed, []byte("\x82SNAPPY\x00")) {
		return 0, false
	}
	size, err := s2.DecodedLen(compressed)
	return size, err == nil && size > 0
}

func likelySize(compressed []byte, codec kgo.CompressionCodecType) int {
	if size, stated := statedSize(compressed, codec); stated && size <= MaxBatchBytes {
		return size
	}
	const usualRatio = 5
	return usualRatio * len(compressed)
}

// countRecords steps through a batch by the length that leads each record.
func countRecords(batch []byte) (records int) {
	for {
		length, lead := binary.Varint(batch)
		if lead <= 0 || length <= 0 || length > int64(len(batch)-lead) {
			return records
		}
		batch = batch[lead+int(length):]
		records++
	}
}
