package summary

import (
	"slices"
	"sync"
)

const maxSpareBytes = 32 << 20

// spareWindows keeps the memory of windows that have been sealed. It is safe for concurrent use.
type spareWindows struct {
	mutex   sync.Mutex
	windows []*liveWindow
	bytes   int
}

// take returns an empty window.
func (s *spareWindows) take() *liveWindow {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	last := len(s.windows) - 1
	if last < 0 {
		return &liveWindow{Window: NewWindow()}
	}
	w := s.windows[last]
	s.windows, s.bytes = slices.Delete(s.windows, last, last+1), s.bytes-w.size()
	return w
}

func (s *spareWindows) keep(w *liveWindow) {
	w.reset()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.windows) < maxLiveWindows && s.bytes+w.size() <= maxSpareBytes {
		s.windows, s.bytes = append(s.windows, w), s.bytes+w.size()
	}
}
