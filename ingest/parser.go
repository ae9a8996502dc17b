package ingest

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/keyheat/keyheat/internal/base/clock"
	"github.com/keyheat/keyheat/internal/base/content"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/base/otlp"
)

// maxTrust is how many lines in a row a format that has proved itself may refuse
// before a line is taken for a CSV header, or for JSON of another dialect.
const maxTrust = 8

// usualSkipped is above the parts that a usual batch drops. Room for more is not kept.
const usualSkipped = 1 << 14

// A Parser reads the lines of one log, in order. It is not safe for concurrent use.
type Parser struct {
	*settings
	*workspace
	candidates []candidate
	current    candidate
	trust      int
	depth      int // how many wrappers lie around its lines

	row          row
	defaults     row     // constants, and what a wrapper says of the line
	wholeLine    binding // its zero value binds the key
	decimalComma bool
	previous     []byte // the last line from syslog
	otlp         *otlpReader
}

// A workspace is shared by a parser and those that read what it unwraps.
type workspace struct {
	buffer  []byte
	clock   clock.Clock
	skipped []Reason
	matched roles
	ignored roles // that had a number which could not be used
	clues   clues

	evidence *evidence        // of the last line, if its text shows nothing
	causes   map[Reason]error // the latest of each, where more than the reason is known

	unknownWords map[string]*int64
	omitsMiss    bool        // the log's flag for a hit has not yet been seen false
	sequential   bool        // a line may depend on those before it
	everHeld     int         // lines whose records have waited for later ones
	splitLines   []splitLine // oldest first
}

// evidence stands in for a line that is no text, or whose names are not where they seem to be.
type evidence struct {
	shape []byte // a line with the same names
	cause error
}

// NewParser returns a parser, or a *ConfigError.
func NewParser(cfg Config) (*Parser, error) {
	s, err := newSettings(cfg)
	if err != nil {
		return nil, err
	}
	w := &workspace{clock: clock.Clock{Layout: s.TimeLayout, Zone: s.zone}, omitsMiss: s.mapsHitFlag(), sequential: s.mapsHitFlag()}
	p := newParser(s, w, 0)
	return p, p.checkChoices()
}

func newParser(s *settings, w *workspace, depth int) *Parser {
	p := &Parser{settings: s, workspace: w, depth: depth, candidates: candidates(s, depth)}
	for _, c := range s.choices {
		if c.constant != nil {
			p.defaults.set(&binding{name: fieldNames()[c.role], role: c.role}, c.constant)
		}
	}
	return p
}

// Parse appends the records of one line: none for a blank line or a header, and
// several for a batch or a command with several keys. Its error is a bare Reason.
// The records point into the line and into the parser's buffer.
// A line may have 1 MiB. A message of OTLP, as protobuf or JSON, counts as a line and may have 8 MiB.
func (p *Parser) Parse(line []byte, records []Record) ([]Record, error) {
	p.skipped = p.skipped[:0]
	var err error
	switch {
	case otlp.IsProtobuf(line):
		records, err = p.parseOTLP(line, records)
	case isBinary(line):
		p.evidence, err = &evidence{cause: content.Refusal{Kind: cmp.Or(content.Kind(line), content.Unnamed)}}, Binary
	case p.onlyOTLP && len(trimLine(line)) > 0:
		records, err = p.parseOTLP(trimLine(line), records)
	case len(line) > linesize.Max && len(bytes.Trim(line, "\r\n\x00")) > linesize.Limit(line):
		err = Oversized
	default:
		records, err = p.parse(line, records)
	}
	if p.evidence != nil {
		line = p.evidence.shape
	}
	if err != nil {
		p.noteCause(err)
		p.clues.note(line, err)
	} else if !p.clues.started {
		p.clues.noteFirst(line, p.Format())
	}
	p.evidence = nil
	return records, err
}

// isBinary leaves JSON to its own syntax, which binary data cannot meet.
func isBinary(line []byte) bool {
	if n := len(line); n == 0 || n > 1 && line[0] == '{' && line[1] == '"' && line[n-1] == '}' {
		return false
	}
	return content.IsBinaryLine(line) || (line[0] == '\n' || line[0] > '~') && content.Kind(line) != ""
}

func (p *Parser) noteCause(refusal error) {
	why, _ := errors.AsType[Reason](refusal)
	if p.evidence == nil {
		delete(p.causes, why)
		return
	}
	if p.causes == nil {
		p.causes = map[Reason]error{}
	}
	p.causes[why] = p.evidence.cause
}

func (p *Parser) parse(line []byte, records []Record) ([]Record, error) {
	if n := len(line); n > 0 && (line[0] == '{' && line[n-1] == '}' && !otlp.BeginsJSON(line) || beginsWithIPv4(line) && line[n-1] > ' ') {
		return p.offer(line, records)
	}
	return p.parseWrapped(line, records)
}

// parseWrapped is for a line that may be a batch of OTLP, or have spaces around it or a header before it.
func (p *Parser) parseWrapped(line []byte, records []Record) ([]Record, error) {
	if isISOTime(line) {
		if one, found := criPiece(line); found && p.isSplit(one) {
			return p.parsePiece(one, records)
		}
	}
	if line = trimLine(line); len(line) == 0 {
		return records, nil
	}
	if otlp.BeginsJSON(line) && !runsOn(line) {
		return p.parseOTLP(line, records)
	}
	if !beginsWithIPv4(line) && p.settings.Format != "keys" {
		if h := headerOf(line); h.syslog || line[len(line)-1] == ']' {
			return p.parseSyslog(line, h, records)
		}
	}
	return p.offer(line, records)
}

// runsOn reports a line with more after its first JSON value.
func runsOn(line []byte) bool {
	end := jsontext.SkipValue(line, 0, 0)
	return 0 < end && end < len(line)
}

