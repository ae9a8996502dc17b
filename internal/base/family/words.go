package family

import (
	"bytes"
	"strings"
)

// The fewest letters that are taken for an id, in a token with no number inside it.
const (
	minHexLetters       = 4
	minMixedCaseLetters = 6
	minOneCaseLetters   = 12
)

// Random text has over one oddity in this many letters, and few names in code have.
const lettersPerOddity = 4

// A vocabulary is a set of short words, whatever their case.
type vocabulary map[string]bool

const maxWordBytes = 10

func newVocabulary(words string) vocabulary {
	v := vocabulary{}
	for word := range strings.FieldsSeq(words) {
		v[word] = true
	}
	return v
}

func (v vocabulary) has(token []byte) bool {
	var folded [maxWordBytes]byte
	if len(token) > len(folded) {
		return false
	}
	for i, c := range token {
		folded[i] = c | ('a' - 'A') // digits have that bit already
	}
	return v[string(folded[:len(token)])]
}

var months = newVocabulary("jan feb mar apr may jun jul aug sep oct nov dec")

// knownWords look like ids. Nothing but a list can tell oauth2 from shard2, or facade from fbcade.
var knownWords = newVocabulary(`
	accede acceded added babe bead beaded bedded beef cafe cede ceded dead deaf decade decaf deed deface defaced
	efface face faced facade fade faded feed
	2fa a11y amd64 arm64 auth0 b2b b2c base32 base58 base62 base64 bz2 crc32 e2e ec2 ed25519 float32 float64
	h264 h265 html5 http1 http2 http3 i18n int32 int64 ipv4 ipv6 k8s l10n log4j m3u8 m4a m4s md5 mp3 mp4 neo4j
	oauth1 oauth2 p2p route53 s3 saml2 sha1 sha256 sha512 sqlite3 utf8 utf16 utf32 uuid4 w3c web3 win32 win64 woff2 x509 x86`)

func isKnownWord(token []byte) bool {
	isNumber := span(token, digit) == len(token)
	return !isNumber && (isAPIVersion(token) || knownWords.has(token))
}

// isAPIVersion reports whether token is like v2 or v1beta1.
func isAPIVersion(token []byte) bool {
	n := span(token[1:], digit)
	stage := bytes.TrimRight(token[1+n:], "0123456789")
	return (token[0] == 'v' || token[0] == 'V') && (n == 1 || n == 2) &&
		(len(stage) == 0 || string(stage) == "alpha" || string(stage) == "beta")
}

// isHex reports whether token is a decimal or hexadecimal number.
func isHex(token []byte, kinds alphabet) bool {
	if digits, ok := bytes.CutPrefix(token, []byte("0x")); ok {
		return span(digits, hex) == len(digits)
	}
	return kinds&^hex == 0 && !kinds.hasBothCases() && (kinds&digit != 0 || len(token) >= minHexLetters)
}

// looksRandom reports whether text is too odd to be words and numbers.
func looksRandom(text []byte, kinds alphabet) bool {
	letters, hasInnerNumber := 0, false
	for i, c := range text {
		if is(c, letter) {
			letters++
			hasInnerNumber = hasInnerNumber || (i > 0 && is(text[i-1], digit))
		}
	}
	enough := minOneCaseLetters
	switch {
	case hasInnerNumber:
		enough = 1
	case kinds.hasBothCases() || kinds&digit != 0:
		enough = minMixedCaseLetters
	}
	return letters >= enough && Oddness(text) > (letters+lettersPerOddity-1)/lettersPerOddity
}

// Oddness counts what names seldom have, and random text often does: a letter
// after a digit, a word of one letter or with no vowel, and an unlikely pair of letters.
func Oddness(text []byte) (odd int) {
	for i := 0; i < len(text); {
		if !is(text[i], letter) {
			i++
			continue
		}
		if i > 0 && is(text[i-1], digit) {
			odd += 2
		}
		word := firstWord(text[i:])
		if len(word) == 1 || !bytes.ContainsAny(word, "aeiouyAEIOUY") {
			odd++
		}
		for j := 1; j < len(word); j++ {
			if likelyAfter[place(word[j-1])]&(1<<place(word[j])) == 0 {
				odd++
			}
		}
		i += len(word)
	}
	return odd
}

// firstWord splits camel case: it gives get of getURL, and URL of URLPath.
func firstWord(text []byte) []byte {
	capitals := span(text, upper)
	rest := span(text[capitals:], lower)
	if capitals > 1 && rest > 0 {
		return text[:capitals-1]
	}
	return text[:capitals+rest]
}

// place is a letter's place in the alphabet.
func place(c byte) byte { return (c | ('a' - 'A')) - 'a' }

// likelyAfter has a bit for each letter that often follows a letter in English names.
var likelyAfter = func() (table [26]uint32) {
	for entry := range strings.FieldsSeq(`
		a:bcdfgiklmnprstuvwxyz b:aeijlorsuy c:acehiklorstuy d:adegilorsuvy e:abcdefgilmnopqrstvwxy f:aefilortuy
		g:aeghilnorsu h:aeiortuy i:abcdefgklmnoprstvxz j:aeosu k:aeinsu l:adefilostuy m:abeilmopsuy
		n:acdefgiklnostuvy o:abcdfgiklmnoprstuvwxy p:adehiloprstuy q:u r:acdefgiklmnorstuvy s:acehiklmopstuwy
		t:acehilmoprstuwy u:abcdefgilmnprst v:aeio w:aehinors x:aceipt y:eilmnopst z:aeio`) {
		for _, next := range []byte(entry[len("a:"):]) {
			table[place(entry[0])] |= 1 << place(next)
		}
	}
	return table
}()

// HasGeneratedPart reports whether some run of letters and digits in text is a number, hex or random.
func HasGeneratedPart(text []byte) bool {
	for len(text) > 0 {
		token := text[:span(text, alphanumeric)]
		if kinds := kindsIn(token); len(token) > 0 && (isHex(token, kinds) || looksRandom(token, kinds)) && !isKnownWord(token) {
			return true
		}
		text = text[min(len(token)+1, len(text)):]
	}
	return false
}
