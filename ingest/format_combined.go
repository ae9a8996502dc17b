package ingest

import (
	"bytes"
	"slices"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// The columns of a combined line, in the order of their names.
const (
	combinedHost = iota
	combinedAddress
	combinedUser
	combinedCache
	combinedDuration
	combinedTime
	combinedRequest
	combinedStatus
	combinedBytes
	combinedReferer
	combinedAgent
	combinedExtra
)

// A combinedReader reads the common log format and all that extend it: with a
// virtual host before, or a referer, an agent and further words after.
type combinedReader struct {
	columns
	cells               [][]byte
	wantsHead           bool
	wantsAgentOrReferer bool
	address             *binding
	labelled            mapping // the extra words such as host=shop.example
	cacheAt             int     // the extra word that last held a cache status
}

func newCombinedReader(s *settings) reader {
	r := &combinedReader{columns: newColumns(
		"host remote_addr user cache duration time request status bytes referer user_agent "+
			"extra1 extra2 extra3 extra4 extra5 extra6 extra7 extra8 extra9",
		httpTable(source{role: roleCache, names: "cache"}, source{role: roleLatency, names: "duration", unit: seconds, guess: true}), s)}
	r.labelled = newMapping([]source{
		{role: roleHost, names: "host vhost server_name", guess: true},
		{role: roleGRPCStatus, names: "grpc_status grpc", guess: true},
	}, s)
	r.address = addressBinding("remote_addr", s)
	r.cells = make([][]byte, len(r.names))
	r.wantsHead = r.bindings[combinedHost] != nil || r.bindings[combinedAddress] != nil || r.bindings[combinedUser] != nil
	r.wantsAgentOrReferer = r.bindings[combinedReferer] != nil || r.bindings[combinedAgent] != nil
	return r
}

func (r *combinedReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	head, at, rest := cutTime(line)
	if head == nil || line[0] == '{' {
		return records, Malformed
	}
	cells := r.cells[:combinedReferer]
	cells[combinedTime], cells[combinedCache], cells[combinedDuration] = at, nil, nil
	cells[combinedRequest], rest = cutWord(rest)
	cells[combinedStatus], rest = cutAmount(rest)
	cells[combinedBytes], rest = cutAmount(rest)
	if !isStatus(cells[combinedStatus]) || cells[combinedBytes] == nil {
		return records, Malformed
	}
	switch {
	case !bytes.HasPrefix(rest, []byte(` "`)): // the common format has neither referer nor agent
		cells = r.appendExtras(append(cells, nil, nil), rest)
	case r.wantsAgentOrReferer || !isRefererAndAgent(rest):
		var referer, agent []byte
		referer, rest = cutWord(rest)
		agent, rest = cutWord(rest)
		cells = r.appendExtras(append(cells, referer, agent), rest)
	}
	address := addressInHead(head)
	hasHost := len(address)+len(" - -") < len(head)
	if r.wantsHead || hasHost {
		readHead(cells, head)
	}
	hasOthers := len(cells) > combinedExtra && r.readExtras(cells)
	r.fill(p, cells)
	p.row.set(r.address, address)
	if hasHost && p.choice(roleHost) == nil {
		p.row.set(virtualHost, cells[combinedHost])
	}
	if hasOthers {
		r.readOtherExtras(&p.row, cells)
	}
	return buildRequest(p, records)
}

var (
	virtualHost = &binding{name: "host", role: roleHost, guess: true, rank: lastRank}
	limitStatus = &binding{name: "$limit_req_status", role: roleFlags, guess: true, rank: lastRank}
)

// appendExtras takes the values of a retried request's tries for one word, so that the words after it keep their numbers.
func (r *combinedReader) appendExtras(cells [][]byte, text []byte) [][]byte {
	for len(cells) < len(r.names) && len(text) > 0 {
		var word []byte
		if word, text = cutTries(text); word == nil {
			break
		}
		cells = append(cells, word)
	}
	return cells
}

// readOtherExtras finds a rate limiter's refusal, and what a label names.
func (r *combinedReader) readOtherExtras(into *row, cells [][]byte) {
	for _, extra := range cells[combinedExtra:] {
		label, word := cutLabel(extra)
		if string(word) == "REJECTED" && cells[combinedStatus][0] >= '4' {
			into.set(limitStatus, word)
		}
		into.set(r.labelled[string(label)], word)
	}
}

// isRefererAndAgent reports that no word follows them, which is quicker than to cut them out.
func isRefererAndAgent(text []byte) bool {
	return text[len(text)-1] == '"' && bytes.Count(text, []byte(`"`)) == 4
}

// cutAmount returns the next word if it is a whole number or "-", and else nil.
func cutAmount(text []byte) (amount, rest []byte) {
	start := 0
	for start < len(text) && text[start] <= ' ' {
		start++
	}
	end := start
	for end < len(text) && (digits.Is(text[end]) || text[end] == '-') {
		end++
	}
	if end == start || end < len(text) && text[end] > ' ' {
		return nil, nil
	}
	return text[start:end], text[end:]
}

// cutTime splits a line around the `[time]` that stands before the quoted request.
func cutTime(line []byte) (head, at, rest []byte) {
	quote := bytes.IndexByte(line, '"')
	if quote < 2 || line[quote-2] != ']' { // Apache logs an empty user as ""
		quote = bytes.Index(line, []byte(`] "`)) + 2
	}
	if quote < 2+len("x [2006-01-02 15:04:05") {
		return nil, nil, nil
	}
	open := quote - 2 - len("[02/Jan/2006:15:04:05 -0700")
	if open < 0 || line[open] != '[' {
		open = bytes.LastIndexByte(line[:quote], '[')
	}
	if open < 2 || open >= quote-2 {
		return nil, nil, nil
	}
	if at = line[open+1 : quote-2]; !isCommonTime(at) && !isISOTime(at) {
		return nil, nil, nil
	}
	return line[:open-1], at, line[quote:]
}

// readHead reads "[host] address ident user" from its end, past any syslog header.
func readHead(cells [][]byte, head []byte) {
	var words [4][]byte
	for i := range words {
		space := bytes.LastIndexByte(head, ' ')
		words[i], head = head[space+1:], head[:max(space, 0)]
	}
	if len(words[3]) < 2 || bytes.HasSuffix(words[3], []byte(":")) {
		words[3] = nil
	}
	cells[combinedUser], cells[combinedAddress], cells[combinedHost] = words[0], words[2], words[3]
}

// addressInHead finds the address by the "-" that follows it, since a user's name may have spaces.
func addressInHead(head []byte) []byte {
	if end := bytes.IndexByte(head, ' '); end > 0 && string(head[end:]) == " - -" {
		return head[:end]
	}
	for end := len(head) - len(" - u"); end > 0; end-- {
		if string(head[end:end+3]) == " - " {
			return lastWord(head[:end])
		}
	}
	var cells [combinedUser + 1][]byte
	readHead(cells[:], head)
	return cells[combinedAddress]
}

// readExtras takes the words after the standard ones for a cache status or a
// duration, if they can be nothing else. It goes backwards, so that the first of a kind wins.
// It reports whether any word may mean something else.
func (r *combinedReader) readExtras(cells [][]byte) (hasOthers bool) {
	for i := len(cells) - 1; i >= combinedExtra; i-- {
		var label []byte
		word := cells[i]
		if slices.Contains(word, '=') {
			label, word = cutLabel(word)
			hasOthers = true
		}
		if len(word) == 0 || digits.Is(word[0]) {
			readDuration(cells, label, word)
			continue
		}
		if parseCache(word).named {
			cells[combinedCache], r.cacheAt = word, i
		} else {
			hasOthers = true
		}
	}
	// A word in the same place is a status too, though it is not one that only a cache would log.
	if cells[combinedCache] == nil && r.cacheAt != 0 && r.cacheAt < len(cells) {
		if _, word := cutLabel(cells[r.cacheAt]); len(word) > 0 && word[0]|0x20-'a' < 26 {
			cells[combinedCache] = word
		}
	}
	return hasOthers
}

// cutLabel takes apart a word such as rt=0.012 or cache="HIT".
func cutLabel(word []byte) (label, value []byte) {
	n := nameLength(word)
	if n == 0 || n == len(word) || word[n] != '=' {
		return nil, word
	}
	return word[:n], bytes.Trim(word[n+1:], `"`)
}

// readDuration leaves a whole number alone, since that could be anything.
func readDuration(cells [][]byte, label, word []byte) {
	if label != nil && string(label) != "rt" && string(label) != "request_time" && string(label) != "duration" {
		return
	}
	_, n := digits.Leading(word)
	if rest := word[n:]; isFraction(rest) || string(rest) == "ms" {
		cells[combinedDuration] = word
	}
}

// isFraction reports three decimals or more, with nothing after them but the times of further tries.
func isFraction(text []byte) bool {
	if len(text) == 0 || text[0] != '.' {
		return false
	}
	n := 1
	for n < len(text) && digits.Is(text[n]) {
		n++
	}
	return n > 3 && (n == len(text) || text[n] == ',' || text[n] == ' ')
}
