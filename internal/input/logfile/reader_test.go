package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const epoch = 1_772_373_600

// drain returns each entry as key@line, the report, and the error that is not io.EOF.
func drain(t testing.TB, paths []string, opts Options) (entries []string, report string, err error) {
	t.Helper()
	r, err := Open(t.Context(), paths, opts)
	if err != nil {
		return nil, "", err
	}
	defer r.Close()
	for err == nil {
		var batch []Entry
		batch, err = r.Next()
		for _, e := range batch {
			entries = append(entries, fmt.Sprintf("%s@%d", e.Key, e.Line))
		}
	}
	if accepted := r.Counts().Accepted; accepted != int64(len(entries)) {
		t.Errorf("the counts has %d of %d entries", accepted, len(entries))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, r.Counts().Report(), err
}

func tell(t testing.TB, text string, opts Options) string {
	t.Helper()
	opts.Stdin = strings.NewReader(text)
	entries, report, err := drain(t, []string{"-"}, opts)
	if err != nil {
		report = err.Error()
	}
	return strings.Join(append(entries, strings.Fields(report)...), " ")
}

func save(t testing.TB, texts ...string) (paths []string) {
	t.Helper()
	dir := t.TempDir()
	for i, text := range texts {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i)))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// timed writes a record for each offset in seconds, with that as its key.
func timed(offsets ...int) string {
	var out strings.Builder
	for _, s := range offsets {
		fmt.Fprintf(&out, `{"key":"%d","ts":%d}`+"\n", s, epoch+s)
	}
	return out.String()
}

func span(from, to, step int) (offsets []int) {
	for s := from; s < to; s += step {
		offsets = append(offsets, s)
	}
	return offsets
}

func TestWaysOfSaving(t *testing.T) {
	const plain = "{\"key\":\"é\"}\n\n{\"key\":\"b\"}\n"
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(plain)
	encoder, _ := zstd.NewWriter(nil)
	for name, text := range map[string]string{
		"plain": plain, "no last newline": strings.TrimSpace(plain), "mark": "\ufeff" + plain, "UTF-16": utf16,
		"CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "CR": strings.ReplaceAll(plain, "\n", "\r"),
		"gzip in two members": gzipped(plain[:5]) + gzipped(plain[5:]), "zstd": string(encoder.EncodeAll([]byte(utf16), nil)),
	} {
		if got := tell(t, text, Options{}); got != "é@1 b@3" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTextInAndOut(t *testing.T) {
	const noRecord = "standard input: no usable record: "
	timely := Options{Horizon: time.Minute}
	for _, c := range []struct {
		name, text, want string
		opts             Options
	}{
		{name: "empty", text: "\n \n"},
		{name: "rejections", text: "x y\n{\"key\":1}\n{}\nx y\nx y\nx y\n",
			want: "1@2 rejected 5 of 6 records: 4 malformed: line 1, line 4, line 5, ... 1 no_key: line 3"},
		{name: "a title is no rejection", text: "Daily report\n\nkey,op\na,get\n", want: "a@4"},
		{name: "line breaks in a cell", text: "key,note\r\n\"a\r\nb\",\"x\n\n\"\"y\"\"\"\nc,\n", want: "a\nb@2 c@6"},
		{name: "an unclosed quote costs one row", text: "key,note\na,\"x\nb,y\nc,\"z\"\nd,\"\ne,",
			want: "b@3 c@4 e@6 rejected 2 of 5 records: 2 malformed: line 2, line 5"},
		{name: "an array", text: "[\n  {\n    \"key\": \"a }\"\n  },\n  {\n    \"key\": \"b\"\n  }\n]\n", want: "a }@2 b@5"},
		{name: "an array on one line", text: `[{"key":"a"},7,{"key":"b"}]`, want: "a@1 b@1 rejected 1 of 3 records: 1 malformed: line 1"},
		{name: "documents", text: "{\n \"key\": \"a\"\n}\n{\n \"key\": \"b\"\n}", want: "a@1 b@4"},
		{name: "a document with CR", text: "{\r \"key\": \"a\"\r}\r", want: "a@1"},
		{name: "half an array", text: `[{"key":"a"},{"ke`, want: "a@1 standard input: the file is cut short at line 1"},
		{name: "half a gzip", text: strings.TrimRight(gzipped("{\"key\":1}\n"), "\x00"), want: "1@1 standard input: the file is cut short at line 2"},
		{name: "keys", text: "a\nb\na\n", want: "a@1 b@2 a@3"},
		{name: "words that may not be keys", text: "hello\nworld\n",
			want: noRecord + "no format fits: if each line is one key, pass --format keys (access.format in the policy)"},
		{name: "a bad time is no matter", text: `{"key":1,"ts":"soon"}`, want: "1@1"},
		{name: "some have no time", text: timed(1) + `{"key":2}`, opts: timely, want: "1@1 rejected 1 of 2 records: 1 no_time: line 2"},
		{name: "none has a time", text: `{"key":1,"at":5}`, opts: timely, want: noRecord +
			"the records have no time; the fields seen are key, at: name its field or column with --field ts=NAME (access.fields.ts in the policy)"},
		{name: "a misspelt mapping", text: `{"key":1,"n":5}`, opts: Options{Config: ingest.Config{Fields: map[string]string{"count": "m"}}},
			want: "1@1 no record had the field mapped as count=m"},
	} {
		if got := tell(t, c.text, c.opts); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}

type endless byte

func (c endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(c)}, len(p))), nil
}

