package ingest

import "bytes"

func newS3Reader(s *settings) reader {
	return &wordReader{split: splitS3, columns: newColumns(
		"bucket_owner bucket time remote_ip requester request_id operation object request status error_code "+
			"bytes_sent object_size total_time turn_around_time referer user_agent bytes target",
		httpTable(source{role: roleKey, names: "target", unit: asRequest},
			source{role: roleHost, names: "bucket"}, source{role: roleError, names: "error_code"}, source{role: roleLatency, names: "total_time"}, addresses("remote_ip")), s)}
}

func splitS3(p *Parser, cells [][]byte, line []byte) ([][]byte, error) {
	const operation, object, request, status, sent, objectSize = 6, 7, 8, 9, 11, 12
	cells = appendWords(cells, line, 17)
	if len(cells) < 17 || !isCommonTime(cells[2]) || bytes.IndexByte(cells[operation], '.') < 0 || !isStatus(cells[status]) {
		return cells, Malformed
	}
	size := cells[sent]
	if op := string(cells[operation]); op == "REST.PUT.OBJECT" || op == "REST.PUT.PART" {
		size = cells[objectSize] // an upload's bytes are those it brought
	}
	return append(cells, size, s3Target(p, s3Request(p, cells[request], cells[operation], cells[status]), cells[object])), nil
}

// s3Request makes up the request of a line that has none: the read of a copy, or one object of a batch's delete.
// S3's own work, such as an expiry, has no status either.
func s3Request(p *Parser, request, operation, status []byte) []byte {
	if string(request) != "-" || string(status) == "-" {
		return request
	}
	_, method, _ := bytes.Cut(operation, []byte("."))
	if method, _, _ = bytes.Cut(method, []byte(".")); bytes.HasSuffix(operation, []byte("_GET")) {
		method = operation[len(operation)-len("GET"):]
	}
	return p.keep(method, []byte(" /"))
}

// s3Target rewrites a request as one for its object alone: with no bucket, version, part or signature.
func s3Target(p *Parser, request, object []byte) []byte {
	method, target, ok := splitRequest(request)
	switch {
	case !ok:
		return request
	case string(object) != "-":
		target = p.keep([]byte("/"), p.unpercent(object)) // the log encodes the name once more than the URL did
	case bytes.Contains(target, []byte("Signature=")):
		target, _, _ = bytes.Cut(target, []byte("?"))
	}
	return p.keep(p.join(method, ' ', target), []byte(" HTTP/1.1"))
}
