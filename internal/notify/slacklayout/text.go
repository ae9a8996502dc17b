package slacklayout

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf16"

	api "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

// Slack's limits, in characters.
const (
	maxHeader   = 150
	maxText     = 3000
	maxField    = 2000
	maxFallback = 4000
	// Slack states no limit on all blocks together, but refuses them near 13,000.
	maxBlocksJSON = 11_000
)

// maxLine is our own limit, in runes, so that one long string cannot crowd out the rest.
const maxLine = 700

// WithNote returns the message with a line of plain text under its heading. Its last blocks make room, if they must.
func WithNote(m slack.Message, note string) slack.Message {
	line := fallback(note)
	text := cutEscaped(m.Text, maxFallback-len(line)-1) + "\n" + line
	if len(m.Blocks) == 0 {
		return slack.Message{Text: text}
	}
	blocks := slices.Concat(m.Blocks[:1], paragraph(note), m.Blocks[1:])
	for size(blocks) > maxBlocksJSON {
		blocks = blocks[:len(blocks)-1]
	}
	return slack.Message{Text: text, Blocks: blocks}
}

// plain holds lines as text that Slack does not interpret. Emoji are off, or
// the key cart:100:items would lose its middle.
func plain(limit int, lines ...string) *api.TextBlockObject {
	return api.NewTextBlockObject(api.PlainTextType, cut(joinLines(lines), limit), false, false)
}

// markup is for keyheat's own words and escaped links alone.
func markup(text string) *api.TextBlockObject {
	return api.NewTextBlockObject(api.MarkdownType, text, false, true)
}

func fallback(lines ...string) string {
	return cutEscaped(slackutilsx.EscapeMessage(joinLines(lines)), maxFallback)
}

func cutEscaped(escaped string, limit int) string {
	text := cut(escaped, limit)
	if at := strings.LastIndexByte(text, '&'); at >= 0 && !strings.Contains(text[at:], ";") {
		return text[:at] + "…" // the cut fell inside an entity
	}
	return text
}

func joinLines(lines []string) string {
	var kept []string
	for _, line := range lines {
		if line != "" {
			kept = append(kept, phrase.Printable(line, maxLine))
		}
	}
	return strings.Join(kept, "\n")
}

// cut counts UTF-16 units, the strictest reading of Slack's "characters".
func cut(text string, limit int) string {
	units, end := 0, 0
	for at, r := range text {
		if units < limit {
			end = at
		}
		if units += utf16.RuneLen(r); units > limit {
			return text[:end] + "…"
		}
	}
	return text
}

// paragraph returns a section of these lines, or nothing if all are empty.
func paragraph(lines ...string) []api.Block {
	text := plain(maxText, lines...)
	if text.Text == "" {
		return nil
	}
	return []api.Block{api.NewSectionBlock(text, nil, nil)}
}

// code shows a command as it is, in a block that Slack does not interpret.
func code(command string) []api.Block {
	if strings.TrimSpace(command) == "" {
		return nil
	}
	text := api.NewRichTextSectionTextElement(strings.Join(wording.CommandLines(command), "\n"), nil)
	return []api.Block{api.NewRichTextBlock("", &api.RichTextPreformatted{Type: api.RTEPreformatted, Elements: []api.RichTextSectionElement{text}})}
}

// labelled is a paragraph under a bold label.
func labelled(label string, lines []string) []api.Block {
	body := paragraph(lines...)
	if body == nil {
		return nil
	}
	return append([]api.Block{api.NewContextBlock("", markup("*"+label+"*"))}, body...)
}

func header(title string) []api.Block {
	return []api.Block{api.NewHeaderBlock(plain(maxHeader, title))}
}

// fitting joins the parts, leaving out any that would take them over the size that Slack accepts.
func fitting(parts ...[]api.Block) []api.Block {
	var blocks []api.Block
	room := maxBlocksJSON
	for _, part := range parts {
		if needed := size(part); needed <= room {
			blocks, room = append(blocks, part...), room-needed
		}
	}
	return blocks
}

func size(blocks []api.Block) int {
	encoded, _ := json.Marshal(blocks) // they hold only strings and booleans
	return len(encoded)
}