func TestLongLinesAreSkipped(t *testing.T) {
	long := func(n int64) io.Reader {
		return io.MultiReader(io.LimitReader(endless('x'), n), strings.NewReader("\n"))
	}
	record := func() io.Reader { return strings.NewReader(timed(1)) }
	in := io.MultiReader(long(5<<20), record(), long(2<<20), long(linesize.Max+1), record(), io.LimitReader(endless('x'), 3<<20))
	entries, report, err := drain(t, []string{"-"}, Options{Stdin: in})
	if want := "rejected 4 of 6 records:\n  4 oversized: line 1, line 3, line 4, ...\n"; fmt.Sprint(entries) != "[1@2 1@5]" || report != want || err != nil {
		t.Errorf("got %v, %q, %v", entries, report, err)
	}
}

func TestLargeFilesKeepTheirOrder(t *testing.T) {
	const lines = 60_000
	offsets := span(0, lines, 1)
	for i := 8000; i < lines; i += 4099 { // some fall at a chunk's end
		offsets[i] += 1e6
	}
	entries, _, err := drain(t, save(t, timed(offsets...)), Options{Horizon: time.Minute})
	var want []string
	for i, s := range offsets {
		if s == i {
			want = append(want, fmt.Sprintf("%d@%d", s, i+1))
		}
	}
	if err != nil || !slices.Equal(entries, want) {
		t.Errorf("got %d entries, want %d; %v", len(entries), len(want), err)
	}
}

