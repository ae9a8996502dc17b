package logtopic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/testkit/otlptest"
)

func TestTheTextInABinaryValueIsReadOnlyFromOTLP(t *testing.T) {
	const line = `192.0.2.1 - - [01/Mar/2026:14:02:07 +0000] "GET /a HTTP/1.1" 200 9`
	record := &logspb.LogRecord{Body: otlptest.Text(line)}
	logs := otlptest.Protobuf(otlptest.Logs([]string{"service.name=web"}, record, record))
	for value, want := range map[string]string{
		logs:                            "192.0.2.1 192.0.2.1 <nil>",
		logs[:len(logs)-1]:              "binary it is binary data,",
		"\n\x42" + line:                 "binary it is Protobuf,",
		"\x81\xa3log\xd9\x42" + line:    "binary it is MessagePack,",
		"\x1f\x8b\x08\n" + line + "\n.": "binary it is gzip,",
	} {
		parser, got := NewParser(ingest.Config{}, &registry.Unframer{}), ""
		parser.Parse(&kgo.Record{Value: []byte(value)}, func(r *ingest.Record) { got += string(r.Caller) + " " }, func(why ingest.Reason) { got += string(why) + " " })
		if got += fmt.Sprint(parser.Explain()); !strings.HasPrefix(got, want) {
			t.Errorf("%.20q: got %q, want %q", value, got, want)
		}
	}
}
