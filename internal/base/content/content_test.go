package content

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/internal/testkit/property"
)

func TestKinds(t *testing.T) {
	const line = `192.0.2.1 - - [01/Mar/2026:14:02:07 +0000] "GET /a HTTP/1.1" 200 9`
	for data, want := range map[string]string{
		"": "", line: "", "\n" + line + "\n": "", "\ufeffkey\tn\r\na\t1\r\n\x1a": "", "\x1b[34mINFO\x1b[0m " + line: "", "cl\xe9\n\xa3 1\n": "", "\x8f\xa4\x95i,n\n": "",
		"u\x1f7\x1fcart\n": "", "\x1b[1mINFO\x1b[m\x0f \x1b[m\x0f" + line: "",
		"PAR1\nORC\n": "", "\x00\x00\x00" + line: "", "a\x00b\n": "", line + "\n" + strings.Repeat("\x01", 200) + "\n": "",
		"\n" + `{"key":"` + strings.Repeat("a", 114) + `"}`: "", // also one field of protobuf

		"\n\x42" + line:                                              "Protobuf",
		"\x08\x07\x12\x42" + line:                                    "Protobuf",
		"\x81\xa3log\xd9\x42" + line:                                 "MessagePack",
		"\x92\x92\xd7\x00time\x80" + line:                            "MessagePack",
		"PAR1\x15\x04\x15\x00\x00" + line:                            "Parquet",
		"BZh91AY&SY\x00\x01\x02":                                     "bzip2",
		"k\x00e\x00y\x00\n\x00a\x00\n\x00":                           "UTF-16 with no byte-order mark",
		"\x84\x01" + line:                                            Unnamed,
		"a.log" + strings.Repeat("\x00", 252) + "ustar\x0000" + line: "a tar archive",
	} {
		if got := Kind([]byte(data)); got != want {
			t.Errorf("%.30q is %q, want %q", data, got, want)
		}
	}
}

func TestRandomBytesAreNoText(t *testing.T) {
	source, data := rand.NewChaCha8([32]byte{}), make([]byte, HeadBytes)
	for range 2000 {
		if _, _ = source.Read(data); Kind(data) == "" {
			t.Fatalf("%.80q is taken for text", data)
		}
	}
}

func TestLowBytesAreFoundAnywhere(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		line := slices.Repeat(rapid.SliceOfN(rapid.ByteMin(' '), 1, 9).Draw(t, "text"), rapid.IntRange(1, 20).Draw(t, "times"))
		line[rapid.IntRange(0, len(line)-1).Draw(t, "at")] = rapid.ByteMax('0').Draw(t, "low")
		if want := slices.ContainsFunc(line, func(c byte) bool { return c < ' ' }); hasLowByte(line) != want {
			t.Fatalf("%q has one: %t", line, want)
		}
	})
}
