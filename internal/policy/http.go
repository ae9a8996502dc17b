package policy

import (
	"fmt"
	"strings"
)

// HTTP secures the listener.
type HTTP struct {
	// Tokens turn authentication on. Any one of them will do, so that they can be rotated.
	Tokens []string `yaml:"tokens"`
	TLS    *HTTPTLS `yaml:"tls"`
}

// HTTPTLS is the listener's certificate.
type HTTPTLS struct {
	CertFile Path `yaml:"cert_file"`
	KeyFile  Path `yaml:"key_file"`
}

func (h *HTTP) validate(c *checker) {
	for i, token := range h.Tokens {
		at := fmt.Sprintf("http.tokens.%d", i)
		c.require(len(token) >= minSecretBytes, at, "use at least %d characters", minSecretBytes)
		c.require(!strings.ContainsAny(token, " \t\r\n"), at, "it holds a space or a line end, which a header cannot carry")
	}
	if h.TLS != nil {
		c.require(h.TLS.CertFile != "" && h.TLS.KeyFile != "", "http.tls", "needs a cert_file and a key_file")
	}
}
