package policy

import "strings"

// SchemaRegistry says where the schemas of framed Kafka values are found.
type SchemaRegistry struct {
	URL      string     `yaml:"url"`
	Username string     `yaml:"username"`
	Password string     `yaml:"password"`
	TLS      *ClientTLS `yaml:"tls"`
}

func (r *SchemaRegistry) validate(c *checker) {
	if r == nil {
		return
	}
	const at = "kafka.schema_registry"
	tidyURL(c, &r.URL, at+".url")
	c.require(r.URL != "", at+".url", "give the registry's address")
	c.require(!strings.ContainsAny(r.URL, "@?#,"), at+".url", "give one address, with no password or query")
	c.require((r.Username == "") == (r.Password == ""), at, "username and password go together")
	inClear := strings.HasPrefix(strings.ToLower(r.URL), "http://")
	c.require(r.TLS == nil || !inClear, at+".tls", "it applies to a url that begins with https://")
	r.TLS.validate(c, at+".tls")
}
