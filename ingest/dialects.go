package ingest

// vendorDialects are the stock layouts in JSON, in the order in which they are offered a line. Each also has the names of details.
func vendorDialects() []dialect {
	return []dialect{
		caddyDialect(), cloudflareDialect(), envoyDialect(), cloudFrontDialect(), logstashDialect(), nginxDialect(), traefikDialect(),
		otelDialect(), googleDialect(), fluentDialect(), fastlyDialect(), kongDialect(), apiGatewayDialect(), cloudTrailDialect(),
	}
}

// Caddy's error log repeats the request, but has no size.
func caddyDialect() dialect {
	return dialect{format: "caddy", marks: "request.proto request.remote_ip resp_headers", needs: roleBytes.bit(), table: []source{
		{role: roleKey, names: "request.uri", unit: asURI},
		{role: roleHost, names: "request.host"},
		{role: roleOp, names: "request.method"},
		{role: roleLatency, names: "duration", unit: seconds},
		{role: roleBytes, names: "size"},
		{role: roleCache, names: "resp_headers.X-Cache.0"},
		{role: roleGRPCStatus, names: "resp_headers.Grpc-Status.0 resp_headers.Trailer:Grpc-Status.0"},
		addresses("request.client_ip request.remote_ip request.remote_addr"),
	}}
}

func cloudflareDialect() dialect {
	return dialect{format: "cloudflare", marks: "ClientRequestURI ClientRequestPath", table: []source{
		{role: roleKey, names: "ClientRequestURI ClientRequestPath", unit: asURI},
		{role: roleHost, names: "ClientRequestHost"},
		{role: roleTime, names: "EdgeStartTimestamp EdgeEndTimestamp"},
		{role: roleOp, names: "ClientRequestMethod"},
		{role: roleStatus, names: "EdgeResponseStatus"},
		{role: roleBytes, names: "EdgeResponseBytes EdgeResponseBodyBytes"},
		{role: roleLatency, names: "EdgeTimeToFirstByteMs", guess: true},
		{role: roleCache, names: "CacheCacheStatus"},
		addresses("ClientIP"),
	}}
}

// logstashDialect has the names that grok gave to a combined line before ECS. Its path and host are the log file's.
func logstashDialect() dialect {
	return dialect{format: "json", marks: "httpversion clientip", alsoMarks: roleOp.bit(), table: []source{
		{role: roleKey, names: "request", unit: asRequest, guess: true},
		{role: roleHost, names: "host", ifMapped: true},
		{role: roleStatus, names: "response"},
		addresses("clientip"),
	}}
}

func traefikDialect() dialect {
	return dialect{format: "json", marks: "RequestPath", table: []source{
		{role: roleKey, names: "RequestPath", unit: asURI},
		{role: roleHost, names: "RequestHost"},
		{role: roleTime, names: "StartUTC"},
		{role: roleOp, names: "RequestMethod"},
		{role: roleStatus, names: "DownstreamStatus"},
		{role: roleGRPCStatus, names: "downstream_Grpc-Status origin_Grpc-Status"},
		{role: roleBytes, names: "DownstreamContentSize"},
		{role: roleLatency, names: "Duration", unit: nanos},
		{role: roleRetries, names: "RetryAttempts"},
		lastServers("ServiceAddr ServiceURL"),
		addresses("ClientHost ClientAddr"),
	}}
}

// otelDialect has the HTTP fields of OpenTelemetry and Elastic.
func otelDialect() dialect {
	return dialect{format: "json", marks: "http.request.method http.method", table: []source{
		{role: roleKey, names: "url.path http.target url.original url.full http.url", unit: asURI},
		{role: roleQuery, names: "url.query"},
		{role: roleHost, names: "host", ifMapped: true},
	}}
}

// googleDialect reads Google Cloud's load balancers, Cloud CDN and Cloud Run. They leave out whatever is false.
func googleDialect() dialect {
	return dialect{format: "json", marks: "httpRequest.requestMethod", table: []source{
		{role: roleKey, names: "httpRequest.requestUrl", unit: asURI},
		{role: roleOp, names: "httpRequest.requestMethod"},
		{role: roleStatus, names: "httpRequest.status"},
		{role: roleFlags, names: "jsonPayload.statusDetails jsonPayload.proxyStatus"},
		{role: roleBytes, names: "httpRequest.responseSize"},
		{role: roleLatency, names: "httpRequest.latency", unit: seconds, guess: true},
		{role: roleCache, names: "httpRequest.cacheHit"},
		{role: roleLookup, names: "httpRequest.cacheLookup"},
		addresses("httpRequest.remoteIp"),
	}}
}

// fluentDialect is what the stock parsers of Fluent Bit and Fluentd make of a combined line. Their host is the client.
func fluentDialect() dialect {
	return dialect{format: "json", marks: "code", alsoMarks: roleOp.bit(), table: []source{
		{role: roleKey, names: "path", unit: asURI},
		{role: roleHost, names: "host", ifMapped: true},
		{role: roleStatus, names: "status status_code statusCode code"}, // beside a status, a code is the program's own
		addresses("remote host"),
	}}
}

func fastlyDialect() dialect {
	return dialect{format: "json", marks: "response_state fastly_server fastly_is_edge", table: []source{
		{role: roleKey, names: "url", unit: asURI},
		{role: roleStatus, names: "response_status"},
		{role: roleBytes, names: "response_body_size"},
		{role: roleLatency, names: "time_elapsed", unit: micros, guess: true},
		{role: roleCache, names: "response_state"},
	}}
}

// kongDialect is what all of Kong's logging plugins write.
func kongDialect() dialect {
	return dialect{format: "json", marks: "latencies.request latencies.kong", table: []source{
		{role: roleKey, names: "request.url request.uri", unit: asURI},
		{role: roleHost, names: "request.headers.host"},
		{role: roleTime, names: "started_at"},
		{role: roleOp, names: "request.method"},
		{role: roleStatus, names: "response.status"},
		{role: roleGRPCStatus, names: "response.headers.grpc-status"},
		{role: roleBytes, names: "response.size"},
		{role: roleLatency, names: "latencies.request", guess: true},
		{role: roleCache, names: "response.headers.x-cache-status"},
	}}
}

// apiGatewayDialect has the names of Amazon API Gateway's $context. Its resourcePath is often /{proxy+}, and so no family.
func apiGatewayDialect() dialect {
	return dialect{format: "json", marks: "httpMethod", table: []source{
		{role: roleKey, names: "path", unit: asURI},
		{role: roleHost, names: "domainName"},
		{role: roleTime, names: "requestTimeEpoch requestTime"},
		{role: roleOp, names: "httpMethod"},
		{role: roleBytes, names: "responseLength"},
		{role: roleLatency, names: "responseLatency integrationLatency", guess: true},
		addresses("ip sourceIp"),
	}}
}

// cloudTrailDialect reads the data events of DynamoDB, whose key is an object, and of S3.
func cloudTrailDialect() dialect {
	return dialect{format: "json", marks: "eventSource", table: []source{
		{role: roleKey, names: "requestParameters.key", unit: asItem},
		{role: roleTable, names: "requestParameters.tableName requestParameters.bucketName"},
		{role: roleTime, names: "eventTime"},
		{role: roleOp, names: "eventName", unit: asMethod},
		{role: roleFlags, names: "errorCode"},
		{role: roleConsistent, names: "requestParameters.consistentRead", guess: true},
		addresses("sourceIPAddress"),
	}}
}
