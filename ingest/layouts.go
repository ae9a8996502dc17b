package ingest

import "regexp"

// A layout is a stock format in text, given as a log_format would give it.
type layout struct {
	format   string
	template string
	begins   *regexp.Regexp // how its lines are recognised; nil if the format must be named
	table    []source       // for the variables that nginx lacks
	notKey   string         // what begins a message that stands in place of the key
}

var stockLayouts = []layout{
	{
		format:   "squid",
		template: `$msec $elapsed $remote_addr $cache/$status $bytes $request_method $request_uri $user $hierarchy/$peer $content_type`,
		begins:   regexp.MustCompile(`^\d{10}\.\d{3} +\d+ \S+ [A-Z]`),
		table:    []source{{role: roleLatency, names: "elapsed", unit: millis}},
		notKey:   "error:",
	},
	{
		// Unless it is named, it is read as combined, whose further words have only numbers.
		format: "ingress-nginx",
		template: `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" ` +
			`$request_length $request_time [$proxy_upstream_name] [$proxy_alternative_upstream_name] ` +
			`$upstream_addr $upstream_response_length $upstream_response_time $upstream_status $req_id`,
	},
}

// layoutCandidates are the stock layouts that the settings allow.
func layoutCandidates(s *settings) (allowed []candidate) {
	for _, l := range stockLayouts {
		if s.Format == l.format || s.Format == "" && l.begins != nil {
			allowed = append(allowed, candidate{format: l.format, build: l.newReader})
		}
	}
	return allowed
}

func (l layout) newReader(s *settings) reader {
	t, _ := parseTemplate(l.template) // it has variables
	return newTemplateReader(t, l, s)
}
