package policy

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// These are what a web page, a chat or a word processor puts in place of YAML's own characters.
const (
	invisibles  = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u2060\u3000\ufeff"
	curlyQuotes = "‘’“”"
	dashes      = "–—•"
)

var (
	markdownFence = regexp.MustCompile("(?m)^ {0,3}(?:```|~~~)")
	// lookAlike finds one where YAML looks for its own character, and not in a comment or in quotes.
	lookAlike = regexp.MustCompile(`(?m)^(?:[ -]*([` + invisibles + dashes + curlyQuotes + `])|[^#"'\n]*?[:,\[{] *([` + invisibles + curlyQuotes + `])|[ -]*\w+([` + invisibles + `]))`)
)

// withPasteProblem names what pasting has done to a policy that was refused, since YAML's parser reports that as other faults.
func withPasteProblem(file string, text []byte, refusal error) error {
	if fence := markdownFence.FindIndex(text); fence != nil {
		return fmt.Errorf("%s: line %d: this is a Markdown code fence; keep only the lines between the fences", file, lineAt(text, fence[0]))
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	found := lookAlike.FindIndex(text)
	if found == nil {
		return refusal
	}
	character, _ := utf8.DecodeLastRune(text[:found[1]])
	problem := "a no-break or invisible space (%U); type a plain space in its place"
	switch {
	case strings.ContainsRune(curlyQuotes, character):
		problem = `a curly quote (%U); type " in its place`
	case strings.ContainsRune(dashes, character):
		problem = "a typographic dash or bullet (%U); type - in its place"
	}
	return fmt.Errorf("%s: line %d has "+problem+" (%w)", file, lineAt(text, found[0]), character, refusal)
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
