package replica

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/logtopic"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/summary"
)

const (
	// One topic has work for no more, and each takes a share of a folder's memory.
	maxWorkers = logtopic.Groups
	// The records of a larger value can take tens of megabytes, so such values are read one at a time.
	largeValueBytes = 256 << 10
)

// A fetchedLog is what a poll has brought of one Kafka partition of access logs.
type fetchedLog struct {
	kgo.FetchTopicPartition
	ready   []*kgo.Record   // those before any that waits for its schema
	schemas registry.Loaded // theirs
	readers []logReader     // one for each source that reads the topic
}

type logReader struct {
	pace   *summary.Pace
	parser *logtopic.PartitionParser
	folder *summary.Folder
	team   []*summary.Folder // by worker
}

// hasMore reports that the fetch could not hold all that was waiting.
func (l fetchedLog) hasMore() bool { return l.Records[len(l.Records)-1].Offset+1 < l.LastStableOffset }

func (l fetchedLog) isCrowded() bool {
	return slices.ContainsFunc(l.readers, func(source logReader) bool { return source.folder.Crowded() })
}

// workers parse and fold a poll's access logs. Each takes a group of Kafka partitions at a time, and has its own summaries.
//
// A replica that keeps up uses one worker, which costs least. One that is behind uses one for each core.
type workers struct {
	readers []*logtopic.Reader // by worker

	largeMutex  sync.Mutex
	largeReader *logtopic.Reader
}

// hire keeps the memory of so many workers, and lets go of any others'.
func (w *workers) hire(count int) {
	newReader := func() *logtopic.Reader { return &logtopic.Reader{Unframer: new(registry.Unframer)} }
	if w.largeReader == nil {
		w.largeReader = newReader()
	}
	for len(w.readers) < count {
		w.readers = append(w.readers, newReader())
	}
	w.readers = slices.Delete(w.readers, count, len(w.readers))
}

// fold returns once the logs have been folded and recycled.
func (w *workers) fold(logs []fetchedLog, now int64) {
	groups, count := groupLogs(logs), 1
	if slices.ContainsFunc(logs, fetchedLog.hasMore) && !slices.ContainsFunc(logs, fetchedLog.isCrowded) {
		count = min(runtime.GOMAXPROCS(0), maxWorkers, len(groups))
	}
	w.hire(count)
	for _, log := range logs {
		for i := range log.readers {
			log.readers[i].team = log.readers[i].folder.Team(count)
		}
	}
	var taken atomic.Int64
	work := func(worker int) {
		for next := int(taken.Add(1)); next <= len(groups); next = int(taken.Add(1)) {
			for _, log := range groups[next-1] {
				w.foldLog(worker, log, now)
			}
		}
	}
	var helpers sync.WaitGroup
	for worker := 1; worker < count; worker++ {
		helpers.Go(func() { work(worker) })
	}
	work(0)
	helpers.Wait()
}

// groupLogs keeps together, in their order, the logs that may share a parser.
func groupLogs(logs []fetchedLog) (groups [][]*fetchedLog) {
	numbers := map[conn.TopicPartition]int{}
	for i := range logs {
		id := conn.TopicPartition{Topic: logs[i].Topic, Partition: logtopic.GroupOf(logs[i].Partition)}
		if _, known := numbers[id]; !known {
			numbers[id], groups = len(groups), append(groups, nil)
		}
		groups[numbers[id]] = append(groups[numbers[id]], &logs[i])
	}
	return groups
}

func (w *workers) foldLog(worker int, log *fetchedLog, now int64) {
	reader := w.readers[worker]
	reader.Unframer.Use(log.schemas)
	for _, source := range log.readers {
		folder := source.team[worker]
		var arrived int64
		var parsed int
		fold := func(record *ingest.Record) {
			folder.AddLive(record, source.pace, arrived, now)
			parsed++
		}
		drop := func(why ingest.Reason) { folder.Reject(why, 1) }
		for i, record := range log.ready {
			if i%prefetchRecords == 0 {
				prefetch(log.ready[i:min(i+prefetchRecords, len(log.ready))])
			}
			arrived = conn.Arrival(record, now)
			switch {
			case record.Attrs.IsControl():
			case len(record.Value) <= largeValueBytes:
				reader.Read(source.parser, record, arrived, fold, drop)
			default:
				w.largeMutex.Lock()
				w.largeReader.Unframer.Use(log.schemas)
				w.largeReader.Read(source.parser, record, arrived, fold, drop)
				w.largeMutex.Unlock()
			}
		}
		reader.Flush(source.parser, fold, drop)
		folder.NoteFormat(source.parser.Format(), parsed)
	}
	conn.Recycle(log.Records)
}

const prefetchRecords = 32

// prefetch touches the start of each value. Another core has decoded them, and cache misses cost less together than one by one.
//
//go:noinline
func prefetch(records []*kgo.Record) (sum byte) {
	const cacheLine, most = 64, 512
	for _, record := range records {
		sum += record.Attrs.CompressionType()
		for i := 0; i < min(len(record.Value), most); i += cacheLine {
			sum += record.Value[i]
		}
	}
	return sum
}
