package ingest

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
)

const (
	maxStudiedLines = 32
	// A log may change while it is read, so the study begins again after this many rejections.
	studyEvery   = 4096
	maxSeenNames = 60
	maxSeenDepth = 7
)

// clues are what the first rejected lines showed. They hold names, never values.
type clues struct {
	started    bool // a line has been recognised
	rejections int
	studied    int
	reasons    map[Reason]int
	fields     []seenField
	headed     bool        // the fields are those of what may be a header
	widths     map[int]int // the lines that have each number of columns
	advice     string      // on a log of another kind
	words      int         // lines that are one word
	brokenJSON bool
	haproxy    bool     // a request in a log-format of its own
	culprit    *binding // the last value that was refused
	unreadTime *binding // the last time that could not be read, refused or not
}

func (c *clues) note(line []byte, err error) {
	why, _ := errors.AsType[Reason](err)
	c.rejections++
	if c.studied == maxStudiedLines {
		onlyMessages := c.started && c.reasons[NotRequest] == maxStudiedLines && why != NotRequest
		if !onlyMessages && c.rejections%studyEvery != 0 {
			return
		}
		*c = clues{started: c.started, rejections: c.rejections, culprit: c.culprit, unreadTime: c.unreadTime}
	}
	if c.studied++; c.reasons == nil {
		c.reasons = map[Reason]int{}
	}
	if c.reasons[why]++; why != Oversized {
		c.noteShape(trimLine(line))
	}
}

func (c *clues) noteShape(line []byte) {
	if len(line) == 0 {
		return
	}
	if _, object := splitAtObject(line[headerOf(line).length:]); object != nil && jsontext.SkipValue(object, 0, 0) == len(object) {
		line = object
	}
	if line[0] == '{' || line[0] == '[' && jsontext.OpensObjects(line) {
		line = jsontext.AppendRepaired(nil, line)
		if doc, _ := jsontext.Split(line, linesize.Limit).Next(); line[0] == '{' && doc.Err == nil {
			line = doc.Text // the first, if several are run together
		}
		c.brokenJSON = c.brokenJSON || bytes.ContainsAny(line[:min(len(line), 4)], "{") && jsontext.SkipValue(line, 0, 0) != len(line)
		c.noteJSON(line, "", 0)
		return
	}
	if advice := adviceOn(line); advice != "" {
		c.advice = advice
		return
	}
	if c.notePairs(line) {
		return
	}
	if fromHAProxy(line) || bytes.Contains(line, []byte(" ---- ")) {
		c.haproxy = true
		return
	}
	cells, _ := new(csvSplitter).split(line, commonestDelimiter(line))
	switch {
	case len(cells) > 1 && len(c.fields) == 0 && len(c.widths) == 0 && looksLikeHeader(cells):
		c.headed, c.widths = true, map[int]int{len(cells): 1}
		for _, cell := range cells {
			c.noteField(strings.TrimSpace(cell), nil)
		}
	case c.headed && c.widths[len(cells)] > 0 && len(cells) == len(c.fields):
		c.widths[len(cells)]++
		for i, cell := range cells {
			c.fields[i].see([]byte(cell))
		}
	case len(cells) > 1 && (c.widths[len(cells)] > 0 || bytes.Count(line, []byte(" ")) <= len(cells)):
		if c.widths == nil {
			c.widths = map[int]int{}
		}
		c.widths[len(cells)]++
	case bytes.IndexByte(line, ' ') < 0:
		c.words++
	}
}

// notePairs gathers the names of a line in logfmt.
func (c *clues) notePairs(line []byte) bool {
	const leastPairs = 3
	pairs := 0
	if eachPair(line, func(_, _ []byte, _ bool) { pairs++ }); pairs < leastPairs {
		return false
	}
	eachPair(line, func(name, value []byte, _ bool) { c.noteField(string(name), value) })
	return true
}

// noteFirst keeps the names in the first line that was read, in case its time is missed.
func (c *clues) noteFirst(line []byte, format string) {
	if c.started = format != ""; c.started {
		c.noteShape(trimLine(line))
	}
}

// noteJSON gathers the paths of a value, looking inside envelopes and batches.
func (c *clues) noteJSON(text []byte, prefix string, depth int) {
	if depth > maxSeenDepth || len(text) == 0 || jsontext.SkipValue(text, 0, 0) != len(text) {
		return
	}
	for first := range jsontext.Elements(text) {
		c.noteJSON(first, prefix, depth+1)
		return
	}
	if text[0] != '{' {
		return
	}
	jsontext.EachValue(text, 0, 0, func(name []byte, at int) int {
		end := jsontext.SkipValue(text, at, 0)
		switch path, value := prefix+string(jsontext.AppendUnescaped(nil, name)), text[at:end]; {
		case value[0] == '{':
			c.noteJSON(value, path+".", depth+1)
		case value[0] == '[' && bytes.HasPrefix(bytes.TrimSpace(value[1:]), []byte("{")):
			c.noteJSON(value, "", depth+1) // each element is a record
		case bytes.HasPrefix(value, []byte(`"{`)):
			c.noteJSON(bytes.TrimSpace(jsontext.AppendUnescaped(nil, value[1:len(value)-1])), "", depth+1)
		case len(name) > 0:
			c.noteField(path, jsontext.AppendUnescaped(nil, bytes.Trim(value[:min(len(value), maxPrefixBytes)], `"\`)))
		}
		return end
	})
}

// noteColumns keeps the names of a text format that fits, but has not the mapped key.
func (c *clues) noteColumns(r reader) {
	if fixed, ok := r.(fixedReader); ok && len(c.fields) == 0 {
		for _, name := range fixed.columnNames() {
			c.noteField(name, nil)
		}
	}
}

// noteField takes nil for the value of a name that stands alone.
func (c *clues) noteField(name string, value []byte) {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		name = quoted
	}
	i := slices.IndexFunc(c.fields, func(f seenField) bool { return f.name == name })
	if i < 0 && name != "" && len(name) <= 80 && len(c.fields) < maxSeenNames {
		i, c.fields = len(c.fields), append(c.fields, seenField{name: name})
	}
	if i >= 0 && value != nil {
		c.fields[i].see(value)
	}
}

func (c *clues) names() (names []string) {
	for _, f := range c.fields {
		names = append(names, f.name)
	}
	return names
}

// columns returns the width of most of the lines, or 0 if they are no table.
func (c *clues) columns() int {
	for width, lines := range c.widths {
		if 2*lines > c.studied {
			return width
		}
	}
	return 0
}

func (c *clues) commonestReason() (why Reason) {
	for _, r := range []Reason{Binary, BadTime, BadValue, NoKey, NotRequest, Oversized, Malformed} {
		if c.reasons[r] > c.reasons[why] {
			why = r
		}
	}
	return why
}
