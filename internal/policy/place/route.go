package place

import (
	"strings"
	"unicode/utf8"

	"github.com/keyheat/keyheat/ingest"
)

const (
	// A word that is shorter than this lies inside another by chance, as id does in david.
	leastTellingBytes = 4
	// Past this many, a key's words are taken for hidden, so that the time stays in proportion to its length.
	maxAlikeWords = 8
)

// hideDescription hides a request's route as a key would be hidden, and keeps its route
// and its operation from repeating what was hidden of its key.
func (p *placer) hideDescription(r *Request, key hiding) {
	whole := r.Record.Key
	if p.source.IgnoreQuery {
		whole, r.Route = withoutQuery(whole), withoutQuery(r.Route)
	}
	name := hiddenName{whole: asText(whole), shown: asText(r.Key)}
	if key != notHidden && len(r.Op) > 0 && !ingest.IsKnownOp(r.Op) && name.isRepeatedIn(asText(r.Op)) {
		r.Op = nil
	}
	route := asText(r.Route)
	if route == "" || key != notHidden && name.hasTemplate(route) {
		return
	}
	if p.mayHaveRule(route) {
		if shown, how := p.redactor.key(route, r.UnixNano); how != notHidden {
			r.Route = shown
		}
	}
	if key != notHidden && name.isRepeatedIn(asText(r.Route)) {
		p.route = p.redactor.appendHash(p.route[:0], route)
		r.Route = p.route
	}
}

// A hiddenName is a key before and after it was hidden.
type hiddenName struct{ whole, shown string }

// hasTemplate reports that a route holds only placeholders and what the key shows, as /users/{id} does for /users/~3f09.
func (n hiddenName) hasTemplate(route string) bool {
	for word, rest := nextWord(route); word != ""; word, rest = nextWord(rest) {
		if before := route[:len(route)-len(rest)-len(word)]; !n.endsInPlaceholder(before) && !hasWord(n.shown, word) {
			return false
		}
	}
	return !n.isRepeatedIn(route)
}

// endsInPlaceholder knows how routers spell a parameter: {id}, <int:id>, [id] and /:user_id.
func (n hiddenName) endsInPlaceholder(text string) bool {
	last := strings.LastIndexAny(text, "{<[/]>}")
	switch {
	case last < 0:
		return false
	case text[last] == '/':
		return strings.HasPrefix(text[last:], "/:") && !strings.ContainsAny(text[last:], "?=") && !strings.Contains(n.whole, "/:")
	}
	// Where the key has such a bracket too, as a hash tag does, it holds a value.
	return strings.IndexByte("{<[", text[last]) >= 0 && strings.IndexByte(n.whole, text[last]) < 0
}

// isRepeatedIn reports whether text has a word that was hidden, or much of one.
func (n hiddenName) isRepeatedIn(text string) bool {
	for word, rest := nextWord(text); word != ""; word, rest = nextWord(rest) {
		// The key may spell other alphabets in escapes, so such a word cannot be looked for.
		if !hasWord(n.shown, word) && (!isASCII(word) || n.hidesWordLike(word)) {
			return true
		}
	}
	return false
}

func (n hiddenName) hidesWordLike(other string) bool {
	alike := 0
	for word, rest := nextWord(n.whole); word != ""; word, rest = nextWord(rest) {
		if !areAlike(word, other) {
			continue
		}
		if alike++; alike > maxAlikeWords || !hasWord(n.shown, word) {
			return true
		}
	}
	return false
}

// nextWord returns the first run of letters, digits and bytes outside ASCII, or "".
func nextWord(text string) (word, rest string) {
	start := 0
	for start < len(text) && !isWordByte(text[start]) {
		start++
	}
	end := start
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	return text[start:end], text[end:]
}

func isWordByte(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c >= utf8.RuneSelf }

func isASCII(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf })
}

func hasWord(text, wanted string) bool {
	for word, rest := nextWord(text); word != ""; word, rest = nextWord(rest) {
		if word == wanted {
			return true
		}
	}
	return false
}

// areAlike reports that one word is the other or lies in it, in any case.
func areAlike(short, long string) bool {
	if len(short) > len(long) {
		short, long = long, short
	}
	if len(short) < min(len(long), leastTellingBytes) {
		return false
	}
	for i := 0; i+len(short) <= len(long); i++ {
		if long[i]|0x20 == short[0]|0x20 && strings.EqualFold(long[i:i+len(short)], short) {
			return true
		}
	}
	return false
}
