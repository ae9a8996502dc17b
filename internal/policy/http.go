package policy

import (
	"fmt"
	"slices"
	"strings"
)

// HTTP secures the listener.
type HTTP struct {
	// Tokens turn authentication on. Any one of them will do, so that they can be rotated.
	Tokens []string `yaml:"tokens"`
	// ClientTokens can only post records and read the hotlist.
	ClientTokens []string `yaml:"client_tokens"`
	TLS          *HTTPTLS `yaml:"tls"`
}

// HTTPTLS is the listener's certificate.
type HTTPTLS struct {
	CertFile Path `yaml:"cert_file"`
	KeyFile  Path `yaml:"key_file"`
}

func (h *HTTP) validate(c *checker) {
	validateTokens(c, "http.tokens", h.Tokens)
	validateTokens(c, "http.client_tokens", h.ClientTokens)
	for i, token := range h.ClientTokens {
		c.require(!slices.Contains(h.Tokens, token), fmt.Sprintf("http.client_tokens.%d", i), "it is also one of http.tokens, which can do everything")
	}
	if h.TLS != nil {
		c.require(h.TLS.CertFile != "" && h.TLS.KeyFile != "", "http.tls", "needs a cert_file and a key_file")
	}
}

func validateTokens(c *checker, list string, tokens []string) {
	for i, token := range tokens {
		at := fmt.Sprintf("%s.%d", list, i)
		c.require(len(token) >= minSecretBytes, at, "use at least %d characters", minSecretBytes)
		c.require(!strings.ContainsAny(token, " \t\r\n"), at, "it holds a space or a line end, which a header cannot carry")
	}
}
