package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// readCall gives a gRPC call its method for an operation, since every one of them is a POST. The record's key is a path.
func (p *Parser) readCall(record *Record) {
	r := &p.row
	hasStatus := r.filled.has(roleGRPCStatus)
	var method []byte
	if string(record.Op) == "POST" || !r.filled.has(roleOp) && (hasStatus || r.cells[roleKey].by.unit == asURI) {
		method = grpcMethod(record.Key, hasStatus)
	}
	if method != nil {
		record.setMethod(method)
	} else if hasStatus && r.cells[roleGRPCStatus].by.guess { // Envoy may make one up from any request's HTTP status
		r.filled &^= roleGRPCStatus.bit()
	}
}

// grpcMethod returns the last part of /package.Service/Method, or nil. With a status to vouch for it, less of that form will do.
func grpcMethod(path []byte, hasStatus bool) []byte {
	service, method, _ := bytes.Cut(path[1:], []byte("/"))
	dot := bytes.LastIndexByte(service, '.')
	name := service[dot+1:]
	if !isIdentifier(name) || !isIdentifier(method) {
		return nil
	}
	packaged, capitalized := dot > 0, name[0]-'A' < 26
	// /Shop.Web/Checkout and /index.PHP/login are a web server's.
	conventional := packaged && capitalized && service[0]-'a' < 26 && (method[0]-'A' < 26 || bytes.IndexByte(service, '.') < dot)
	if conventional || hasStatus && (packaged || capitalized) {
		return method
	}
	return nil
}

func isIdentifier(text []byte) bool {
	for i, c := range text {
		if c|0x20-'a' >= 26 && (i == 0 || c != '_' && !digits.Is(c)) {
			return false
		}
	}
	return len(text) > 0
}

// grpcEnding reads a status as a number or as a name in any spelling. The failures are
// those that OpenTelemetry holds against a server: the others are the caller's fault, as a 404 is.
func grpcEnding(status []byte) (e ending, known bool) {
	var w word
	switch string(withoutSeparators(w.lower(status))) {
	case "0", "ok", "3", "invalidargument", "5", "notfound", "6", "alreadyexists", "7", "permissiondenied",
		"9", "failedprecondition", "10", "aborted", "11", "outofrange", "16", "unauthenticated":
		return answered, true
	case "1", "canceled", "cancelled":
		return abandoned, true
	case "8", "resourceexhausted":
		return shed, true
	case "2", "unknown", "4", "deadlineexceeded", "12", "unimplemented", "13", "internal", "14", "unavailable", "15", "dataloss":
		return broken, true
	}
	return answered, false
}
