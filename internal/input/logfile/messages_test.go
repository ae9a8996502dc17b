package logfile

import (
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/testkit/otlptest"
)

func TestFilesOfOTLP(t *testing.T) {
	at := time.Date(2026, 3, 1, 14, 2, 7, 0, time.UTC)
	first, second := otlptest.Spans(nil, otlptest.Get("/a", at, 0), otlptest.Get("/b", at, 0)), otlptest.Spans(nil, otlptest.Get("/c", at, 0))
	one, two, frame := otlptest.Protobuf(first), otlptest.Protobuf(second), otlptest.Framed
	encoder, _ := zstd.NewWriter(nil)
	packed := func(message string) string { return frame(string(encoder.EncodeAll([]byte(message), nil))) }
	const whole, lostOne = "/a@1 /b@1 /c@2", "/a@1 /b@1 /c@3 rejected 1 of 4 records: 1 "
	tooLong := strings.Repeat("\x00", linesize.MaxBatch+1)
	for name, c := range map[string]struct{ text, want string }{
		"run together":           {one + two, whole},
		"as kcat prints them":    {one + "\n" + two + "\n", whole},
		"JSON lines":             {otlptest.JSON(first) + "\n" + otlptest.JSON(second), whole},
		"JSON, run together":     {otlptest.JSON(first) + otlptest.JSON(second), "/a@1 /b@1 /c@1"},
		"framed":                 {frame(one) + frame(two), whole},
		"framed, in gzip":        {gzipped(frame(one) + frame(two)), whole},
		"each in zstd":           {packed(one) + packed(otlptest.JSON(second)), whole},
		"a damaged frame":        {frame(one) + frame(one[1:]) + frame(two), lostOne + "binary: line 2"},
		"a long frame":           {frame(one) + frame(tooLong) + frame(two), lostOne + "oversized: line 2"},
		"one that unpacks to it": {packed(one) + packed(tooLong) + packed(two), lostOne + "oversized: line 2"},
		"cut short":              {one + two[:20], "/a@1 /b@1 standard input: the file is protobuf, and is cut short in message 2"},
	} {
		for _, live := range []bool{false, true} {
			if got := tell(t, c.text, Options{Live: live}); got != c.want {
				t.Errorf("%s, live %t: got %q, want %q", name, live, got, c.want)
			}
		}
	}
}

func TestABinaryFileIsRefusedByName(t *testing.T) {
	const lines = "\na\nb\na\n"
	for text, kind := range map[string]string{
		"PAR1\x15\x00\x15\x00\x01" + lines: "Parquet", gzipped("Obj\x01\x04\x00" + lines): "an Avro file", "\n\x07" + lines: "Protobuf",
	} {
		if got := tell(t, text, Options{Config: ingest.Config{Format: "keys"}}); !strings.HasPrefix(got, "standard input: it is "+kind+",") {
			t.Errorf("%s: got %q", kind, got)
		}
	}
}
