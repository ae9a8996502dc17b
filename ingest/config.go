package ingest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where no zone files are

	"github.com/keyheat/keyheat/internal/base/digits"
)

// Config says how to read access logs. The zero value recognises the format
// from the first lines.
type Config struct {
	// Format is one of Formats, or empty to recognise it.
	Format string `yaml:"format"`
	// Fields maps a record's field to where the log keeps it: a dotted path, a
	// column's name or number, "PATH:UNIT", "=CONSTANT", or "" for nowhere.
	Fields map[string]string `yaml:"fields"`
	// Spans is "server" or "db", to read only OTLP's spans of that kind. With neither, server spans and logs are read.
	Spans string `yaml:"spans"`
	// LogFormat is nginx's log_format string, or the whole directive.
	LogFormat string `yaml:"log_format"`
	// Columns names the columns of CSV, CloudFront or W3C lines that have no header.
	Columns []string `yaml:"columns"`
	// ThrottleStatuses are the statuses that mean throttled. The default is 429.
	ThrottleStatuses []string `yaml:"throttle_statuses"`
	// TimeIs is "end" to move each record back by its latency to when the
	// request began. The default, "start", takes the time as logged.
	TimeIs string `yaml:"time_is"`
	// TimeLayout is a Go time layout, for a spelling that is not recognised.
	TimeLayout string `yaml:"time_layout"`
	// TimeZone is the IANA zone of times that name none. The default is UTC.
	TimeZone string `yaml:"time_zone"`
	// IgnoreBadTime keeps a record whose time cannot be read, without FieldTime.
	IgnoreBadTime bool `yaml:"-"`
	// Lookahead lets a record wait for later lines, which tell memcached's own look-ups
	// from a client's. Call Parser.Flush at the end, and whenever no line is at hand.
	Lookahead bool `yaml:"-"`
}

// Formats lists the names that Config.Format takes.
func Formats() []string {
	return []string{
		"json", "csv", "combined", "nginx", "envoy", "haproxy", "alb", "elb", "cloudfront", "s3",
		"caddy", "cloudflare", "redis-monitor", "memcached-watch", "keys", "w3c", "logfmt", "squid", "ingress-nginx", otlpFormat,
	}
}

// A ConfigError is a fault in a Config.
type ConfigError struct {
	Key     string // the policy key at fault, such as "fields.key"
	Problem string
}

func (e *ConfigError) Error() string { return e.Key + ": " + e.Problem }

func configError(key, format string, args ...any) error {
	return &ConfigError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

// settings is a Config that has been checked.
type settings struct {
	Config
	choices  []choice
	zone     *time.Location
	template template
	onlyOTLP bool // the log is OTLP, and Format is that of its bodies

	joinsHost bool // to the key
}

func newSettings(cfg Config) (*settings, error) {
	s := &settings{Config: cfg}
	if cfg.Format != "" && !slices.Contains(Formats(), cfg.Format) {
		return nil, configError("format", "unknown format %q: use %s", cfg.Format, strings.Join(Formats(), ", "))
	}
	if err := s.checkOTLP(); err != nil {
		return nil, err
	}
	if cfg.TimeIs != "" && cfg.TimeIs != "start" && cfg.TimeIs != "end" {
		return nil, configError("time_is", "%q is neither start nor end", cfg.TimeIs)
	}
	if cfg.TimeLayout != "" && !strings.Contains(cfg.TimeLayout, "06") {
		return nil, configError("time_layout", "spell the moment 2006-01-02 15:04:05 as the log would, such as %q", "02/01/2006 15:04:05")
	}
	var err error
	if s.zone, err = time.LoadLocation(cfg.TimeZone); err != nil {
		return nil, configError("time_zone", "unknown zone %q: use a name such as Europe/Berlin, or Local", cfg.TimeZone)
	}
	if len(cfg.ThrottleStatuses) == 0 {
		s.ThrottleStatuses = []string{"429"}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Fields)) {
		c, err := parseChoice(name, cfg.Fields[name])
		if err != nil {
			return nil, err
		}
		s.joinsHost = s.joinsHost || c.withHost
		if !c.withHost || c.path != "key" { // host+key leaves the key where the format has it
			s.choices = append(s.choices, c)
		}
	}
	return s, s.inferFormat()
}

func (s *settings) checkOTLP() error {
	switch {
	case s.Spans != "" && s.Spans != serverSpans && s.Spans != databaseSpans:
		return configError("spans", "%q is neither server nor db", s.Spans)
	case s.Spans != "" && s.Format != "" && s.Format != otlpFormat:
		return configError("spans", "applies to the format otlp, not %s", s.Format)
	case s.IsOTLP():
		s.onlyOTLP, s.Format = true, ""
	}
	return nil
}

// IsOTLP reports settings that take nothing but OTLP.
func (c Config) IsOTLP() bool { return c.Format == otlpFormat || c.Spans != "" }

// inferFormat applies the keys that make sense for one format only.
func (s *settings) inferFormat() (err error) {
	if s.LogFormat != "" {
		if s.Format != "" && s.Format != "nginx" {
			return configError("log_format", "applies to the format nginx, not %s", s.Format)
		}
		s.Format = "nginx"
		if s.template, err = parseTemplate(s.LogFormat); err != nil {
			return err
		}
	}
	if s.Format == "" && (len(s.Columns) > 0 || s.numbersKey()) {
		s.Format = "csv"
	}
	if len(s.Columns) > 0 && s.Format != "csv" && s.Format != "cloudfront" && s.Format != "w3c" {
		return configError("columns", "applies to the formats csv, cloudfront and w3c, not %s", s.Format)
	}
	return nil
}

// choice returns what the user chose for a role, or nil.
func (s *settings) choice(r role) *choice {
	for i := range s.choices {
		if s.choices[i].role == r {
			return &s.choices[i]
		}
	}
	return nil
}

// numbersKey reports whether the key is given as a column's number.
func (s *settings) numbersKey() bool {
	key := s.choice(roleKey)
	return key != nil && digits.All([]byte(key.path))
}

// keyPath returns where the user says that the key is, or "".
func (s *settings) keyPath() string {
	if key := s.choice(roleKey); key != nil {
		return key.path
	}
	return ""
}

// within returns the settings for the elements of the array at a path.
func (s *settings) within(path string) *settings {
	inner := *s
	inner.choices = slices.Clone(s.choices)
	for i, c := range inner.choices {
		if rest, found := strings.CutPrefix(c.path, path+"."); found {
			inner.choices[i].path = strings.TrimPrefix(strings.TrimPrefix(rest, "0."), "*.")
		}
	}
	return &inner
}

// mapsHitFlag reports a cache status such as cacheHit or is_hit, which many encoders leave out when it is false.
func (s *settings) mapsHitFlag() bool {
	cache := s.choice(roleCache)
	return cache != nil && strings.HasSuffix(strings.ToLower(cache.path), "hit")
}
