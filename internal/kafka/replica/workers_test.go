package replica

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/testkit"
)

// backlog has more Kafka partitions than have parsers of their own. Each comes twice, and first with the header that the rest needs.
func backlog(partitions int32, at time.Time) kgo.Fetches {
	large := strings.Repeat("large,"+strings.Repeat("x", 1000)+"\n", largeValueBytes/1000)
	var fetches kgo.Fetches
	for _, values := range [][]string{{"key,tenant", "small,a"}, {"small,b", ",c", large}} {
		topic := kgo.FetchTopic{Topic: "access"}
		for number := range partitions {
			fetched := kgo.FetchPartition{Partition: number, LastStableOffset: 1000}
			for _, value := range values {
				fetched.Records = append(fetched.Records, &kgo.Record{Value: []byte(value), Timestamp: at})
			}
			topic.Partitions = append(topic.Partitions, fetched)
		}
		fetches = append(fetches, kgo.Fetch{Topics: []kgo.FetchTopic{topic}})
	}
	return fetches
}

func TestWorkersCountEachRecordOnceForEachSource(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(maxWorkers))
	const partitions, source = 100, "{name: %s, access: {topics: [access], format: csv}}"
	p, err := policy.Parse("keyheat.yaml", fmt.Appendf(nil, "sources: ["+source+", "+source+"]", "shop", "audit"), nil)
	testkit.Must(t, err)
	s := &summarizer{policy: stagePolicy{Policy: p}, unframer: &registry.Unframer{}, next: map[conn.TopicPartition]int64{}}
	for _, source := range p.Sources {
		s.aggregators = append(s.aggregators, newAggregator(source.Name, source.Access.Topics, nil, s.unframer))
	}
	testkit.Must(t, s.retune())

	s.fold(backlog(partitions, time.Now()))
	for _, a := range s.aggregators {
		sent, tally := a.folder.Flush()
		if len(sent.Parts) != 1 || tally.Rejected[ingest.NoKey] != partitions {
			t.Fatalf("%s has %d summaries of one window, and rejected %v", a.name, len(sent.Parts), tally.Rejected)
		}
		window, requests := summary.NewWindow(), map[string]uint64{}
		testkit.Must(t, window.Decode(sent.Parts[0]))
		for _, key := range window.Keys() {
			requests[key.Name] = key.Low[measure.Requests]
		}
		if len(requests) != 2 || requests["small"] != 2*partitions || requests["large"] != largeValueBytes/1000*partitions {
			t.Errorf("%s counted %v", a.name, requests)
		}
	}
}
