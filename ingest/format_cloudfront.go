package ingest

const cloudFrontColumns = "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) " +
	"cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes " +
	"time-taken x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type"

func cloudFrontTable() []source {
	return []source{
		{role: roleKey, names: "cs-uri-stem", unit: asURI},
		{role: roleQuery, names: "cs-uri-query"},
		{role: roleHost, names: "x-host-header cs-host cs(Host)"},
		{role: roleFlags, names: "x-edge-detailed-result-type"},
		{role: roleTime, names: "timestamp(ms) timestamp time"},
		{role: roleDate, names: "date"},
		{role: roleOp, names: "cs-method"},
		{role: roleStatus, names: "sc-status"},
		{role: roleBytes, names: "sc-bytes"},
		{role: roleLatency, names: "time-taken", unit: seconds},
		{role: roleCache, names: "x-edge-response-result-type x-edge-result-type"},
		addresses("c-ip"),
	}
}

func cloudFrontDialect() dialect {
	return dialect{format: "cloudfront", marks: "cs-uri-stem", table: cloudFrontTable()}
}
