package redis

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/ingest"
)

// MONITOR can double a server's work. A burst ends at whichever of these comes first, so it costs
// a busy server the same as a thousand more commands a poll.
const (
	burstCommands = 1000
	burstBytes    = 4 << 20
	burstLength   = 250 * time.Millisecond
	// A server that takes longer to begin is held up by slow commands, which its slow log names.
	burstTimeout = time.Second
)

var errMonitorRefused = errors.New("the server refuses MONITOR")

// burst samples the commands. The driver cannot end a MONITOR cleanly, so it has a connection of its own.
func (n *node) burst(ctx context.Context, seen *sightings) {
	ctx, cancel := context.WithTimeout(ctx, burstTimeout)
	defer cancel()
	options := n.client.Options()
	conn, err := options.Dialer(ctx, "tcp", options.Addr)
	if err != nil {
		return
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	lines := bufio.NewScanner(io.LimitReader(conn, burstBytes))
	lines.Buffer(nil, burstBytes)
	err = beginMonitor(conn, lines, options)
	if errors.Is(err, errMonitorRefused) {
		n.bursts.refuse()
	}
	if err != nil || conn.SetReadDeadline(time.Now().Add(burstLength)) != nil {
		return
	}
	readBurst(lines, seen)
}

func beginMonitor(conn net.Conn, lines *bufio.Scanner, options *goredis.Options) error {
	commands := [][]string{{"MONITOR"}}
	switch {
	case options.Username != "":
		commands = [][]string{{"AUTH", options.Username, options.Password}, {"MONITOR"}}
	case options.Password != "":
		commands = [][]string{{"AUTH", options.Password}, {"MONITOR"}}
	}
	var request []byte
	for _, command := range commands {
		request = fmt.Appendf(request, "*%d\r\n", len(command))
		for _, word := range command {
			request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
		}
	}
	if _, err := conn.Write(request); err != nil {
		return err
	}
	for range commands {
		if !lines.Scan() {
			return io.ErrUnexpectedEOF
		}
		if !bytes.Equal(lines.Bytes(), []byte("+OK")) {
			return errMonitorRefused
		}
	}
	return nil
}

func readBurst(lines *bufio.Scanner, seen *sightings) {
	parser, _ := ingest.NewParser(ingest.Config{Format: "redis-monitor"}) // a known format
	var records []ingest.Record
	for seen.sampled < burstCommands && lines.Scan() {
		seen.sampled++
		records, _ = parser.Parse(lines.Bytes(), records[:0]) // a command with no key is part of the rest
		for i := range records {
			seen.sample(&records[i])
		}
		parser.Release()
	}
}
