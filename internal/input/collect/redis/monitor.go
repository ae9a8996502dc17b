package redis

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	// A burst is ended at whichever of these comes first.
	burstCommands = 5000
	burstBytes    = 1 << 20
	burstLength   = 800 * time.Millisecond
	// A saturated server goes on until it has been round all its clients. No more than this is read of that.
	maxBurstBytes = 16 << 20

	// printingAByte is what MONITOR costs Redis 7.0. Later servers are quicker.
	printingAByte = 70 * time.Nanosecond
)

// A limitedConn ends after so many bytes, however long a command is.
type limitedConn struct {
	net.Conn
	rest *io.LimitedReader
}

func (c limitedConn) Read(p []byte) (int, error) { return c.rest.Read(p) }

// burst fills a sample, on a connection of its own. It fails only if MONITOR has not begun.
func (e endpoint) burst(ctx context.Context, s *sample) error {
	ctx, cancel := context.WithTimeout(ctx, collect.Timeout)
	defer cancel()
	socket, err := e.dial(ctx)
	if err != nil {
		return err
	}
	rest := &io.LimitedReader{R: socket, N: maxBurstBytes}
	conn := redigo.NewConn(limitedConn{socket, rest}, 0, 0)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer conn.Close()
	if err = e.logIn(conn); err != nil {
		return err
	}
	began := time.Now()
	if _, err = conn.Do("MONITOR"); err != nil {
		return err
	}

	// Unlike hanging up, this lets us read what the server has already paid to print, which is a fairer sample
	// than its first few clients' pipelines. RESET stops the printing at once, and QUIT does before Redis 6.2.
	end := sync.OnceFunc(func() { _, _ = io.WriteString(socket, "*1\r\n$5\r\nRESET\r\n*1\r\n$4\r\nQUIT\r\n") }) // a failure ends the reading too
	defer time.AfterFunc(burstLength, end).Stop()
	for {
		line, err := redigo.Bytes(conn.Receive())
		if err != nil || !s.add(line) {
			break
		}
		if s.calls >= burstCommands || maxBurstBytes-rest.N >= burstBytes {
			end()
		}
	}
	s.cost = time.Since(began)
	if rest.N > 0 { // so all that was printed has been counted
		s.cost = min(s.cost, time.Duration(maxBurstBytes-rest.N)*printingAByte)
	}
	return nil
}
