package policy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// ClientTLS says how keyheat proves itself to a server, and whom it trusts. It turns TLS on, even when it is empty.
type ClientTLS struct {
	CAFile     Path   `yaml:"ca_file"`
	CertFile   Path   `yaml:"cert_file"`
	KeyFile    Path   `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
}

func (t *ClientTLS) validate(c *checker, at string) {
	if t != nil {
		c.require((t.CertFile == "") == (t.KeyFile == ""), at, "cert_file and key_file go together")
	}
}

// Config reads the files.
func (t *ClientTLS) Config() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName}
	if t.CAFile != "" {
		authorities, err := os.ReadFile(string(t.CAFile))
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile != "" {
		// Read for each connection, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(string(t.CertFile), string(t.KeyFile))
			return &certificate, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, err
		}
	}
	return config, nil
}
