package ingest

import "bytes"

// readTarget turns a request line or a URL into what a cache would key on.
func (p *Parser) readTarget(record *Record) error {
	r := &p.row
	by := r.cells[roleKey].by
	method := r.text(roleOp)
	switch by.unit {
	case asItem:
		if record.Key = p.itemKey(record.Key); len(record.Key) == 0 {
			return NoKey
		}
		return nil
	case asRequest:
		verb, target, ok := splitRequest(record.Key)
		switch {
		case ok:
			if record.Key = target; method == nil {
				method = verb
				record.setVerb(method)
			}
		case r.holdsBareTarget():
		case by.guess:
			return NoKey
		default:
			return NotRequest
		}
	default:
	}
	if by.unit != plain && record.Key[0] != '/' {
		if string(method) == "CONNECT" { // what is logged is the life of a tunnel, for which nobody waited
			r.filled &^= roleLatency.bit()
		}
		var host []byte
		if host, record.Key = splitURL(record.Key); len(record.Key) == 0 || record.Key[0] == '?' {
			record.Key = p.join(nil, '/', record.Key)
		}
		if len(host) > 0 && p.choice(roleHost) == nil && (!r.filled.has(roleHost) || r.cells[roleHost].by.guess) {
			r.put(urlHost, host)
		}
	}
	if by.dropQuery {
		if i := bytes.IndexByte(record.Key, '?'); i > 0 {
			record.Key = record.Key[:i]
		}
	} else if r.filled.has(roleQuery) && bytes.IndexByte(record.Key, '?') < 0 {
		record.Key = p.join(record.Key, '?', bytes.TrimPrefix(r.cells[roleQuery].text, []byte("?")))
	}
	return nil
}

// holdsBareTarget reports a field called request that has no method or protocol, as when a shipper has taken the line apart.
// What a scanner sends in place of a request is not that.
func (r *row) holdsBareTarget() bool {
	key := &r.cells[roleKey]
	if key.by.chosen() {
		return !bytes.ContainsFunc(key.text, func(c rune) bool { return c <= ' ' || c == '\\' })
	}
	return key.by.guess && r.filled.has(roleOp) && isTarget(key.text)
}

func isTarget(text []byte) bool {
	host, _ := splitURL(text)
	return text[0] == '/' || host != nil
}

// splitRequest takes apart "GET /path HTTP/1.1".
func splitRequest(line []byte) (method, target []byte, ok bool) {
	n := 0
	for n < len(line) && (line[n]-'A' < 26 || n > 0 && (line[n] == '-' || line[n] == '_')) {
		n++
	}
	if n == 0 || n+1 >= len(line) || line[n] != ' ' {
		return nil, nil, false
	}
	method, target = line[:n], line[n+1:]
	if end := len(target) - len(" HTTP/1.1"); end > 0 && string(target[end:end+6]) == " HTTP/" {
		return method, target[:end], true
	}
	if last := bytes.LastIndexByte(target, ' '); last > 0 {
		if protocol := target[last+1:]; bytes.HasPrefix(protocol, []byte("HTTP/")) || string(protocol) == "-" {
			return method, target[:last], true
		}
	}
	return method, target, isTarget(target)
}

// splitURL drops the scheme of an absolute URL, and any password. Of anything else, the host is nil.
func splitURL(url []byte) (host, path []byte) {
	scheme, host, ok := bytes.Cut(url, []byte("://"))
	if !ok || len(scheme) > len("https") || bytes.ContainsAny(scheme, "/?") {
		return nil, url
	}
	if i := bytes.IndexAny(host, "/?"); i >= 0 {
		host, path = host[:i], host[i:]
	}
	return host[bytes.LastIndexByte(host, '@')+1:], path
}
