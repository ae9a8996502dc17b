package policy

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The SASL mechanisms.
const (
	SASLPlain    = "plain"
	SASLScram256 = "scram-sha-256"
	SASLScram512 = "scram-sha-512"
	SASLOAuth    = "oauthbearer"
	SASLAWSIAM   = "aws-msk-iam"
)

// The grammars of RFC 6749, section 3.3, and of RFC 7628, section 3.1.
var (
	oauthScope     = regexp.MustCompile(`^[!#-\[\]-~]+$`)
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[ -~]+$`)
)

// SASL says how to log in to Kafka.
type SASL struct {
	Mechanism string `yaml:"mechanism"`

	Username string `yaml:"username"`
	Password string `yaml:"password"`

	TokenURL     string            `yaml:"token_url"`
	ClientID     string            `yaml:"client_id"`
	ClientSecret string            `yaml:"client_secret"`
	Scopes       []string          `yaml:"scopes"`
	Extensions   map[string]string `yaml:"extensions"`
}

func (s *SASL) validate(c *checker, overTLS bool) {
	if s == nil {
		return
	}
	s.Mechanism = strings.ToLower(s.Mechanism)
	if s.Mechanism == "aws_msk_iam" { // as Kafka's own clients spell it
		s.Mechanism = SASLAWSIAM
	}
	switch s.Mechanism {
	case SASLPlain, SASLScram256, SASLScram512:
		s.allowOnly(c, "username", "password")
		c.require(s.Username != "" && s.Password != "", "kafka.sasl", "needs a username and a password")
	case SASLOAuth:
		s.allowOnly(c, "token_url", "client_id", "client_secret", "scopes", "extensions")
		s.validateOAuth(c)
	case SASLAWSIAM:
		s.allowOnly(c)
		c.require(overTLS, "kafka.sasl.mechanism", "%s needs TLS: add tls: {} under kafka", SASLAWSIAM)
	default:
		c.oneOf(s.Mechanism, "kafka.sasl.mechanism", SASLPlain, SASLScram256, SASLScram512, SASLOAuth, SASLAWSIAM)
	}
}

func (s *SASL) allowOnly(c *checker, keys ...string) {
	given := map[string]bool{
		"username": s.Username != "", "password": s.Password != "",
		"token_url": s.TokenURL != "", "client_id": s.ClientID != "", "client_secret": s.ClientSecret != "",
		"scopes": len(s.Scopes) > 0, "extensions": len(s.Extensions) > 0,
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		c.require(!given[key] || slices.Contains(keys, key), "kafka.sasl."+key, "does not belong to the mechanism %s", s.Mechanism)
	}
}

func (s *SASL) validateOAuth(c *checker) {
	const at = "kafka.sasl"
	// A secret's file leaves a newline.
	s.ClientID, s.ClientSecret = strings.TrimSpace(s.ClientID), strings.TrimSpace(s.ClientSecret)
	tidyURL(c, &s.TokenURL, at+".token_url")
	c.require(s.TokenURL != "" && s.ClientID != "" && s.ClientSecret != "", at, "needs a token_url, a client_id and a client_secret")
	c.require(!leavesHostInClear(s.TokenURL), at+".token_url", "use https://, since the secret is sent there; http:// is for loopback only")
	for i, scope := range s.Scopes {
		c.require(oauthScope.MatchString(scope), fmt.Sprintf("%s.scopes.%d", at, i), "want one scope, with no space, quote or backslash")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Extensions)) {
		at := at + ".extensions." + name
		c.require(extensionName.MatchString(name) && name != "auth", at, `an extension's name has only letters, and is not "auth"`)
		c.require(extensionValue.MatchString(s.Extensions[name]), at, "want a value in printable ASCII")
	}
}

func leavesHostInClear(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" {
		return false
	}
	return u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()
}
