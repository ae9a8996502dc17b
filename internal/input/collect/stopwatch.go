package collect

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// A stopwatch looks for an answer this often at first, and less often as the wait grows.
const firstLook, longestLook = 2 * time.Millisecond, 100 * time.Millisecond

// A stopwatch is a connection that times a request by how long it was seen to have no answer.
// So the time for which keyheat itself was kept from running is not taken for the server's.
type stopwatch struct {
	net.Conn
	handshake time.Duration // how long it took to connect

	mutex sync.Mutex // since a driver may read in the background
	lap   lap
}

type lap struct {
	whileSilent func(sent time.Time, silent time.Duration) error // nil unless a request is being timed
	sent        time.Time
	silent      time.Duration
}

func (l lap) look() time.Duration { return min(max(l.silent/32, firstLook), longestLook) }

func (s *stopwatch) update(change func(*lap)) lap {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(&s.lap)
	return s.lap
}

// time calls whileSilent each time that no answer is found. An error from it ends the request.
func (s *stopwatch) time(ask func() error, whileSilent func(sent time.Time, silent time.Duration) error) (time.Duration, error) {
	s.update(func(l *lap) { *l = lap{whileSilent: whileSilent} })
	err := ask()
	ended := s.update(func(l *lap) { l.whileSilent = nil })
	waited := min(time.Since(ended.sent), ended.silent+2*ended.look())
	_ = s.SetReadDeadline(time.Time{}) // it fails only on a closed connection, as the next request then does
	return waited, err
}

func (s *stopwatch) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.update(func(l *lap) { l.sent = time.Now() })
	return n, err
}

func (s *stopwatch) Read(p []byte) (int, error) {
	for l := s.update(func(*lap) {}); l.whileSilent != nil; {
		looked := time.Now()
		if err := s.SetReadDeadline(looked.Add(l.look())); err != nil {
			return 0, err
		}
		if n, err := s.Conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		// The read found nothing when it began. When it ended is no proof, since that may be keyheat's own delay.
		if l = s.update(func(l *lap) { l.silent = looked.Sub(l.sent) }); l.whileSilent == nil || l.sent.IsZero() {
			continue
		}
		if err := l.whileSilent(l.sent, l.silent); err != nil {
			return 0, err
		}
	}
	return s.Conn.Read(p)
}
