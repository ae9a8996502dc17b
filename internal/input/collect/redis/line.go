package redis

import (
	"context"
	"crypto/tls"
	"strings"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/keyheat/keyheat/internal/input/collect"
)

// A line is the connection that a node is probed on.
type line struct{ conn redigo.Conn }

func (e endpoint) openLine(ctx context.Context, dial collect.Dialer) (collect.Line, error) {
	ctx, cancel := context.WithTimeout(ctx, collect.Timeout)
	defer cancel()
	socket, err := dial(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	if e.tls != nil {
		socket = tls.Client(socket, e.tls)
	}
	l := &line{conn: redigo.NewConn(socket, 0, 0)}
	defer context.AfterFunc(ctx, l.Close)()
	if err = e.logIn(l.conn); err == nil {
		_, err = l.conn.Do("PING") // so that no probe has a handshake in it
	}
	if err != nil && !strings.HasPrefix(err.Error(), "BUSY ") {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *line) Ask() error {
	_, err := l.conn.Do("PING")
	if isRefusal(err) && strings.HasPrefix(err.Error(), "BUSY ") {
		return collect.ErrUnserved
	}
	return err
}

func (l *line) Close() { _ = l.conn.Close() } // nothing is waiting to be written
