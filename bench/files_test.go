package bench

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
)

const (
	fileLines = 2_000_000
	fileRate  = 10_000 // lines a second of event time

	topOfWindows = `SELECT w, key, count(*) AS n FROM (%s) GROUP BY w, key
		QUALIFY row_number() OVER (PARTITION BY w ORDER BY n DESC, key) <= 10 ORDER BY w, n DESC, key`
	jsonRows = `SELECT epoch_ms(ts) // 10000 AS w, key
		FROM read_json('%s', format = 'newline_delimited', columns = {ts: 'TIMESTAMP', key: 'VARCHAR'})`
	combinedRows = `SELECT epoch_ms(strptime(t, '[%%d/%%b/%%Y:%%H:%%M:%%S')) // 10000 AS w, split_part(request, ' ', 2) AS key
		FROM read_csv('%s', delim = ' ', quote = '"', header = false, auto_detect = false, columns = {ip: 'VARCHAR', ident: 'VARCHAR',
			who: 'VARCHAR', t: 'VARCHAR', tz: 'VARCHAR', request: 'VARCHAR', status: 'INT', size: 'BIGINT', referer: 'VARCHAR', agent: 'VARCHAR'})`

	// The busiest key is over this capacity, so that an incident is diagnosed too.
	filePolicy = "sources: [{name: shop, capacity: {requests: 800, writes: 400, bytes: 5000000}}]"
)

// writeLog leaves the file in the folder KEYHEAT_BENCH_FILES, if that is set, for a profiler.
func writeLog(b *testing.B, name string, appendLine func(*traffic, []byte, time.Time, int) []byte) string {
	path := filepath.Join(cmp.Or(os.Getenv("KEYHEAT_BENCH_FILES"), b.TempDir()), name)
	file, err := os.Create(path)
	testkit.Must(b, err)
	defer file.Close()
	out, t, start := bufio.NewWriterSize(file, 1<<20), newTraffic(64), time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)
	for i := range fileLines {
		line := appendLine(t, out.AvailableBuffer(), start.Add(time.Duration(i)*time.Second/fileRate), t.nextKey())
		_, _ = out.Write(append(line, '\n')) // Flush reports any error
	}
	testkit.Must(b, out.Flush())
	return path
}

func BenchmarkFiles(b *testing.B) {
	keyheat, config := testkit.Binary(b), testkit.WriteFile(b, "keyheat.yaml", filePolicy)
	for _, format := range []struct{ name, rows, path string }{
		{"JSON", jsonRows, writeLog(b, "access.jsonl", (*traffic).appendJSON)},
		{"combined", combinedRows, writeLog(b, "access.log", (*traffic).appendCombined)},
	} {
		var tops, ducks, replays usages
		for range rounds {
			top, ours := usageOf(b, exec.Command(keyheat, "top", "--window", "10s", "--output", "json", format.path), nil)
			duck, theirs := usageOf(b, exec.Command("duckdb", "-csv", "-noheader", "-c", fmt.Sprintf(topOfWindows, fmt.Sprintf(format.rows, format.path))), nil)
			if asRows(b, ours) != strings.ReplaceAll(theirs, "\r", "") {
				b.Fatalf("the answers differ:\n%s\n%s", asRows(b, ours), theirs)
			}
			if tops, ducks = append(tops, top), append(ducks, duck); format.name == "JSON" {
				replay, incidents := usageOf(b, exec.Command(keyheat, "replay", "--config", config, format.path), nil)
				if replays = append(replays, replay); !strings.Contains(incidents, "Hot key product:10000000 ") {
					b.Fatalf("replay missed the hot key:\n%s", incidents)
				}
			}
		}
		top, duck := tops.median(), ducks.median()
		row("`top --window 10s`, 2M "+format.name+" lines", "DuckDB, same answer", "%.2f of its CPU (%.2f s, %.2f s), %.2f of its memory (%.0f MiB, %.0f MiB)",
			top.cpuSeconds/duck.cpuSeconds, top.cpuSeconds, duck.cpuSeconds, top.peakMiB/duck.peakMiB, top.peakMiB, duck.peakMiB)
		if replays != nil {
			replay := replays.median()
			row("`replay` with every verdict, the same JSON", "the same DuckDB query", "%.2f of its CPU (%.2f s; %.2f s by the clock, %.0f MiB)",
				replay.cpuSeconds/duck.cpuSeconds, replay.cpuSeconds, replay.wallSeconds, replay.peakMiB)
		}
	}
}

// asRows spells top's answer as DuckDB does, and insists that it is exact.
func asRows(b *testing.B, output string) string {
	var rows strings.Builder
	for line := range strings.Lines(output) {
		var window struct {
			Start time.Time
			Keys  []struct {
				Key       string
				Low, High uint64
			}
		}
		testkit.Must(b, json.Unmarshal([]byte(line), &window))
		for _, key := range window.Keys {
			if key.Low != key.High {
				b.Fatalf("%+v is not exact", key)
			}
			fmt.Fprintf(&rows, "%d,%s,%d\n", window.Start.Unix()/10, key.Key, key.Low)
		}
	}
	return rows.String()
}
