package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// A proxy that retries a request logs a value for each try. nginx parts them with ", ", or with " : " after an internal redirect.

// cutTry returns a list's first value, and nil for the rest of what is no list.
func cutTry(list []byte) (first, rest []byte) {
	for i, c := range list {
		if c == ',' {
			return list[:i], bytes.TrimPrefix(list[i+1:], []byte(" "))
		}
		if c == ' ' && bytes.HasPrefix(list[i:], []byte(" : ")) {
			return list[:i], list[i+len(" : "):]
		}
	}
	return list, nil
}

// cutTries is cutWord, but it keeps a list together.
func cutTries(text []byte) (list, rest []byte) {
	start := 0
	for start < len(text) && text[start] <= ' ' {
		start++
	}
	if start == len(text) {
		return nil, nil
	}
	if text[start] == '"' || text[start] == '[' {
		return cutWord(text[start:])
	}
	for end := start + 1; end < len(text); end++ {
		if text[end] > ' ' || text[end-1] == ',' && text[end] == ' ' {
			continue
		}
		if len(text)-end < len(" : ") || string(text[end:end+len(" : ")]) != " : " {
			return text[start:end], text[end:]
		}
		end += len(": ")
	}
	return text[start:], nil
}

// lastTry returns the status or the size that the client got.
func lastTry(text []byte) []byte {
	if first, rest := cutTry(text); rest != nil && isAmount(first) {
		return lastWord(text)
	}
	return text
}

// sumTries adds up the times that the client waited for each server.
func (p *Parser) sumTries(list []byte) (sum float64, ok bool) {
	if !bytes.Contains(list, []byte(", ")) && !bytes.Contains(list, []byte(" : ")) { // 1,300 is no list
		return 0, false
	}
	for len(list) > 0 {
		var try []byte
		if try, list = cutTry(list); string(try) == "-" {
			continue
		}
		took, valid := p.number(try)
		if !valid {
			return 0, false
		}
		sum, ok = sum+took, true
	}
	return sum, ok
}

// serverAtFault returns the partition of a request that may have been retried. That is the first server,
// which the request belongs to and which failed it. If the log names only the last, it is nil.
func (r *row) serverAtFault() []byte {
	c := &r.cells[rolePartition]
	if first, rest := cutTry(c.text); rest != nil && bytes.ContainsAny(first, ":.") {
		return first
	}
	if c.by.unit != asLastTried || !r.filled.has(roleRetries) {
		return c.text
	}
	retries, _ := digits.Leading(r.cells[roleRetries].text)
	if retries > 1 || retries == 1 && r.cells[roleRetries].by.unit != asAttempts {
		return nil
	}
	return c.text
}
