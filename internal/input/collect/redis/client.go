package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/keyheat/keyheat/internal/input/collect"
)

// An endpoint is how to reach one node and log in.
type endpoint struct {
	address, username, password string
	database                    int         // that the URL names. No connection selects it.
	tls                         *tls.Config // nil for plain text
	meter                       *meter
}

func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	return e.wrap(socket), nil
}

// wrap leaves the handshake to the first command.
func (e endpoint) wrap(socket net.Conn) net.Conn {
	if e.tls != nil {
		socket = tls.Client(socket, e.tls)
	}
	return e.meter.count(socket)
}

// logIn lets a server that has no password pass, since REDISCLI_AUTH may be meant for another.
func (e endpoint) logIn(conn redigo.Conn) (err error) {
	switch {
	case e.password == "":
	case e.username != "":
		_, err = conn.Do("AUTH", e.username, e.password)
	default:
		_, err = conn.Do("AUTH", e.password)
	}
	if !isRefusal(err) {
		return err
	}
	if strings.Contains(err.Error(), "without any password configured") || strings.Contains(err.Error(), "no password is set") {
		return nil
	}
	// A refusal may repeat a part of the password, so only the words that are known get out.
	for _, known := range []string{"DENIED", "BUSY", "LOADING", "ERR max number of clients"} {
		if strings.HasPrefix(err.Error(), known) {
			return redigo.Error(known + " (at login)")
		}
	}
	if strings.HasPrefix(err.Error(), "ERR unknown command") {
		return redigo.Error("ERR unknown command AUTH (leave the password out)")
	}
	return redigo.Error("WRONGPASS")
}

// A command holds its reply once its pipeline has run. The reply's texts are strings.
type command struct {
	name  string
	args  redigo.Args
	reply any
	err   error
}

func (c *command) text() string {
	text, _ := c.reply.(string)
	return text
}

// A pipeline is some commands that are sent together.
type pipeline []*command

func (p *pipeline) add(name string, args ...any) *command {
	*p = append(*p, &command{name: name, args: args})
	return (*p)[len(*p)-1]
}

// A client has one connection to a node, which it makes again after a failure. It is not safe for concurrent use.
type client struct {
	endpoint
	conn redigo.Conn

	busy       bool            // with a script, when last asked
	lacksRight map[string]bool // by the name of each command that has been refused
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing is waiting to be written
		c.conn = nil
	}
}

// ask sends one command, whose reply is text.
func (c *client) ask(ctx context.Context, name string, args ...any) (string, error) {
	var pipe pipeline
	only := pipe.add(name, args...)
	err := c.run(ctx, pipe, only)
	return only.text(), err
}

// run sends a pipeline. It fails if the connection or the login does, or if the one command that is needed does.
func (c *client) run(ctx context.Context, pipe pipeline, needed *command) error {
	if len(pipe) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, collect.Timeout)
	defer cancel()
	reused := c.conn != nil
	err := c.exchange(ctx, pipe)
	if reused && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) { // a connection that was closed while idle is no outage
		err = c.exchange(ctx, pipe)
	}
	for _, sent := range pipe {
		if err == nil && (sent == needed || hasCode(sent.err, "NOAUTH")) {
			err = sent.err
		}
		if isRefusal(sent.err) {
			c.noteRefusal(sent)
		}
	}
	c.busy = hasCode(err, "BUSY")
	return err
}

func (c *client) noteRefusal(sent *command) {
	if c.lacksRight == nil {
		c.lacksRight = map[string]bool{}
	}
	c.lacksRight[sent.name] = hasCode(sent.err, "NOPERM")
}

func (c *client) exchange(ctx context.Context, pipe pipeline) (err error) {
	fresh := c.conn == nil
	if fresh {
		socket, err := c.dial(ctx)
		if err != nil {
			return err
		}
		c.conn = redigo.NewConn(socket, 0, 0)
	}
	conn := c.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() }) // which ends a command that is waiting
	defer func() {
		if !stop() {
			err = ctx.Err()
		}
		if err != nil {
			c.close()
		}
	}()
	if fresh {
		if err := c.logIn(conn); err != nil {
			return err
		}
	}
	for _, next := range pipe {
		_ = conn.Send(next.name, next.args...) // Flush gives the error again
	}
	err = conn.Flush()
	for _, sent := range pipe {
		if err != nil {
			break
		}
		sent.reply, sent.err = conn.Receive()
		if sent.reply = withStrings(sent.reply); !isRefusal(sent.err) {
			err = sent.err
		}
	}
	return err
}

func withStrings(reply any) any {
	switch reply := reply.(type) {
	case []byte:
		return string(reply)
	case []any:
		for i := range reply {
			reply[i] = withStrings(reply[i])
		}
	}
	return reply
}

// isRefusal reports an error that the server has answered with.
func isRefusal(err error) bool { return errors.As(err, new(redigo.Error)) }

// hasCode reports a refusal that begins with a word, such as BUSY.
func hasCode(err error, code string) bool {
	return isRefusal(err) && strings.HasPrefix(err.Error()+" ", code+" ")
}
