package ingest

import (
	"bytes"
	"slices"
)

func newHAProxyReader(s *settings) reader {
	return &wordReader{split: splitHAProxy, columns: newColumns(
		"time frontend backend_server timers status bytes request backend server duration client termination_state redispatches header1 header2 header3",
		httpTable(source{role: roleLatency, names: "duration", guess: true}, source{role: roleTermination, names: "termination_state"},
			source{role: roleRetries, names: "redispatches"}, lastServers("server backend_server"), sockets("client")), s),
		// Only requests in HTTP/2 are logged with their host, and those are no tenant.
		hostOfSome: s.choice(roleHost) == nil}
}

// splitHAProxy reads option httplog, with any words that a log-format adds between its fields.
func splitHAProxy(_ *Parser, cells [][]byte, line []byte) ([][]byte, error) {
	const frontend, mostBeforeTimers, timersToCounts = 1, 12, 7
	var before []byte
	rest := line
	for !isCommonTime(rest) {
		var found bool
		before, rest, found = bytes.Cut(rest, []byte(" ["))
		if !found {
			return cells, haproxyRefusal(line)
		}
	}
	at, rest, _ := bytes.Cut(rest, []byte("] "))
	cells = appendWords(append(cells, at), rest, mostBeforeTimers+timersToCounts)
	timers := slices.IndexFunc(cells, isTimers)
	if timers <= frontend+1 || timers+2 >= len(cells) {
		return cells, haproxyRefusal(line)
	}
	request, found := haproxyRequest(rest)
	if !found {
		return cells, Malformed
	}
	route := cells[max(slices.IndexFunc(cells[frontend+1:timers], hasSlash), 0)+frontend+1]
	backend, server, _ := bytes.Cut(route, []byte("/"))
	times, status, size := cells[timers], cells[timers+1], cells[timers+2]
	total := times[bytes.LastIndexByte(times, '/')+1:]
	logasap := []byte("+")
	state, redispatches := haproxyEnding(cells[timers+3:])
	cells = append(cells[:frontend+1], route, times, status, bytes.TrimPrefix(size, logasap),
		request, backend, server, bytes.TrimPrefix(total, logasap), lastWord(before), state, redispatches)
	return appendCaptured(cells, rest), nil
}

// haproxyEnding finds the counts of connections, which look like the timers. The termination state is before them.
// Their last is the retries, with a + if those went to another server.
func haproxyEnding(words [][]byte) (state, redispatches []byte) {
	counts := slices.IndexFunc(words, isTimers)
	if counts < 1 {
		return nil, nil
	}
	_, redispatches, _ = bytes.Cut(words[counts], []byte("/+"))
	return words[counts-1], redispatches
}

// appendCaptured appends the first three request headers of {one|two|three}.
func appendCaptured(cells [][]byte, text []byte) [][]byte {
	text, _, _ = bytes.Cut(text, []byte(` "`))
	_, text, _ = bytes.Cut(text, []byte(" {"))
	text, _, _ = bytes.Cut(text, []byte("}"))
	for range 3 {
		var header []byte
		header, text, _ = bytes.Cut(text, []byte("|"))
		cells = append(cells, header)
	}
	return cells
}

func hasSlash(word []byte) bool { return bytes.IndexByte(word, '/') >= 0 }

func isTimers(word []byte) bool {
	return bytes.Count(word, []byte("/")) == 4 && len(bytes.Trim(word, "0123456789/+-")) == 0
}

// haproxyRequest returns the first quoted text that is a request, or else the last. HAProxy
// encodes the quotes in what it captures, and cuts a line at its length limit, quote or no quote.
func haproxyRequest(text []byte) (request []byte, found bool) {
	for {
		_, quoted, opened := bytes.Cut(text, []byte(` "`))
		if !opened {
			return request, found
		}
		var closed bool
		request, text, closed = bytes.Cut(quoted, []byte(`"`))
		if !closed && bytes.Count(request, []byte(" ")) == 2 { // in the protocol
			request = request[:bytes.LastIndexByte(request, ' ')]
		}
		_, _, isRequest := splitRequest(request)
		if found = closed || isRequest; isRequest {
			return request, true
		}
	}
}

// haproxyRefusal takes HAProxy's other lines for messages and TCP connections, unless they name a method.
func haproxyRefusal(line []byte) error {
	if fromHAProxy(line) && !namesMethod(line) {
		return NotRequest
	}
	return Malformed
}

func fromHAProxy(line []byte) bool {
	head := line[:min(len(line), 128)]
	return bytes.Contains(head, []byte(" haproxy[")) || bytes.Contains(head, []byte(" haproxy: ")) || bytes.Contains(head, []byte(" haproxy "))
}

func namesMethod(line []byte) bool {
	for _, method := range [...]string{"GET", "POST", "PUT", "HEAD", "DELETE", "PATCH"} {
		if bytes.Contains(line, []byte(method)) {
			return true
		}
	}
	return false
}
