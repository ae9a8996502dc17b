package logfile

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestHolesOfNULsAreDropped(t *testing.T) {
	const record = `{"key":"a"}` + "\n"
	megabytes := strings.Repeat("\x00", 3<<20+7)
	for name, c := range map[string]struct{ text, want string }{
		"after copytruncate":   {megabytes + record + record, "a@1 a@2"},
		"between lines":        {record + megabytes + record, "a@1 a@2"},
		"after a crash":        {record + `{"ke` + megabytes + record, "a@1 a@3 rejected 1 of 3 records: 1 malformed: line 2"},
		"at the end":           {record + megabytes, "a@1"},
		"before a document":    {megabytes + "{\n\"key\":\"a\"\n}", "a@1"},
		"before a header":      {megabytes + "key,op\na,get\n", "a@2"},
		"a few may be the key": {"key,op\na\x00b,get\n", "a\x00b@2"},
	} {
		if got := tell(t, c.text, Options{}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestJSONOfAnySizeGivesEveryRecord(t *testing.T) {
	const records = 60_000 // over 2 MiB
	objects := make([]string, records)
	for i := range objects {
		objects[i] = fmt.Sprintf(`{"key":"%d","note":"},{ twenty bytes"}`, i)
	}
	const line = `{"key":"x"}` + "\n"
	for name, c := range map[string]struct{ before, between, after string }{
		"run together":                {"", "", ""},
		"an array":                    {"[", ",", "]"},
		"an array under a name":       {`{"host":"a","found":{"docs":[`, ",", `]},"more":false}`},
		"the same, an element a line": {`{"docs":[` + "\n", ",\n", "\n]}\n"},
		"the same, pretty-printed":    {"{\n  \"docs\": [\n    ", ",\n    ", "\n  ]\n}\n"},
		"one long line among others":  {line + `{"docs":[`, ",", "]}\n" + line},
		"one of them at the very end": {line, "", ""},
	} {
		text := c.before + strings.Join(objects, c.between) + c.after
		entries, report, err := drain(t, save(t, text), Options{})
		entries = slices.DeleteFunc(entries, func(entry string) bool { return entry[0] == 'x' })
		if len(entries) != records || report != "" || err != nil || !strings.HasPrefix(entries[records-1], fmt.Sprint(records-1, "@")) {
			t.Errorf("%s: got %d entries, %q, %v", name, len(entries), report, err)
		}
	}
}

func TestAnObjectThatIsTooLongCostsOnlyItself(t *testing.T) {
	long := `{"key":"` + strings.Repeat("x", 2<<20) + `"}`
	const want = "a@1 b@1 c@2 rejected 1 of 4 records: 1 oversized: line 1"
	for _, line := range []string{`{"key":"a"}` + long + `{"key":"b"}`, `{"docs":[{"key":"a"},` + long + `,{"key":"b"}]}`} {
		if got := tell(t, line+"\n"+`{"key":"c"}`, Options{}); got != want {
			t.Errorf("got %.200q", got)
		}
	}
}

func TestAFileThatIsNamedTwiceIsReadOnce(t *testing.T) {
	paths := save(t, timed(1), timed(1))
	link := paths[0] + ".link"
	if err := os.Symlink(paths[0], link); err != nil {
		t.Fatal(err)
	}
	entries, report, err := drain(t, []string{paths[0], link, paths[1]}, Options{Horizon: time.Minute})
	if len(entries) != 2 || report != link+" was named before, and is read once\n" || err != nil {
		t.Errorf("got %v, %q, %v", entries, report, err)
	}
}

// A file is parsed in chunks, and on several cores where its lines allow that.
func TestLinesThatDependOnOthersHoldAcrossChunks(t *testing.T) {
	const pairs = 20_000
	for name, c := range map[string]struct {
		pair string
		want func(first, second *Entry) bool
	}{
		"repeats": {
			"Mar  1 14:02:07 web app: {\"key\":\"%d\"}\nMar  1 14:02:07 web last message repeated 2 times\n",
			func(_, second *Entry) bool { return second.Count == 2 },
		},
		"memcached": {
			"ts=1772373727.1 gid=1 type=item_get key=%d status=not_found cfd=9\nts=1772373727.2 gid=2 type=item_store key=%[1]d cfd=9\n",
			func(first, second *Entry) bool { return first.Internal && second.Write },
		},
	} {
		var text strings.Builder
		for i := range pairs {
			fmt.Fprintf(&text, c.pair, i)
		}
		r, err := Open(t.Context(), save(t, text.String()), Options{})
		var all []Entry
		for err == nil {
			var batch []Entry
			batch, err = r.Next()
			for _, e := range batch {
				e.Key = bytes.Clone(e.Key)
				all = append(all, e)
			}
		}
		if len(all) != 2*pairs {
			t.Fatalf("%s: got %d entries, %v", name, len(all), err)
		}
		for i := 0; i < len(all); i += 2 {
			if !bytes.Equal(all[i].Key, all[i+1].Key) || !c.want(&all[i], &all[i+1]) {
				t.Fatalf("%s: got %+v and %+v", name, all[i], all[i+1])
			}
		}
	}
}

func TestUnknownCacheStatusesAreShown(t *testing.T) {
	const want = "a@1 b@2 unknown cache statuses count as neither hits nor misses: WARM (2)"
	if got := tell(t, "{\"key\":\"a\",\"cache\":\"WARM\"}\n{\"key\":\"b\",\"cache\":\"WARM\"}", Options{}); got != want {
		t.Errorf("got %q", got)
	}
}

func TestTheFirstFrameOfProgressHasATrueRate(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		var screen strings.Builder
		bar := startProgress(&screen, 100_000_000)
		for screen.Len() == 0 {
			time.Sleep(10 * time.Millisecond)
			_, _ = bar.Write(make([]byte, 100_000))
		}
		if !strings.Contains(screen.String(), "10 MB/s") {
			t.Errorf("it shows %q", screen.String())
		}
	})
}
