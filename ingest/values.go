package ingest

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/digits"
)

const maxLatencyMS = 1e12 // keeps a latency in nanoseconds within an int64

// number reads a finite number that is not negative.
func (p *Parser) number(text []byte) (float64, bool) {
	if len(text) > 0 && len(text) <= 15 && digits.Is(text[0]) { // exact in a float64
		whole, scale, step := int64(0), int64(1), int64(1)
		for _, c := range text {
			switch {
			case digits.Is(c):
				whole, scale = whole*10+int64(c-'0'), scale*step
			case step == 1 && (c == '.' || c == ',' && p.decimalComma):
				step = 10
			default:
				return rareNumber(text)
			}
		}
		if scale == 1 { // a division is slow
			return float64(whole), true
		}
		return float64(whole) / float64(scale), true
	}
	return rareNumber(text)
}

func rareNumber(text []byte) (float64, bool) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || len(bytes.Trim(text, "0123456789.eE+-")) > 0 || string(text) == "-" { // a failed parse allocates
		return 0, false
	}
	value, err := strconv.ParseFloat(string(text), 64)
	return value, err == nil && value >= 0 && value < 1e300
}

// isPlaceholder reports what programs and spreadsheets write where they have no value, once or for each of several tries.
func isPlaceholder(text []byte) bool {
	var w word
	switch string(w.lower(bytes.Trim(text, " -,:"))) {
	case "", "n/a", "na", "#n/a", "nan", "null", "(null)", "nil", "<nil>", "none", "undefined", "unknown", `\n`, "–", "—":
		return true
	}
	return false
}

func (p *Parser) size(c *cell) (float64, bool) {
	size, ok := p.number(c.text)
	if !ok {
		size, ok = p.number(lastTry(c.text))
	}
	if c.by.unit == kibibytes {
		return size * 1024, ok
	}
	// Where a comma marks decimals, 1.234 bytes are 1234; elsewhere 1,234 are.
	grouped := p.decimalComma && len(c.text) > 4 && !digits.Is(c.text[len(c.text)-4])
	return size, ok && !grouped
}

func (p *Parser) latency(c *cell) (float64, bool) {
	text, unit := c.text, c.by.unit
	if last := text[len(text)-1]; last == 's' {
		text, unit = cutUnit(text)
	}
	if unit == spelt || len(text) == 0 {
		return 0, false
	}
	ms, ok := p.number(text)
	if !ok {
		if isPlaceholder(c.text) {
			return 0, false
		}
		ms, ok = p.sumTries(text)
	}
	if !ok { // such as 1m30s
		d, err := time.ParseDuration(strings.ReplaceAll(string(c.text), " ", ""))
		ms, ok = float64(d)/1e6, err == nil && d >= 0
	} else if unit != plain {
		ms = ms * float64(unit.length()) / 1e6
	}
	return ms, ok && ms <= maxLatencyMS
}

// cutUnit takes apart a duration that ends in "s".
func cutUnit(text []byte) (number []byte, u unit) {
	number = text[:len(text)-1]
	for _, prefix := range [...]struct {
		text string
		unit unit
	}{{"m", millis}, {"u", micros}, {"µ", micros}, {"n", nanos}} {
		if rest, found := bytes.CutSuffix(number, []byte(prefix.text)); found {
			return rest, prefix.unit
		}
	}
	return number, seconds
}

// A word is room to fold a short word's case without allocating.
type word [32]byte

// lower returns text in lower case, cut to the size of a word.
func (w *word) lower(text []byte) []byte { return lowerInto(w[:], text) }

func lowerInto(room, text []byte) []byte {
	room = room[:copy(room, text)]
	for i, c := range room {
		if 'A' <= c && c <= 'Z' {
			room[i] = c + 'a' - 'A'
		}
	}
	return room
}

func parseFlag(text []byte) (yes, ok bool) {
	if string(text) == "false" {
		return false, true
	}
	var w word
	switch string(w.lower(text)) {
	case "true", "t", "yes", "y", "on", "1", "1.0", "rejected", "strong":
		return true, true
	case "false", "f", "no", "n", "off", "0", "0.0", "eventual",
		"passed", "delayed", "delayed_dry_run", "rejected_dry_run": // nginx's $limit_req_status
		return false, true
	}
	return false, false
}
