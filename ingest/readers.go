package ingest

import (
	"slices"
	"strings"
)

// maxWrappers is how deep envelopes, prefixes and batches may lie in one another.
const maxWrappers = 4

// A reader reads the lines of one format. It answers Malformed or NoKey when
// the line may be of another.
type reader interface {
	read(p *Parser, line []byte, records []Record) ([]Record, error)
}

// A candidate is a format that a log may be in. Its reader takes tens of kilobytes, so it is built when it is needed.
type candidate struct {
	format string // empty for a wrapper, whose format is that of what it holds
	build  func(*settings) reader
	reader reader
}

func (c *candidate) built(s *settings) reader {
	if c.reader == nil {
		c.reader = c.build(s)
	}
	return c.reader
}

// candidates lists the formats that the settings allow, in the order in which
// they are offered a line.
func candidates(s *settings, depth int) []candidate {
	keys := candidate{format: "keys", build: func(*settings) reader { return keysReader{} }}
	if s.Format == "keys" && (s.choice(roleLine) == nil || depth > 0) {
		return []candidate{keys} // a key may itself be JSON
	}
	var own, vendors, wrappers, headed, rest []candidate
	for _, d := range vendorDialects() {
		if s.Format == "" || s.Format == "json" || s.Format == d.format {
			vendors = append(vendors, candidate{format: d.format, build: d.newReader})
		}
	}
	if s.Format == "" || s.Format == "json" {
		own = []candidate{{format: "json", build: func(s *settings) reader { return newJSONReader(genericTable(s), s) }}}
		rest = []candidate{{format: "json", build: newRestReader}}
	}
	if depth < maxWrappers {
		wrappers = []candidate{{build: newEnvelopeReader}, {build: newBatchReader}, {build: newQuotedReader}, {build: newPrefixedJSONReader}}
		headed = []candidate{{build: newHeaderReader}}
	}
	text, loose := textCandidates(s)
	switch {
	case s.Format == "keys":
		return wrappers
	case s.Format == "nginx" || s.Format == "ingress-nginx": // its first variable would take a header in
		return slices.Concat(wrappers, headed, text)
	case s.choice(roleKey) != nil:
		// The generic table would take these lines too, but knows less about them.
		return slices.Concat(wrappers, vendors, own, text, headed, loose, rest)
	}
	return slices.Concat(own, vendors, wrappers, text, headed, loose, rest)
}

// textCandidates sets apart the loose formats, which the others' lines may happen to fit.
func textCandidates(s *settings) (strict, loose []candidate) {
	unwanted := func(c candidate) bool {
		if s.Format == "" {
			return c.format == "nginx" || c.format == "w3c" || c.format == "elb" // CloudFront's and ALB's readers are the same
		}
		return c.format != s.Format
	}
	strict = []candidate{
		{format: "envoy", build: newEnvoyReader},
		{format: "combined", build: newCombinedReader},
		{format: "alb", build: newALBReader},
		{format: "elb", build: newALBReader},
		{format: "s3", build: newS3Reader},
		{format: "haproxy", build: newHAProxyReader},
		{format: "cloudfront", build: newW3CReader},
		{format: "w3c", build: newW3CReader},
		{format: "redis-monitor", build: newRedisReader},
		{format: "memcached-watch", build: newMemcachedReader},
		{format: "csv", build: newCSVReader},
		{format: "nginx", build: newNginxReader},
	}
	loose = []candidate{{format: "logfmt", build: newLogfmtReader}}
	return append(layoutCandidates(s), slices.DeleteFunc(strict, unwanted)...), slices.DeleteFunc(loose, unwanted)
}

// A fixedReader reads a format whose columns are known beforehand.
type fixedReader interface{ columnNames() []string }

// checkChoices refuses a mapping that a named format can never satisfy.
func (p *Parser) checkChoices() error {
	for _, c := range p.candidates {
		if c.format != p.settings.Format || c.format == "" || c.format == "envoy" {
			continue
		}
		fixed, ok := c.build(p.settings).(fixedReader)
		if !ok {
			continue
		}
		names := fixed.columnNames()
		if nginx, ok := fixed.(*nginxReader); ok && p.choice(roleKey) == nil && !nginx.hasKey() {
			return configError("log_format", "has no $request, $request_uri or $uri: name the key's variable with --field key=NAME")
		}
		if key := p.choice(roleKey); key != nil && key.path != "path" && !slices.Contains(names, key.path) {
			return configError("fields.key", "the format %s has no field %q: use %s", c.format, key.path, strings.Join(names, ", "))
		}
	}
	return nil
}
