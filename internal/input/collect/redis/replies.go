package redis

import (
	"strings"
	"time"
)

// A command that the server refuses is asked for again only after this long, since each refusal fills its ACL log.
const askAgainAfter = time.Minute

// A means is one way to see keys, which a server may refuse.
type means struct{ refusedAt time.Time }

func (m *means) offered() bool { return time.Since(m.refusedAt) >= askAgainAfter }

// ask adds a command to a pipeline, unless the server has refused it of late.
func (m *means) ask(pipe *pipeline, name string, args ...any) *command {
	if !m.offered() {
		return nil
	}
	return pipe.add(name, args...)
}

// took reports that a command was asked and answered.
func (m *means) took(asked *command) bool {
	if asked == nil {
		return false
	}
	// Other errors pass, such as those of a server that is loading or that has lost its primary.
	if asked.err != nil && (strings.HasPrefix(asked.err.Error(), "NOPERM ") || strings.HasPrefix(asked.err.Error(), "ERR")) {
		m.refuse()
	}
	return asked.err == nil
}

func (m *means) refuse() { m.refusedAt = time.Now() }

// pairs reads a map, which RESP2 sends as a flat list.
func pairs(reply any) map[string]any {
	list, _ := reply.([]any)
	fields := make(map[string]any, len(list)/2)
	for i := 0; i+1 < len(list); i += 2 {
		name, _ := list[i].(string)
		fields[name] = list[i+1]
	}
	return fields
}

// number is 0 for what is absent, negative or no integer.
func number(reply any) float64 {
	n, _ := reply.(int64)
	return float64(max(n, 0))
}
