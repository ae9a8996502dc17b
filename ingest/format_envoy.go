package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/digits"
)

func envoyDialect() dialect {
	return dialect{format: "envoy", marks: "response_flags upstream_cluster upstream_host start_time", alsoMarks: roleStatus.bit(), isConnection: isTCPProxied, table: []source{
		{role: roleKey, names: "x-envoy-origin-path x-envoy-original-path path :path", unit: asURI},
		{role: roleTime, names: "start_time"},
		{role: roleHost, names: "authority :authority"},
		{role: roleOp, names: ":method"},
		{role: roleStatus, names: "response_code status code"}, // the last is from Fluent Bit's parser
		{role: roleRetries, names: "upstream_request_attempt_count", unit: asAttempts},
		lastServers("upstream_host"),
		{role: roleLatency, names: "duration", guess: true},
		addresses("downstream_remote_address x-forwarded-for x_forwarded_for"),
	}}
}

// isTCPProxied knows the lines of Envoy's TCP proxy, which has no method or status to log.
func isTCPProxied(r *row) bool {
	noStatus := !r.filled.has(roleStatus) || string(r.cells[roleStatus].text) == "0"
	return r.named.has(roleFlags) && !r.filled.has(roleOp) && noStatus
}

func newEnvoyReader(s *settings) reader {
	return &wordReader{split: splitEnvoy, columns: newColumns(
		"time request status response_flags bytes_received bytes duration upstream_service_time "+
			"x_forwarded_for user_agent request_id authority upstream_host upstream_cluster "+
			"upstream_local_address downstream_local_address downstream_remote_address",
		httpTable(source{role: roleLatency, names: "duration"}, source{role: roleFlags, names: "response_flags"},
			source{role: roleHost, names: "authority"},
			addresses("downstream_remote_address x_forwarded_for")), s)}
}

func splitEnvoy(_ *Parser, cells [][]byte, line []byte) ([][]byte, error) {
	const flags, remoteAddress = 3, 16
	head, _, found := bytes.Cut(line, []byte(`] "`))
	if !found {
		return cells, Malformed
	}
	cells = appendWords(cells, line[max(bytes.LastIndexByte(head, '['), 0):], maxWords)
	if len(cells) < 8 || !isISOTime(cells[0]) || !digits.All(cells[2]) || digits.All(cells[flags]) {
		return cells, Malformed
	}
	// Istio puts up to three words on the failure between the flags and the sizes.
	sizes := flags + 1
	for ; !digits.All(cells[sizes]) || !digits.All(cells[sizes+1]) || !isAmount(cells[sizes+2]); sizes++ {
		if sizes+3 == len(cells) {
			return cells, Malformed
		}
	}
	cells = append(cells[:flags+1], cells[sizes:]...)
	if len(cells) > remoteAddress && bytes.IndexByte(cells[remoteAddress], ':') < 0 {
		cells = cells[:remoteAddress] // the last columns are not Istio's
	}
	return cells, nil
}
