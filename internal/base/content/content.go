// Package content tells binary data from text, and names it.
package content

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// Text may have a stray control byte, as in a key. Binary data has more, or begins with one.
	mostStrays, leadingBytes = 1, 4
	padding                  = "\x00\x1a\r\n" // around a line
	// HeadBytes is how much of some data is enough to judge it by.
	HeadBytes = 4 << 10
	// Unnamed is the kind of what has no known signature.
	Unnamed = "binary data"
)

// isControl leaves out what terminals, printers and old editors put in text, and the unit separator, which joins the parts of keys.
func isControl(c byte) bool {
	const inText = 1<<'\a' | 1<<'\b' | 1<<'\t' | 1<<'\n' | 1<<'\v' | 1<<'\f' | 1<<'\r' | 1<<0x0e | 1<<0x0f | 1<<0x1b | 1<<0x1f
	return c < ' ' && inText>>c&1 == 0
}

// IsBinaryLine reports a line that is no text. The NULs of a hole may lie around one that is.
func IsBinaryLine(line []byte) bool {
	if !hasLowByte(line) {
		return false
	}
	strays := 0
	for i, c := range bytes.Trim(line, padding) {
		if isControl(c) || i == 0 && c == 0x1f { // which begins gzip, and no key
			if strays++; strays > mostStrays || i < leadingBytes && c != 0 {
				return true
			}
		}
	}
	return false
}

// hasLowByte looks for one below a space, 32 at a time, since every line of text passes here.
func hasLowByte(line []byte) bool {
	const ones, step = 0x0101010101010101, 32
	if len(line) < step {
		return slices.ContainsFunc(line, func(c byte) bool { return c < ' ' })
	}
	var low uint64
	for at, last := 0, len(line)-step; at < len(line); at += step {
		block, order := (*[step]byte)(line[min(at, last):]), binary.LittleEndian
		a, b, c, d := order.Uint64(block[:]), order.Uint64(block[8:]), order.Uint64(block[16:]), order.Uint64(block[24:])
		low |= (a-' '*ones)&^a | (b-' '*ones)&^b | (c-' '*ones)&^c | (d-' '*ones)&^d
	}
	return low&(0x80*ones) != 0
}

// A signature is how the files of some kind begin.
type signature struct {
	at          int
	magic, name string
}

var signatures = []signature{
	{0, "\x1f\x8b", "gzip"}, {0, "\x28\xb5\x2f\xfd", "zstd"}, {4, "1AY&SY", "bzip2"}, {0, "\xfd7zXZ\x00", "xz"}, {0, "\x04\x22\x4d\x18", "LZ4"},
	{0, "\xff\x06\x00\x00sNaPpY", "Snappy"}, {0, "\x82SNAPPY\x00", "Snappy"}, {0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive"},
	{0, "PK\x03\x04", "a zip archive or a workbook"}, {0, "\xd0\xcf\x11\xe0", "an Excel workbook"}, {257, "ustar\x00", "a tar archive"}, {257, "ustar  \x00", "a tar archive"},
	{0, "PAR1\x15", "Parquet"}, {0, "Obj\x01", "an Avro file"}, {0, "\xc3\x01", "Avro"}, {0, "ARROW1\x00", "Arrow"}, {0, "SQLite format 3\x00", "an SQLite database"},
	{0, "\xd4\xc3\xb2\xa1", "a packet capture"}, {0, "\xa1\xb2\xc3\xd4", "a packet capture"}, {8, "\x4d\x3c\x2b\x1a", "a packet capture"},
	{0, "LPKSHHRH", "a systemd journal"}, {0, "ElfFile\x00", "a Windows event log"}, {9, "\xfa\x09redis-ver", "a Redis snapshot"}, {0, "\xfebin", "a MySQL binary log"},
	{0, "\x7fELF", "a program"}, {0, "%PDF-1.", "a PDF"}, {0, "\x89PNG", "an image"}, {0, "\xff\xd8\xff", "an image"}, {0, "\xff\xfe", "UTF-16"}, {0, "\xfe\xff", "UTF-16"},
}

// Kind names the binary data that a file's start or a whole value is, as in "Parquet". For text it returns "".
func Kind(data []byte) string {
	head := data[:min(len(data), HeadBytes)]
	if len(head) == 0 || ' ' <= head[0] && head[0] <= '~' && !IsBinaryLine(bytes.TrimRight(head, "\r\n")) { // as most are
		return ""
	}
	for _, s := range signatures {
		if end := s.at + len(s.magic); end <= len(head) && string(head[s.at:end]) == s.magic {
			return s.name
		}
	}
	switch {
	case isMessagePack(head):
		return "MessagePack"
	case isProtobuf(data) && (IsBinaryLine(head) || data[0] == '\n' && !bytes.HasPrefix(data, []byte("\n{\""))):
		return "Protobuf"
	case unmarkedUTF16.Match(head):
		return "UTF-16 with no byte-order mark"
	case hasBinaryLines(head):
		return Unnamed
	}
	return ""
}

var unmarkedUTF16 = regexp.MustCompile(`^\x00?([\t\n\r -~]\x00){4}`)

// hasBinaryLines lets text have damaged lines: one anywhere, and any number once it has begun well.
func hasBinaryLines(head []byte) bool {
	const telling = 8 // bytes, of a line that is not text by chance
	var lines, binaryLines int
	begun := false
	for line := range bytes.Lines(head) {
		switch line = bytes.Trim(line, padding); {
		case len(line) == 0:
			continue
		case IsBinaryLine(line):
			begun = true
			binaryLines++
		case !utf8.Valid(line) || slices.ContainsFunc(line, isControl):
			begun = true
		case !begun && len(line) >= telling:
			return false
		}
		lines++
	}
	return binaryLines > 0 && (lines == 1 || binaryLines > 1 && 4*binaryLines >= lines)
}

// isProtobuf reports data that is all fields.
func isProtobuf(data []byte) bool {
	for rest := data; len(rest) > 0; {
		_, kind, n := protowire.ConsumeTag(rest)
		if n < 0 || kind == protowire.StartGroupType {
			return false
		}
		if _, _, n = protowire.ConsumeField(rest); n < 0 {
			return false
		}
		rest = rest[n:]
	}
	return len(data) > 2
}

// isMessagePack knows how shippers begin: with a map's first name, or with Fluent Bit's array of a time and a map. It may have no control byte.
func isMessagePack(head []byte) bool {
	if len(head) < 4 {
		return false
	}
	isName := func(size, first byte) bool {
		return size&0xe0 == 0xa0 && (first|0x20-'a' < 26 || strings.IndexByte("@_", first) >= 0)
	}
	switch head[0] & 0xf0 {
	case 0x80:
		return isName(head[1], head[2])
	case 0x90:
		return isName(head[1], head[2]) || bytes.Contains(head[:4], []byte("\xd7\x00"))
	}
	return head[0] == 0xde && head[1] == 0
}

// Refusal says what some data is, and what would be read in its place.
type Refusal struct{ Kind string }

func (r Refusal) Error() string {
	return "it is " + r.Kind + ", which is neither text nor whole OTLP: give UTF-8 text, or OTLP as protobuf or JSON"
}
