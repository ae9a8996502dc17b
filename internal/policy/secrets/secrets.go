// Package secrets finds the credentials and personal data in a key, by their names
// and shapes, and hides them. It needs no policy and no secret, so every replica agrees.
package secrets

import (
	"encoding/binary"
	"strings"
	"unsafe"
)

// A Hider hides secret query parameters, userinfo and tokens. Its zero value is ready. It
// allocates only to grow its buffers, and takes time in proportion to a key's length.
type Hider struct {
	masker                     masker
	path, encoded, query, name []byte
}

// MayHide is a quick test, which most keys fail, that Hide has work to do.
func MayHide(key string) bool {
	return mayHaveMarks(key) && (strings.IndexByte(key, '?') >= 0 || encodedQueryStart(key) < len(key) || mayHoldUserinfo(key)) ||
		len(key) > minTokenBytes && afterPrefix(key) >= 0
}

// mayHaveMarks is false only of a key with no ?, % or @. It takes eight bytes at a time, and leaves long keys to the searches.
func mayHaveMarks(key string) bool {
	const word, long, ones = 8, 64, 0x0101010101010101
	if len(key) < word || len(key) > long {
		return true
	}
	text := unsafe.Slice(unsafe.StringData(key), len(key)) // only read
	var found uint64
	for at := 0; at < len(key); at += word {
		w := binary.LittleEndian.Uint64(text[min(at, len(text)-word):])
		found |= ((w ^ ones*'?' - ones) | (w ^ ones*'%' - ones) | (w ^ ones*'@' - ones)) &^ w
	}
	return found&(ones<<7) != 0
}

// Hide returns the name of a key that has something to hide. It is valid until the next call.
func (h *Hider) Hide(key string) (name []byte, hidden bool) {
	path, query, masked, shortened := key, "", false, false
	if i := strings.IndexByte(key, '?'); i >= 0 {
		path, query = key[:i], key[i:]
		if h.query, masked = h.masker.appendMasked(append(h.query[:0], '?'), path, query[1:]); masked {
			query = asText(h.query)
		}
	}
	if start, end, found := findUserinfo(path); found {
		h.path = append(append(append(h.path[:0], path[:start]...), mask...), path[end:]...)
		path, masked = asText(h.path), true
	}
	if i := encodedQueryStart(path); i < len(path) {
		var found bool
		if h.encoded, found = h.masker.appendMasked(append(h.encoded[:0], path[:i]...), path[:i], path[i:]); found {
			path, masked = asText(h.encoded), true
		}
	}
	switch prefix := afterPrefix(path); {
	case prefix >= 0:
		h.name, shortened = appendShortened(h.name[:0], path, prefix)
	case masked:
		h.name = append(h.name[:0], path...)
	}
	if !masked && !shortened {
		return nil, false
	}
	h.name = append(h.name, query...)
	return h.name, true
}