func TestStrays(t *testing.T) {
	const hour, year = 3600, 365 * 86400
	for _, c := range []struct {
		name    string
		offsets []int
		strays  int
	}{
		{"first", slices.Concat([]int{hour}, span(0, 50, 1)), 1},
		{"last", append(span(0, 50, 1), hour), 1},
		{"last of a few", []int{0, 1, 2, year}, 1},
		{"last, after one from the past", slices.Concat([]int{-30 * year}, span(0, 50, 1), []int{year, year}), 2},
		{"a run", slices.Concat(span(0, 50, 1), span(year, year+100, 1), span(50, 600, 1)), 100},
		{"soon overtaken", slices.Concat(span(0, 50, 1), []int{200}, span(50, 2000, 1)), 1},
		{"in a sparse log", slices.Concat(span(0, 9*hour, hour), []int{40 * hour}, span(9*hour, 900*hour, hour)), 1},
		{"a gap", slices.Concat(span(0, 500, 1), span(hour, hour+20, 1)), 0},
		{"a gap in a short log", []int{0, 1, 2, hour, hour + 1}, 0},
		{"sparse", span(0, 100*hour, hour), 0},
		{"one late", []int{hour, 0, hour + 1, hour + 2}, 0},
		{"alone", []int{year}, 0},
	} {
		entries, report, err := drain(t, save(t, timed(c.offsets...)), Options{Horizon: time.Minute})
		if len(entries) != len(c.offsets)-c.strays || err != nil || c.strays > 0 && !strings.Contains(report, fmt.Sprint(c.strays, " future")) {
			t.Errorf("%s: kept %d of %d: %s%v", c.name, len(entries), len(c.offsets), report, err)
		}
	}
}

func TestFilesMergeByTime(t *testing.T) {
	texts := []string{gzipped(timed(span(1, 30_000, 2)...)), "", "ts,key\n" + fmt.Sprint(epoch+30_000) + ",30000\n", timed(span(0, 30_000, 2)...)}
	last := 30_001 + maxOpenFiles
	for s := last; s > 30_000; s-- { // more than may be open at once
		texts = append(texts, timed(s))
	}
	entries, report, err := drain(t, save(t, texts...), Options{Horizon: time.Minute})
	if len(entries) != last+1 || report != "" || err != nil {
		t.Fatalf("got %d entries, %q, %v", len(entries), report, err)
	}
	for i, e := range entries {
		if !strings.HasPrefix(e, fmt.Sprint(i, "@")) {
			t.Fatalf("entry %d is %s", i, e)
		}
	}
}

func TestOneBadFileLosesNoOther(t *testing.T) {
	for _, horizon := range []time.Duration{0, time.Minute} {
		paths := save(t, "\x1f\x8bnot gzip at all", "no log here\n", timed(1))
		entries, report, err := drain(t, paths, Options{Horizon: horizon})
		if len(entries) != 1 || !strings.Contains(report, paths[1]+": no usable record") || !strings.HasPrefix(fmt.Sprint(err), paths[0]+": not valid gzip") {
			t.Errorf("got %v, %q, %v", entries, report, err)
		}
	}
}

func TestLive(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		defer out.Close()
		ctx, cancel := context.WithCancel(t.Context())
		r, err := Open(ctx, []string{"-"}, Options{Stdin: in, Live: true, Horizon: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		for _, step := range []struct {
			text    string
			entries int
		}{{"x\n", 0}, {"{\"key\":1}\n{\"ke", 1}, {"y\":2}\n", 1}} {
			go func() { _, _ = io.WriteString(out, step.text) }()
			if batch, err := r.Next(); len(batch) != step.entries || err != nil || (r.Explain() == nil) != (step.entries > 0) {
				t.Fatalf("after %q: got %d entries, %v, %v", step.text, len(batch), err, r.Explain())
			}
		}
		time.AfterFunc(time.Hour, cancel)
		if _, err := r.Next(); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

// FuzzReader checks that the result does not depend on how the bytes arrive.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{timed(0, 9000, 1, 2), "key,n\n\"a\nb\",1\n", "[\n{\"key\":\n1},2]", gzipped(timed(1)), "\xff\xfea\x00\n\x00"} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, text []byte, timely bool) {
		var opts Options
		if timely {
			opts.Horizon = time.Minute
		}
		opts.Stdin = bytes.NewReader(text)
		whole, _, _ := drain(t, []string{"-"}, opts)
		opts.Stdin = iotest.OneByteReader(bytes.NewReader(text))
		if trickled, _, err := drain(t, []string{"-"}, opts); err == nil && !slices.Equal(whole, trickled) {
			t.Errorf("%q whole, but %q byte by byte", whole, trickled)
		}
	})
}
