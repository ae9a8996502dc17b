package logtopic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/registry"
)

func TestKafkaPartitionsPastTheLimitShareAParser(t *testing.T) {
	p, keys, rejected := NewParser(ingest.Config{}, &registry.Unframer{}), map[string]int{}, 0
	values := []string{"{\"key\":\"a\"}\n{\"key\":\"b\"}\n", `{"log":"{\"key\":\"c\"}"}`, "{\n \"key\": \"d\"\n}", "\n"}
	const partitions = 1000
	for partition := range int32(partitions) {
		record := &kgo.Record{Topic: "access", Partition: partition, Value: []byte(values[int(partition)%len(values)])}
		p.Parse(record, func(r *ingest.Record) { keys[string(r.Key)]++ }, func(ingest.Reason) { rejected++ })
	}
	each := partitions / len(values)
	if keys["a"] != each || keys["b"] != each || keys["c"] != each || keys["d"] != each || rejected != each {
		t.Errorf("got %v, and %d rejected", keys, rejected)
	}
	if parsers := len(p.parsers()); parsers != maxOwnParsers+Groups {
		t.Errorf("it keeps %d parsers", parsers)
	}
}

func TestValuesAsShippersWriteThem(t *testing.T) {
	many := strings.Repeat(`{"key":"a"},`, 200_000) + `{"key":"a"}`
	for name, c := range map[string]struct {
		value    string
		accepted int
		dropped  string
	}{
		"lines":                {"{\"key\":1}\r\n\n{\"key\":2}\n", 2, "[]"},
		"a broken line":        {"{\"key\":\n{\"key\":2}\n{\"key\":3}", 2, "[malformed]"},
		"pretty-printed":       {"{\n \"key\": 1\n}\n{\n \"key\": 2\n}\n", 2, "[]"},
		"run together":         {`{"key":1}{"key":2}`, 2, "[]"},
		"a batch of 2 MiB":     {`{"calls":[` + many + "]}", 200_001, "[]"},
		"after a hole":         {strings.Repeat("\x00", 2<<20) + `{"key":1}`, 1, "[]"},
		"a look-up, left over": {"ts=1772373727.1 gid=1 type=item_get key=a status=found cfd=9", 1, "[]"},
		"nothing":              {"\n", 0, "[not_a_request]"},
	} {
		accepted, dropped := 0, []ingest.Reason{}
		parser := NewParser(ingest.Config{}, &registry.Unframer{})
		parser.Parse(&kgo.Record{Value: []byte(c.value)}, func(*ingest.Record) { accepted++ }, func(why ingest.Reason) { dropped = append(dropped, why) })
		if accepted != c.accepted || fmt.Sprint(dropped) != c.dropped {
			t.Errorf("%s: accepted %d, and dropped %v", name, accepted, dropped)
		}
	}
}

func TestAdviceComesFromTheKafkaPartitionThatHasRejections(t *testing.T) {
	parser := NewParser(ingest.Config{}, &registry.Unframer{})
	for partition, value := range []string{`{"key":"a"}`, `{"sku":"a"}`} {
		if advice := parser.Explain(); advice != nil {
			t.Errorf("with nothing rejected, the advice is %q", advice)
		}
		parser.Parse(&kgo.Record{Partition: int32(partition), Value: []byte(value)}, func(*ingest.Record) {}, func(ingest.Reason) {})
	}
	if advice := fmt.Sprint(parser.Explain()); !strings.Contains(advice, "the fields seen are sku") {
		t.Errorf("the advice is %q", advice)
	}
}

func TestASplitLineIsJoinedAcrossValuesOfItsKafkaPartition(t *testing.T) {
	parser, keys := NewParser(ingest.Config{}, &registry.Unframer{}), ""
	for i, piece := range []string{`P {"key":"a `, `P {"key":"b`, `F 1"}`, `F 2"}`} {
		record := &kgo.Record{Partition: int32(i % 2), Value: []byte("2026-03-01T14:02:07Z stdout " + piece)}
		parser.Parse(record, func(r *ingest.Record) { keys += string(r.Key) + ";" }, func(why ingest.Reason) { t.Error(why) })
	}
	if keys != "a 1;b2;" {
		t.Errorf("got %q", keys)
	}
}
