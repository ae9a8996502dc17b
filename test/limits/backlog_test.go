//go:build integration && linux

package limits

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

var stackTrace = strings.Repeat(`\tat com.shop.cart.CartService.load(CartService.java:42)\n`, 71) // 4 KB

func plain(i int) []byte {
	return fmt.Appendf(nil, `{"ts":%d,"key":"k%d"}`, time.Now().UnixMilli(), i%1000)
}

func traced(i int) []byte {
	return fmt.Appendf(nil, `{"ts":%d,"key":"k%d","stack":"%s"}`, time.Now().UnixMilli(), i%1000, stackTrace)
}

func tiny(int) []byte { return []byte(`{"key":1}`) }

func lines(count int) func(int) []byte {
	return func(i int) []byte { return bytes.Repeat(append(tiny(i), '\n'), count) }
}

// shipped is a long line in a shipper's envelope, which a parser must copy to unescape.
func shipped(i int) []byte {
	return fmt.Appendf(nil, `{"log":"{\"key\":\"k%d\",\"body\":\"%s\"}\n"}`, i, strings.Repeat("x", 300_000))
}

// scattered fills one window with as many partitions as it tells apart.
func scattered(at time.Time) func(int) []byte {
	return func(i int) []byte {
		return fmt.Appendf(nil, `{"ts":%d,"key":"k%d","partition":"p%d","latency_ms":2,"cache":"miss"}`, at.UnixMilli(), i, i%19_997)
	}
}

// A load is some batches, which go to the Kafka partitions in turn.
type load struct {
	codec             kgo.CompressionCodec
	batches, perBatch int
	value             func(i int) []byte
}

// A backlog waits in the access topic of a group that has read none of it.
type backlog struct {
	partitions          int
	loads               []load
	accepted, oversized float64
	alsoCheck           bool
	env                 []string // of the replica
}

func (b backlog) fill(t *testing.T, r *rig.Rig) {
	var start kadm.Offsets
	for partition := range int32(b.partitions) {
		start.AddOffset(r.Access, partition, 0, -1)
	}
	r.Eventually(func() error { return r.Admin.CommitAllOffsets(r.Context(), r.Group, start) })
	for _, l := range b.loads {
		var producer *kgo.Client
		for batch := range l.batches {
			// One that has flushed may still be draining, and so split the next batch.
			if producer == nil || b.oversized > 0 {
				producer = r.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(l.codec),
					kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<20), kgo.ProducerBatchMaxBytes(64<<20))
			}
			sent := kgo.AbortingFirstErrPromise(producer)
			for i := range l.perBatch {
				record := &kgo.Record{Topic: r.Access, Partition: int32(batch % b.partitions), Value: l.value(batch*l.perBatch + i)}
				producer.Produce(t.Context(), record, sent.Promise())
			}
			testkit.Must(t, producer.Flush(r.Context()))
			testkit.Must(t, sent.Err())
		}
	}
}

// drain holds a replica to the limit while it counts each record of the backlog once.
func (b backlog) drain(t *testing.T, site *rig.Site) {
	r := site.Rig(t, int32(b.partitions))
	b.fill(t, r)
	if b.alsoCheck {
		check, finish := startMeasured(t, r.Command("check"))
		finish()
		if !strings.Contains(check.Stdout(), "parsed from the latest, as json") {
			t.Error("check has no sample")
		}
	}

	address := testkit.FreeAddr(t)
	process, finish := startMeasured(t, r.Command("run", "--listen", address), b.env...)
	r.Eventually(func() error {
		time.Sleep(200 * time.Millisecond) // asking is not free
		return committedAll(r)
	})
	var accepted, oversized float64
	process.Await(func() error {
		metrics, err := get(address, "/metrics")
		accepted = valueOf(metrics, `keyheat_records_total{source="shop"}`)
		oversized = valueOf(metrics, `keyheat_rejected_records_total{reason="oversized",source="shop"}`)
		if err == nil && accepted+oversized < b.accepted+b.oversized {
			return fmt.Errorf("it has counted %v and dropped %v", accepted, oversized)
		}
		return err
	})
	process.Stop()
	finish()
	if accepted != b.accepted || oversized != b.oversized {
		t.Errorf("it counted %v and dropped %v, want %v and %v", accepted, oversized, b.accepted, b.oversized)
	}
	if said := strings.Contains(process.Stderr(), "a batch holds more than"); said != (b.oversized > 0) {
		t.Errorf("it dropped %v records, and its log says otherwise", oversized)
	}
}

