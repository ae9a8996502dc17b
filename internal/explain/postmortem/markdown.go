package postmortem

import (
	"regexp"
	"strings"
)

// markup matches a word that Markdown could take for more than text, or that a forge would turn into a link or a mention.
// An underscore inside a word is only itself.
var markup = regexp.MustCompile(`(?i)[\\*\[\]<>|~&#@$` + "`" + `]|://|www\.|(^|[^\pL\pN])_|_([^\pL\pN]|$)`)

// plain makes printable text safe in Markdown. Code spans keep a key readable, as backslashes would not.
func plain(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		if markup.MatchString(word) {
			name := strings.TrimRight(word, ".,:;")
			words[i] = code(name) + word[len(name):]
		}
	}
	return strings.Join(words, " ")
}

func code(text string) string {
	fence := fenceFor(text, "`")
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor returns more backticks than the text has in a row.
func fenceFor(text, shortest string) string {
	for strings.Contains(text, shortest) {
		shortest += "`"
	}
	return shortest
}

// autolink takes the address of a web page.
func autolink(address string) string {
	return "<" + strings.NewReplacer("<", "%3C", ">", "%3E", " ", "%20", "`", "%60").Replace(address) + ">"
}
