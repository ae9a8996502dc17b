package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/keyheat/keyheat/internal/input/collect"
)

// explain names the node, and its problem.
func (c *Collector) explain(address string, err error) error {
	return fmt.Errorf("cannot read Redis at %s: %s", address, c.problem(err))
}

// problem says what is wrong and what to check. It holds no secret, and is the same from one attempt to the next.
func (c *Collector) problem(err error) string {
	var (
		lookup *net.DNSError
		socket *net.OpError
	)
	dialing := errors.As(err, &socket) && socket.Op == "dial"
	switch {
	case hasCode(err, "NOAUTH"), hasCode(err, "WRONGPASS"):
		return "it refuses the login (check the URL's user and password)"
	case hasCode(err, "NOPERM"):
		return "it refuses INFO (the user needs +info)"
	case hasCode(err, "DENIED"):
		return "it is in protected mode, and takes only local connections (give it a password)"
	case errors.As(err, &lookup):
		return "its name does not resolve (check the host's name, and DNS)"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection is refused (check that it is running, and its port)"
	case dialing && socket.Timeout(), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "no connection can be made (check the address, and any firewall on the way)"
	case errors.Is(err, context.DeadlineExceeded):
		return "it takes the connection but does not answer (it is stalled, or it and the URL differ on TLS)"
	case errors.As(err, new(tls.RecordHeaderError)):
		return "it does not speak TLS (use redis://)"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		if c.answered.Load() || c.seed.tls != nil {
			return "it closed the connection (see its log)"
		}
		return "it closed the connection (if it needs TLS, use rediss://)"
	case strings.HasPrefix(err.Error(), "redigo: "):
		return "it does not answer as Redis does (check the port, and if it needs TLS, use rediss://)"
	case socket != nil:
		err = socket.Err // without the local port
	}
	text := collect.Scrub(err, c.seed.password).Error()
	if strings.Contains(text, "x509:") || strings.Contains(text, "tls:") {
		return text + " (check collect.tls)"
	}
	return text
}