func committedAll(r *rig.Rig) error {
	ends, err := r.Admin.ListEndOffsets(r.Context(), r.Access)
	if err != nil {
		return err
	}
	committed, err := r.Admin.FetchOffsets(r.Context(), r.Group)
	for partition, end := range ends[r.Access] {
		if at := committed[r.Access][partition].At; err == nil && at != end.Offset {
			return fmt.Errorf("the commit of Kafka partition %d is at %d of %d", partition, at, end.Offset)
		}
	}
	return err
}

func TestRunStaysUnderItsLimit(t *testing.T) {
	site := rig.NewSite(t, kafkatest.Broker(t).Addr)
	zstd := kgo.ZstdCompression()
	for name, b := range map[string]backlog{
		"stack traces": {partitions: 12, loads: []load{{zstd, 600, 200, traced}}, accepted: 120_000, alsoCheck: true},
		"large batches in every codec": {partitions: 4, accepted: 152_000, alsoCheck: true, loads: []load{
			{kgo.GzipCompression(), 8, 7000, traced}, {zstd, 8, 7000, traced},
			{kgo.Lz4Compression(), 4, 7000, traced}, {kgo.SnappyCompression(), 4, 3000, traced},
		}},
		"tiny records":      {partitions: 4, loads: []load{{zstd, 8, 200_000, tiny}}, accepted: 1_600_000, alsoCheck: true},
		"multi-line values": {partitions: 100, loads: []load{{zstd, 100, 1, lines(20_000)}}, accepted: 2_000_000, alsoCheck: true},
		"one long value":    {partitions: 1, loads: []load{{zstd, 1, 1, lines(2_000_000)}}, accepted: 2_000_000, alsoCheck: true},
		"batches past the limits": {partitions: 3, accepted: 600, oversized: 354_000, loads: []load{
			{zstd, 3, 100, plain}, {zstd, 6, 9000, traced}, {zstd, 1, 300_000, tiny}, {zstd, 3, 100, plain},
		}},
		"1,000 Kafka partitions": {partitions: 1000, loads: []load{{zstd, 1000, 1, shipped}}, accepted: 1000, alsoCheck: true},
	} {
		t.Run(name, func(t *testing.T) { b.drain(t, site) })
	}
}

func TestRunStaysUnderItsLimitOnManyCores(t *testing.T) {
	site := rig.NewSite(t, kafkatest.Broker(t).Addr)
	zstd := kgo.ZstdCompression()
	for name, b := range map[string]backlog{
		"large batches":     {partitions: 8, loads: []load{{zstd, 16, 7000, traced}}, accepted: 112_000},
		"multi-line values": {partitions: 16, loads: []load{{zstd, 160, 1, lines(20_000)}}, accepted: 3_200_000},
		"many partitions":   {partitions: 16, loads: []load{{zstd, 1600, 1000, scattered(time.Now())}}, accepted: 1_600_000},
	} {
		b.env = []string{"GOMAXPROCS=16"}
		t.Run(name, func(t *testing.T) { b.drain(t, site) })
	}
}

// Twelve nodes of Apache Kafka would not fit on one small machine, so these are kfake's.
func TestRunStaysUnderItsLimitWithManyBrokers(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(12), kfake.GroupMinSessionTimeout(time.Second))
	testkit.Must(t, err)
	t.Cleanup(cluster.Close)
	b := backlog{partitions: 36, accepted: 1_944_000, loads: []load{
		{kgo.ZstdCompression(), 72, 2000, traced}, {kgo.NoCompression(), 36, 50_000, tiny},
	}}
	b.drain(t, rig.NewSite(t, cluster.ListenAddrs()[0]))
}
