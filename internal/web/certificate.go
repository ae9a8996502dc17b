package web

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/policy"
)

const rereadCertificateAfter = time.Minute

// A certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	files policy.HTTPTLS
	log   *slog.Logger

	mu     sync.Mutex
	pair   *tls.Certificate
	readAt time.Time
}

func loadCertificate(files policy.HTTPTLS, log *slog.Logger) (*certificate, error) {
	c := &certificate{files: files, log: log}
	return c, c.read()
}

func (c *certificate) read() error {
	c.readAt = time.Now()
	pair, err := tls.LoadX509KeyPair(string(c.files.CertFile), string(c.files.KeyFile))
	if err == nil {
		c.pair = &pair
	}
	return err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) >= rereadCertificateAfter {
		if err := c.read(); err != nil {
			c.log.Warn("cannot reread http.tls; keeping the last certificate", "error", err)
		}
	}
	return c.pair, nil
}