// offer gives a line to the current reader, and then to the others.
func (p *Parser) offer(line []byte, records []Record) ([]Record, error) {
	records, err := p.readAsBefore(line, records)
	if err == nil || !mayBeAnother(err) {
		return records, err
	}
	if repaired := p.repair(line, err); repaired != nil {
		line = repaired
		records, err = p.readAsBefore(line, records)
		if err == nil || !mayBeAnother(err) {
			return records, err
		}
	}
	p.trust = max(p.trust-1, 0)
	return p.recognise(line, records, err)
}

func (p *Parser) readAsBefore(line []byte, records []Record) ([]Record, error) {
	if p.current.reader == nil {
		return records, Malformed
	}
	used := len(p.buffer)
	records, err := p.current.reader.read(p, line, records)
	if err != nil {
		p.buffer = p.buffer[:used]
		return records, err
	}
	p.trust = min(p.trust+1, maxTrust)
	return records, nil
}

// repair returns the JSON that a line was meant to be, if it is not that already. nginx's own log_format needs none.
func (p *Parser) repair(line []byte, refusal error) []byte {
	if line[0] != '{' || !errors.Is(refusal, Malformed) || p.settings.Format == "nginx" {
		return nil
	}
	start := len(p.buffer)
	p.buffer = jsontext.AppendRepaired(p.buffer, line)
	repaired := p.buffer[start:]
	if jsontext.SkipValue(line, 0, 0) == len(line) || jsontext.SkipValue(repaired, 0, 0) != len(repaired) {
		p.buffer = p.buffer[:start]
		return nil
	}
	return repaired
}

func mayBeAnother(err error) bool { return errors.Is(err, Malformed) || errors.Is(err, NoKey) }

// recognise offers a line to each format but the current one, which refused it.
func (p *Parser) recognise(line []byte, records []Record, refusal error) ([]Record, error) {
	used := len(p.buffer)
	for i := range p.candidates {
		c := &p.candidates[i]
		if c.built(p.settings) == p.current.reader || p.trust > 0 && p.couldMisread(c.reader) {
			continue
		}
		found, err := c.reader.read(p, line, records)
		if err == nil {
			p.adopt(*c)
			return found, nil
		}
		p.buffer = p.buffer[:used]
		if !mayBeAnother(err) {
			return records, err
		}
		if _, prefixed := c.reader.(*prefixReader); errors.Is(err, NoKey) && (c.format != "" || prefixed) {
			refusal = NoKey
			p.clues.noteColumns(c.reader)
		}
	}
	return records, refusal
}

// adopt makes a format the current one. Most logs have only one, so the first frees the readers that were tried before it.
func (p *Parser) adopt(c candidate) {
	for i := range p.candidates {
		if other := &p.candidates[i]; p.current.reader == nil && other.reader != c.reader {
			other.reader = nil
		}
	}
	p.current, p.trust = c, 1
}

// couldMisread reports whether another reader might accept a mere message in the
// current log: any JSON may have a field called "key".
func (p *Parser) couldMisread(other reader) bool {
	_, inJSON := p.current.reader.(*jsonReader)
	_, isJSON := other.(*jsonReader)
	_, isCSV := other.(*csvReader)
	_, isLogfmt := other.(*logfmtReader)
	return isCSV || isLogfmt || (inJSON && isJSON)
}

// trimLine drops what editors, log rotation and line ends leave around a line.
// A tab at either end stays unless the line is JSON, as it may close an empty column.
func trimLine(line []byte) []byte {
	if len(line) > 0 && line[0] > ' ' && line[0] != 0xef && line[len(line)-1] > ' ' {
		return line
	}
	line = bytes.Trim(bytes.TrimPrefix(line, []byte("\ufeff")), " \r\n\x00\x1a")
	if bare := bytes.TrimSpace(line); len(bare) == 0 || bare[0] == '{' {
		return bare
	}
	return line
}

// Flush appends the records that wait for later lines, under Config.Lookahead.
func (p *Parser) Flush(records []Record) []Record {
	p.skipped = p.skipped[:0]
	return p.flush(records)
}

func (p *Parser) flush(records []Record) []Record {
	for i := 0; i < len(p.candidates) && p.everHeld > 0; i++ {
		if h, ok := p.candidates[i].reader.(holder); ok {
			records = h.flush(p, records)
		}
	}
	if p.otlp != nil && p.everHeld > 0 {
		records = p.otlp.logs.flush(p, records)
	}
	return records
}

// Expect says about when the next lines were shipped. That tells apart the two readings of a local time when clocks go back.
func (p *Parser) Expect(unixNano int64) { p.clock.Expect(unixNano) }

// LinesStandAlone reports that the rest of the log, if it is like what has been read, may be shared among several parsers.
func (p *Parser) LinesStandAlone() bool {
	switch p.Format() {
	case "", "csv", "cloudfront", "w3c", "memcached-watch":
		return false
	}
	return !p.sequential && len(p.splitLines) == 0 && !p.clock.DependsOnOrder()
}

// Release ends the life of the records parsed so far, and reuses their buffer.
func (p *Parser) Release() {
	if p.buffer = p.buffer[:0]; cap(p.buffer) > linesize.Max {
		p.buffer = nil
	}
	if cap(p.skipped) > usualSkipped {
		p.skipped = nil
	}
}

// Format returns the format of the latest lines, or "" until one is recognised.
func (p *Parser) Format() string {
	if w, ok := p.current.reader.(wrapper); ok {
		return w.format()
	}
	return p.current.format
}

// Skipped says why each part of the last line was dropped, if it was a batch,
// leaving out the one that Parse returned as its error.
func (p *Parser) Skipped() []Reason { return p.skipped }
