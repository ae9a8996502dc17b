package secrets

import (
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// mask takes the place of a parameter's value, as it does in OpenTelemetry's URLs. It is
// fixed, since a hash of an e-mail address or a phone number could be guessed.
const mask = "REDACTED"

var signInWords = strings.Fields("oauth auth authorize oidc sso callback login signin verify confirm reset")

// IsMasked reports that a stored key has lost its userinfo or a parameter's value, and so stands for many URLs.
func IsMasked(key string) bool {
	path, query, _ := strings.Cut(key, "?")
	if start, end, found := findUserinfo(path); found && path[start:end] == mask {
		return true
	}
	return holdsMask(query) || holdsMask(path[encodedQueryStart(path):])
}

func holdsMask(query string) bool {
	for parameter := range strings.SplitSeq(query, "&") {
		if parameter == mask || strings.HasSuffix(parameter, "="+mask) {
			return true
		}
	}
	return false
}

// encodedQueryStart returns the index after the first %3F or %253F in a path, or else the path's length.
// A client that escapes a whole URL sends its query that way.
func encodedQueryStart(path string) int {
	for rest, found := path, true; found; {
		_, rest, found = strings.Cut(rest, "%")
		for strings.HasPrefix(rest, "25") {
			rest = rest[len("25"):]
		}
		if strings.HasPrefix(rest, "3F") || strings.HasPrefix(rest, "3f") {
			return len(path) - len(rest) + len("3F")
		}
	}
	return len(path)
}

// A masker finds the parameters that are credentials, signatures or personal data.
type masker struct {
	decoded, shortened []byte // about as long as a key at most
}

// appendMasked appends a query with those masked. It appends nothing if there are none.
func (m *masker) appendMasked(out []byte, path, query string) (_ []byte, masked bool) {
	written := 0
	for start := 0; start < len(query); {
		// Most parameters are short and plain, and their name's last letters clear them.
		equals := start + plainBytes(query[start:])
		end := equals
		if end < len(query) && query[end] == '=' {
			end += 1 + plainBytes(query[end+1:])
		}
		isPlain := end == len(query) || query[end] == '&'
		if !isPlain || end-equals > minTokenBytes || sensitivityOfNested(query[start:equals]) > ordinary {
			parameter, _, _ := strings.Cut(query[start:], "&")
			end = start + len(parameter)
			if shown := m.shownBytes(path, parameter, isPlain); shown < len(parameter) {
				out = append(append(out, query[written:start+shown]...), mask...)
				written, masked = end, true
			}
		}
		start = end + len("&")
	}
	if !masked {
		return out, false
	}
	return append(out, query[written:]...), true
}

// marks end a name or a value, or may be part of an escape, an address, a JWT, a phone number or JSON.
var marks = [256]bool{'&': true, '=': true, '%': true, '@': true, '.': true, '+': true, '"': true}

func plainBytes(text string) int {
	for i := range len(text) {
		if marks[text[i]] {
			return i
		}
	}
	return len(text)
}

// shownBytes says how much of a parameter may be shown: all of it, its name or nothing.
func (m *masker) shownBytes(path, parameter string, isPlain bool) int {
	name, value, _ := strings.Cut(parameter, "=")
	named := len(name) + len("=")
	if plainBytes(name) < len(name) {
		if name = m.decode(name); holdsEmail(name) || holdsJWT(name) || holdsSecretParameter(name) {
			return 0
		}
	}
	kind := sensitivityOfNested(name)
	switch {
	case saysNothing(value):
		return len(parameter)
	case kind == secret:
		return named
	case !isPlain:
		if value = m.decode(value); holdsEmail(value) || holdsJWT(value) || isPhoneNumber(value) || holdsSecretParameter(value) {
			return named
		}
	}
	if (kind == doubtful && isCode(path, value)) || (len(value) > minTokenBytes && (isVendorsKey(value) || m.holdsToken(value))) {
		return named
	}
	return len(parameter)
}

// isCode tells OAuth's code and state from a country's.
func isCode(path, value string) bool {
	const minCodeBytes = 10
	return (span(value, isTokenByte) >= minCodeBytes && isRandom(value)) || isForSigningIn(path)
}

// isForSigningIn goes by whole words, so that /presets is no path for a reset.
func isForSigningIn(path string) bool {
	for at := 0; at < len(path); {
		word := path[at : at+span(path[at:], isLetter)]
		if slices.ContainsFunc(signInWords, func(known string) bool { return strings.EqualFold(word, known) }) {
			return true
		}
		at += len(word) + 1
	}
	return false
}

// holdsToken finds a token where a key's would be shortened, as in next=/sessions/TOKEN.
func (m *masker) holdsToken(value string) (found bool) {
	if prefix := afterPrefix(value); prefix >= 0 {
		m.shortened, found = appendShortened(m.shortened[:0], value, prefix)
	}
	return found
}

// saysNothing is true of a switch, as in show_email=1, and of a pattern's wildcard.
func saysNothing(value string) bool {
	switch value {
	case "", "*", "0", "1", "true", "false", "yes", "no", "on", "off":
		return true
	}
	return false
}

// holdsSecretParameter looks into a value that is itself a URL, a query or JSON.
func holdsSecretParameter(value string) bool {
	for i := 1; i+1 < len(value); i++ {
		if value[i] != '=' && !strings.HasPrefix(value[i:], `":`) {
			continue
		}
		switch sensitivityOf(strings.TrimSuffix(value[:i], "]")) {
		case secret:
			return true
		case doubtful:
			if inner := value[i+1:]; startsWithToken(inner[:span(inner, isTokenByte)]) {
				return true
			}
		}
	}
	return false
}

// decode undoes percent-encoding, also that of a URL within a URL. The result is valid until the next call.
func (m *masker) decode(text string) string {
	const deepest = 3
	for range deepest {
		if strings.IndexByte(text, '%') < 0 {
			break
		}
		out := m.decoded[:0] // it may hold the text, which is read ahead of where it is written
		for i := 0; i < len(text); i++ {
			c := text[i]
			if c == '%' {
				if escaped, ok := digits.HexByte(asBytes(text[i+1:])); ok {
					c, i = escaped, i+2
				}
			}
			out = append(out, c)
		}
		m.decoded, text = out, asText(out)
	}
	return text
}
