package ingest

import (
	"fmt"
	"testing"
)

func nativeLines() (lines [][]byte) {
	for i := range 1000 {
		lines = append(lines, fmt.Appendf(nil, `{"ts":"2026-03-01T14:02:%02d.%03dZ","key":"product:%d","op":"%s","partition":"p%d","tenant":"t%d",`+
			`"client":"cart","version":"v42","bytes":%d,"latency_ms":%d.%d,"cache":"hit"}`,
			i/100, i, i*7919%100000, []string{"read", "read", "write"}[i%3], i%16, i%200, 100+i, i%5, i%97))
	}
	return lines
}

func combinedLines() (lines [][]byte) {
	for i := range 1000 {
		lines = append(lines, fmt.Appendf(nil, `192.0.2.%d - - [01/Mar/2026:14:02:%02d +0000] "GET /product/%d HTTP/1.1" 200 %d `+
			`"https://shop.example/" "Mozilla/5.0 (X11; Linux x86_64)" HIT 0.%03d`, i%250, i/100, i*7919%100000, 100+i, i))
	}
	return lines
}

func BenchmarkParse(b *testing.B) {
	for name, lines := range map[string][][]byte{"json": nativeLines(), "combined": combinedLines()} {
		b.Run(name, func(b *testing.B) {
			p, err := NewParser(Config{})
			var records []Record
			b.ReportAllocs()
			for i := 0; err == nil && b.Loop(); i++ {
				records, err = p.Parse(lines[i%len(lines)], records[:0])
				p.Release()
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
