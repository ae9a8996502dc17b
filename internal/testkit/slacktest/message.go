package slacktest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxBlocks     = 50
	maxText       = 3000
	maxHeader     = 150
	maxFields     = 10
	maxField      = 2000
	maxElements   = 10
	maxActions    = 25
	maxLabel      = 75
	maxActionID   = 255
	maxValue      = 2000
	maxUpdateText = 4000
	maxPostText   = 40_000
	maxAllBlocks  = 12_000 // of their text together; undocumented, and reported as 12,000 to 13,000

	plainText = "plain_text"
	markdown  = "mrkdwn"
	richText  = "text" // a run of text in a rich_text block, in which Slack interprets nothing
)

// A Message is a post or a reply.
type Message struct {
	At        time.Time // when it arrived
	Channel   string    // its name, without the #
	Timestamp string    // its id
	Thread    string    // the Timestamp of the message that it replies to
	User      string    // the id of the one user who sees it, if it is ephemeral
	Broadcast bool
	Text      string // the fallback, still escaped
	Blocks    []Block
	Markdown  bool // Text is read as mrkdwn
	Unfurls   bool
	Edits     int
}

// A Block is a header, section, context, divider, actions or rich_text.
type Block struct {
	Type     string   `json:"type"`
	Text     *Text    `json:"text"`
	Fields   []Text   `json:"fields"`
	Elements []Text   `json:"-"` // of a context
	Buttons  []Button `json:"-"` // of actions
	Parts    []Part   `json:"-"` // of rich_text
}

// UnmarshalJSON reads the elements that the block's type has.
func (b *Block) UnmarshalJSON(data []byte) error {
	type fields Block
	block := struct {
		*fields
		Elements json.RawMessage `json:"elements"`
	}{fields: (*fields)(b)}
	if err := json.Unmarshal(data, &block); err != nil || block.Elements == nil {
		return err
	}
	switch b.Type {
	case "actions":
		return json.Unmarshal(block.Elements, &b.Buttons)
	case "rich_text":
		return json.Unmarshal(block.Elements, &b.Parts)
	}
	return json.Unmarshal(block.Elements, &b.Elements)
}

// A Button is the one element of an actions block that a Server knows.
type Button struct {
	Type     string `json:"type"`
	Label    Text   `json:"text"`
	ActionID string `json:"action_id"`
	Value    string `json:"value"`
	Style    string `json:"style,omitempty"`
}

// A Part of a rich_text block is preformatted text, the one kind that a Server knows.
type Part struct {
	Type string `json:"type"`
	Runs []Text `json:"elements"`
}

// A Text is a Block Kit text object.
type Text struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitempty"`
	Verbatim *bool  `json:"verbatim,omitempty"`
}

func (b Block) texts() []Text {
	texts := slices.Concat(b.Fields, b.Elements)
	for _, button := range b.Buttons {
		texts = append(texts, button.Label)
	}
	for _, part := range b.Parts {
		whole := Text{Type: richText}
		for _, run := range part.Runs {
			whole.Text += run.Text
		}
		texts = append(texts, whole)
	}
	if b.Text != nil {
		return append([]Text{*b.Text}, texts...)
	}
	return texts
}

// Texts lists the text objects of all blocks.
func (m Message) Texts() []Text {
	var texts []Text
	for _, b := range m.Blocks {
		texts = append(texts, b.texts()...)
	}
	return texts
}

// Buttons lists the labels of the buttons.
func (m Message) Buttons() (labels []string) {
	for _, button := range m.buttons() {
		labels = append(labels, button.Label.Text)
	}
	return labels
}

func (m Message) buttons() (buttons []Button) {
	for _, b := range m.Blocks {
		buttons = append(buttons, b.Buttons...)
	}
	return buttons
}

// Body is what a reader sees, one block a line: the blocks or, without them, the fallback.
func (m Message) Body() string {
	if len(m.Blocks) == 0 {
		return m.Text
	}
	var lines []string
	for _, b := range m.Blocks {
		var parts []string
		for _, text := range b.texts() {
			parts = append(parts, text.Text)
		}
		lines = append(lines, strings.Join(parts, " | "))
	}
	return strings.Join(lines, "\n")
}

// Title is the first line of the Body.
func (m Message) Title() string {
	title, _, _ := strings.Cut(m.Body(), "\n")
	return title
}

var control = regexp.MustCompile(`<[^<>]*>`)

// Controls lists the <...> sequences that Slack would turn into links or mentions.
func (m Message) Controls() []string {
	found := control.FindAllString(m.Text, -1)
	for _, text := range m.Texts() {
		if text.Type == markdown {
			found = append(found, control.FindAllString(text.Text, -1)...)
		}
	}
	return found
}

// check returns the error code for a request that breaks a limit.
func (r Request) check() string {
	switch {
	case r.Text == "" && len(r.Blocks) == 0:
		return "no_text"
	case !utf8.ValidString(r.Text):
		return "invalid_arguments"
	case length(r.Text) > maxPostText, r.Method == Update && length(r.Text) > maxUpdateText:
		return "msg_too_long"
	case len(r.Blocks) > maxBlocks, slices.ContainsFunc(r.Blocks, func(b Block) bool { return !b.valid() }):
		return "invalid_blocks"
	case len(r.Blocks) > 0 && length(r.Body()) > maxAllBlocks:
		return "msg_blocks_too_long"
	}
	return ""
}

func (b Block) valid() bool {
	switch b.Type {
	case "header":
		return b.Text != nil && b.Text.Type == plainText && fit(maxHeader, *b.Text)
	case "section":
		return len(b.texts()) > 0 && len(b.Elements) == 0 && len(b.Fields) <= maxFields && fit(maxField, b.Fields...) && fit(maxText, b.texts()...)
	case "context":
		return len(b.Elements) > 0 && len(b.Elements) <= maxElements && fit(maxText, b.Elements...)
	case "actions":
		return len(b.Buttons) > 0 && len(b.Buttons) <= maxActions && validButtons(b.Buttons)
	case "rich_text":
		return len(b.Parts) == 1 && b.Parts[0].valid()
	}
	return b.Type == "divider"
}

func validButtons(buttons []Button) bool {
	taken := map[string]bool{}
	for _, b := range buttons {
		wellFormed := b.Type == "button" && b.Label.Type == plainText && slices.Contains([]string{"", "primary", "danger"}, b.Style)
		if !wellFormed || taken[b.ActionID] || !fit(maxLabel, b.Label) || length(b.ActionID) > maxActionID || length(b.Value) > maxValue {
			return false
		}
		taken[b.ActionID] = b.ActionID != ""
	}
	return true
}

func (p Part) valid() bool {
	return p.Type == "rich_text_preformatted" && len(p.Runs) > 0 && !slices.ContainsFunc(p.Runs, func(run Text) bool {
		return run.Text == "" || run != Text{Type: richText, Text: run.Text}
	})
}

func fit(limit int, texts ...Text) bool {
	return !slices.ContainsFunc(texts, func(t Text) bool {
		wellFormed := t.Type == plainText && t.Verbatim == nil || t.Type == markdown && t.Emoji == nil
		return !wellFormed || t.Text == "" || length(t.Text) > limit
	})
}

// length counts UTF-16 units, the strictest reading of "characters".
func length(text string) int { return len(utf16.Encode([]rune(text))) }
