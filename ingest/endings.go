package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// An ending is how a request went. Of two that a line tells of, the greater holds.
type ending uint8

const (
	answered  ending = iota
	abandoned        // its client gave up before the answer
	broken           // the server or the proxy failed it
	shed             // a limit turned it away
)

// endingRoles are the accounts of a request that can say more than its status does.
const endingRoles roles = 1<<roleFlags | 1<<roleTermination | 1<<roleGRPCStatus

const (
	switchingProtocols = 101
	leastClientError   = 400
	leastFailingStatus = 500
	albClientClosed    = 460
	clientClosed       = 499 // nginx's, and taken up by Traefik, Caddy, Cloudflare and others
)

// statusEnding takes "503", "503.0" and "503 Service Unavailable" alike. A word is no status.
func statusEnding(text []byte) (status uint64, e ending, known bool) {
	if string(text) == "000" || string(text) == "-1" { // nothing was sent, in CloudFront, Squid and HAProxy
		return 0, abandoned, true
	}
	status, n := digits.Leading(text)
	switch {
	case n == 0 || n < len(text) && text[n] != ' ' && text[n] != '.':
		return 0, answered, false
	case status >= leastFailingStatus:
		return status, broken, true
	case status == clientClosed || status == albClientClosed:
		return status, abandoned, true
	}
	return status, answered, true
}

// flagsEnding reads what a proxy says beside the status. A client that leaves once its answer has begun
// has only closed a stream or a download, and a WebSocket has to end somehow.
func flagsEnding(flags []byte, status uint64) (worst ending) {
	for len(flags) > 0 {
		var flag []byte
		flag, flags, _ = bytes.Cut(flags, []byte(","))
		switch e := endingOfFlag(flag); {
		case e == abandoned && status != 0, e == broken && (status == switchingProtocols || status >= leastClientError):
		default:
			worst = max(worst, e)
		}
	}
	return worst
}

func endingOfFlag(flag []byte) ending {
	switch string(flag) {
	case "UO", "UpstreamOverflow", "RL", "RateLimited", "OM", "OverloadManagerTerminated", "DO", "DropOverload", // Envoy
		"REJECTED",                     // nginx's $limit_conn_status
		"throttled_by_security_policy": // Google Cloud
		return shed
	case "UH", "NoHealthyUpstream", "UF", "UpstreamConnectionFailure", "UT", "UpstreamRequestTimeout", "UR", "UpstreamRemoteReset",
		"UC", "UpstreamConnectionTermination", "URX", "UpstreamRetryLimitExceeded", "UPE", "UpstreamProtocolError", "LR", "LocalReset",
		"NR", "NoRouteFound", "NC", "NoClusterFound", "DF", "DnsResolutionFailed", "RLSE", "RateLimitServiceError", // Envoy, which answers gRPC with 200
		"InternalServerError", "InternalError", "InternalFailure", "ServiceUnavailable": // CloudTrail, which has no status
		return broken
	case "DC", "DownstreamConnectionTermination", "DR", "DownstreamRemoteReset", // Envoy
		"ClientCommError", "ClientHungUpRequest": // CloudFront
		return abandoned
	}
	if bytes.Contains(flag, []byte("client_disconnected_before_any_response")) { // Google Cloud
		return abandoned
	}
	return answered
}

// terminationEnding reads HAProxy's state at disconnection: who ended the request, and at which step.
// It replaces the ending that the status gave, since HAProxy logs a status that it never sent.
func terminationEnding(state []byte, byStatus ending) ending {
	switch string(state[:min(len(state), 2)]) {
	case "CQ", "CC", "CH":
		return abandoned
	case "PR", "PT": // a rule denied it, or held it in a tarpit
		if byStatus == broken {
			return shed
		}
	}
	return byStatus
}
