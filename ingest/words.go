package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// closingQuote returns the index of the first quote that no backslash escapes, or -1.
func closingQuote(text []byte) int {
	for at := 0; ; at++ {
		i := bytes.IndexByte(text[at:], '"')
		if i < 0 {
			return -1
		}
		at += i
		slashes := 0
		for slashes < at && text[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at
		}
	}
}

// cutWord returns the next word, "quoted text" or [bracketed text], without its
// marks. A quote that never closes runs to the end of the line.
func cutWord(text []byte) (word, rest []byte) {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	if len(text) == 0 {
		return nil, nil
	}
	switch text[0] {
	case '"':
		// Some servers escape nothing, so only a quote before a space closes, and not one before a request's protocol.
		for at := 1; ; at++ {
			i := bytes.IndexByte(text[at:], '"')
			if i >= 0 && text[at+i-1] == '\\' {
				i = closingQuote(text[at:])
			}
			if i < 0 {
				return text[1:], nil
			}
			if at += i; at+1 == len(text) || text[at+1] <= ' ' && !isProtocolAndQuote(text, at+2) {
				return text[1:at], text[at+1:]
			}
		}
	case '[':
		if i := bytes.IndexByte(text, ']'); i > 0 && (i+1 == len(text) || text[i+1] == ' ') {
			return text[1:i], text[i+1:]
		}
	}
	i := 0
	for i < len(text) && text[i] > ' ' {
		i++
	}
	i = max(i, 1)
	return text[:i], text[i:]
}

func isProtocolAndQuote(text []byte, at int) bool {
	quote := at + len("HTTP/1.1")
	return quote < len(text) && text[quote] == '"' && string(text[at:at+len("HTTP/")]) == "HTTP/"
}

// appendWords appends the words of text until there are limit.
func appendWords(words [][]byte, text []byte, limit int) [][]byte {
	for len(words) < limit && len(text) > 0 {
		var word []byte
		if word, text = cutWord(text); word == nil {
			break
		}
		words = append(words, word)
	}
	return words
}

func lastWord(text []byte) []byte { return text[bytes.LastIndexByte(text, ' ')+1:] }

func isStatus(text []byte) bool { return len(text) == 3 && digits.All(text) || string(text) == "-" }

func isAmount(text []byte) bool { return digits.All(text) || string(text) == "-" }
