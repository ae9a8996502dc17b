package ingest

import "slices"

// nativeTable has the names of keyheat's own records.
func nativeTable() []source {
	return slices.Concat([]source{{role: roleKey, names: "key"}}, nativeDetails(), timeGuesses())
}

func nativeDetails() []source {
	return []source{
		{role: roleTime, names: "ts"},
		{role: roleOp, names: "op"},
		{role: rolePartition, names: "partition"},
		{role: roleTenant, names: "tenant"},
		{role: roleClient, names: "client"},
		{role: roleVersion, names: "version"},
		{role: roleBytes, names: "bytes"},
		{role: roleLatency, names: "latency_ms"},
		{role: roleThrottled, names: "throttled"},
		{role: roleCache, names: "cache"},
		{role: roleCount, names: "count"},
		{role: roleStatus, names: "status"},
		{role: roleError, names: "error_code errorCode exception error"},
		{role: roleUnits, names: "units"},
		{role: roleConsistent, names: "consistent"},
		{role: roleConsistent, names: "ConsistentRead consistentRead consistent_read", guess: true},
		{role: roleTransactional, names: "transactional"},
		// Logs often use these names for other things.
		{role: roleCaller, names: "caller", guess: true},
		{role: roleOpName, names: "op_name", guess: true},
		{role: roleRoute, names: "route", guess: true},
		{role: roleFailed, names: "failed", guess: true},
		{role: roleGRPCStatus, names: "grpc_status", guess: true},
		{role: roleCost, names: "cost_ms", guess: true},
		{role: roleTotalCost, names: "total_cost_ms", guess: true},
		{role: roleSpan, names: "span_ms", guess: true},
		{role: roleAbsorbed, names: "absorbed", guess: true},
		{role: roleRemedy, names: "remedy", guess: true},
		{role: roleRest, names: "rest", guess: true},
	}
}

func timeGuesses() []source {
	return []source{
		{role: roleTime, names: "timestamp time @timestamp datetime timeUnixNano date __REALTIME_TIMESTAMP", guess: true},
		{role: roleDate, names: "date"},
	}
}

// details has the names that foreign logs commonly give to all but the key:
// nginx's variables, the native names, and those of OpenTelemetry and Elastic.
// A name such as "duration", whose unit differs from log to log, is left out.
func details() []source {
	return slices.Concat([]source{
		{role: roleTime, names: "msec time_iso8601 time_local"},
	}, nativeDetails(), []source{
		{role: roleOp, names: "request_method method http_method http.request.method http.method operation command cmd verb"},
		{role: roleRoute, names: "http.route http_route", guess: true},
		{role: roleStatus, names: "status_code statusCode response_code http.response.status_code http.status_code"},
		{role: roleThrottled, names: "limit_req_status", guess: true},
		{role: roleCache, names: "upstream_cache_status cache_status"},
		{role: roleCache, names: "cacheStatus cache_hit cacheHit x_cache sent_http_x_cache sent_http_cache_status", guess: true},
		{role: roleFlags, names: "response_flags limit_conn_status"},
		{role: roleShipper, names: "source_type @version"},
		{role: roleTermination, names: "termination_state"},
		{role: roleGRPCStatus, guess: true, names: "grpc-status grpc_code grpc.code rpc.grpc.status_code rpc.response.status_code " +
			"upstream_trailer_grpc_status sent_trailer_grpc_status upstream_http_grpc_status sent_http_grpc_status"},
		{role: roleHost, names: "http_host request_host vhost url.domain http.host"},
		{role: roleHost, names: "host server_name authority server.address", guess: true},
		{role: roleBytes, names: "body_bytes_sent bytes_sent http.response.body.size http.response.body.bytes size", guess: true},
		{role: roleLatency, names: "request_time upstream_response_time", unit: seconds, guess: true},
		{role: roleLatency, names: "event.duration", unit: nanos, guess: true},
		{role: roleLatency, names: "duration_ms response_time_ms elapsed_ms", guess: true},
		addresses("remote_addr client_ip remote_ip client.address client.ip http.client_ip source.ip http_x_forwarded_for"),
	}, timeGuesses())
}

// genericTable serves JSON that no vendor's table fits. Native records
// get no guesses beyond their time, so that their unknown fields stay ignored.
func genericTable(s *settings) []source {
	if key := s.choice(roleKey); key != nil && key.path != "key" {
		return details()
	}
	if s.joinsHost {
		return append(nativeTable(), source{role: roleHost, names: "host"})
	}
	return nativeTable()
}
