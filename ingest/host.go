package ingest

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/digits"
)

const maxHostBytes = 253 // as in DNS

// urlHost is for the host of an absolute URL, which gives way to a field that surely holds the host.
var urlHost = &binding{name: "the URL's host", role: roleHost, rank: lastRank}

// readHost joins the host to the key if the mapping says so. Otherwise a site is the tenant of a log that has none.
func (p *Parser) readHost(record *Record) {
	r := &p.row
	if record.Rest || !r.filled.has(roleHost) {
		return
	}
	host, by := p.hostName(r.cells[roleHost].text), r.cells[roleHost].by
	switch {
	case len(host) == 0:
	case p.joinsHost:
		record.Key = p.join(host, '/', bytes.TrimPrefix(record.Key, []byte("/")))
	case isAddress(host), by.guess && (record.Key[0] != '/' || mayBeMachine(host) || by.name == "host" && r.named.has(roleShipper)):
	default:
		record.HostID = uint32(xxh3.Hash(host)) | 1
		if !r.named.has(roleTenant) && p.choice(roleTenant) == nil {
			record.Tenant = host
			record.Has |= FieldTenant | FieldSite
		}
	}
}

// hostName returns a host in lower case and without its port. A visitor can send anything for one, and that gives nil.
func (w *workspace) hostName(text []byte) []byte {
	if colon := bytes.LastIndexByte(text, ':'); colon >= 0 && digits.All(text[colon+1:]) {
		text = text[:colon]
	}
	if text = bytes.TrimSuffix(text, []byte(".")); len(text) > maxHostBytes || string(text) == "_" { // nginx's name for any server
		return nil
	}
	upper := false
	for _, c := range text {
		switch {
		case c-'a' < 26, digits.Is(c), c == '.', c == '-', c == '_':
		case c-'A' < 26:
			upper = true
		default:
			return nil
		}
	}
	if upper {
		return lowerInto(w.keep(text, nil), text)
	}
	return text
}

// isAddress reports an IPv4 address, by which health checks and scanners call. It names no site.
func isAddress(host []byte) bool {
	dot := bytes.LastIndexByte(host, '.')
	return dot > 0 && digits.All(host[dot+1:])
}

// mayBeMachine reports a name of the kind that a shipper gives for the machine that it runs on.
func mayBeMachine(host []byte) bool {
	switch string(host[max(bytes.LastIndexByte(host, '.'), 0):]) {
	case string(host), ".internal", ".local", ".localdomain":
		return true
	}
	return false
}
