package redis

import (
	"net"
	"sync/atomic"
)

// A meter counts what keyheat itself asks of a node, on all its connections. That is no part of the node's load.
type meter struct{ probes, bytes atomic.Int64 }

func (m *meter) count(conn net.Conn) net.Conn {
	if m == nil {
		return conn
	}
	return meteredConn{conn, m}
}

// take returns the counts since it was last called.
func (m *meter) take() (probes, bytes float64) {
	if m == nil {
		return 0, 0
	}
	return float64(m.probes.Swap(0)), float64(m.bytes.Swap(0))
}

type meteredConn struct {
	net.Conn
	meter *meter
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.bytes.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.meter.bytes.Add(int64(n))
	return n, err
}
