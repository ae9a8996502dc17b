package exporter

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/links"
)

var hashSuffix = regexp.MustCompile(` #[0-9a-f]{8}$`)

// label makes a stranger's text a label's value. Text that was cut or spelt out,
// or that imitates the result, could equal another's, so it gains a hash of the
// original. That depends on the text alone: a key keeps its series whatever other
// keys come and go. exact is a key's base64, where it has one.
func label(text, exact string) string {
	printable := phrase.Printable(text, links.MaxLabelRunes)
	if printable == text && exact == "" && !hashSuffix.MatchString(text) {
		return text
	}
	return fmt.Sprintf("%s #%08x", printable, uint32(xxh3.HashString(exact+" "+text)))
}

// percentEncode agrees with Grafana's percentencode format, which leaves only
// letters, digits and -._~ as they are.
func percentEncode(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
