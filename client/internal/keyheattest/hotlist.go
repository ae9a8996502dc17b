package keyheattest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/keyheat/keyheat/client/internal/core"
)

// An Entry is a hot key.
type Entry struct {
	Key    string
	Class  string   // immutable, mutable, counter, transactional or none
	Apply  []Remedy // switched on
	Advice []Remedy // only prescribed
	// Demand is the fleet's. Without it, each client takes the whole of a limit's rate.
	Demand float64
	// Redacted has the key listed in a hashed form.
	Redacted bool
	// ExpiresAt, if zero, stays at least 30 s ahead.
	ExpiresAt time.Time
}

// A Remedy is an action with its number.
type Remedy struct {
	Action core.Action
	TTL    time.Duration
	Rate   float64
	Shards int
	Of, Op string // what a limit is on
}

type wireEntry struct {
	Source    string       `json:"source"`
	Key       string       `json:"key"`
	KeyBase64 []byte       `json:"key_base64,omitempty"`
	Redacted  bool         `json:"redacted,omitempty"`
	Class     string       `json:"class,omitempty"`
	Apply     []string     `json:"apply,omitempty"`
	Remedies  []wireRemedy `json:"remedies"`
	Demand    float64      `json:"demand,omitempty"`
	ExpiresAt time.Time    `json:"expires_at"`
}

type wireRemedy struct {
	Action string  `json:"action"`
	TTLMS  int64   `json:"ttl_ms,omitempty"`
	Rate   float64 `json:"rate,omitempty"`
	Shards int     `json:"shards,omitempty"`
	Of     string  `json:"of,omitempty"`
	Op     string  `json:"op,omitempty"`
}

type wireMatch struct {
	Key    []byte `json:"key_base64"`
	Listed []byte `json:"listed_base64"`
}

// SetHotlist replaces the hotlist. The clients that NewClient made follow it on return.
func (s *Server) SetHotlist(entries ...Entry) {
	s.t.Helper()
	s.Publish(entries...)
	s.eachClient((*core.Client).Poll)
}

// Publish replaces the hotlist, and leaves clients to find out when they next poll.
func (s *Server) Publish(entries ...Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries = slices.Clone(entries)
}

// Asked returns the keys of each question about redacted entries so far.
func (s *Server) Asked() [][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

// ServeHotlist is the usual handler of HotlistPath, for an override to call.
func (s *Server) ServeHotlist(w http.ResponseWriter, r *http.Request) {
	keys := []wireEntry{}
	s.mu.Lock()
	for _, e := range s.entries {
		keys = append(keys, e.wire())
	}
	s.mu.Unlock()
	body, err := json.Marshal(map[string][]wireEntry{"keys": keys})
	if err != nil {
		s.t.Errorf("keyheattest: %v", err)
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(body)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

// listedKey returns the key as the hotlist spells it.
func (e Entry) listedKey() string {
	if !e.Redacted {
		return e.Key
	}
	return fmt.Sprintf("#%.6x", sha256.Sum256([]byte(e.Key)))
}

func (e Entry) wire() wireEntry {
	const expiryStep = 30 * time.Second
	wire := wireEntry{Source: Source, Key: e.listedKey(), Redacted: e.Redacted, Class: e.Class, Demand: e.Demand, ExpiresAt: e.ExpiresAt}
	if !utf8.ValidString(wire.Key) {
		wire.KeyBase64 = []byte(wire.Key)
		wire.Key = strings.ToValidUTF8(wire.Key, "?")
	}
	if e.ExpiresAt.IsZero() {
		wire.ExpiresAt = time.Now().Truncate(expiryStep).Add(2 * expiryStep)
	}
	for _, r := range e.Apply {
		wire.Apply = append(wire.Apply, r.Action.String())
	}
	for _, r := range slices.Concat(e.Apply, e.Advice) {
		wire.Remedies = append(wire.Remedies, wireRemedy{r.Action.String(), r.TTL.Milliseconds(), r.Rate, r.Shards, r.Of, r.Op})
	}
	return wire
}

func (s *Server) serveMatches(w http.ResponseWriter, r *http.Request) {
	var question struct {
		Keys [][]byte `json:"keys_base64"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&question)
	if err != nil || len(question.Keys) > 256 {
		s.t.Errorf("keyheattest: a question of %d keys: %v", len(question.Keys), err)
	}
	var asked []string
	for _, key := range question.Keys {
		asked = append(asked, string(key))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = append(s.asked, asked)
	matches := []wireMatch{}
	for _, e := range s.entries {
		if slices.Contains(asked, e.Key) {
			matches = append(matches, wireMatch{[]byte(e.Key), []byte(e.listedKey())})
		}
	}
	_ = json.NewEncoder(w).Encode(map[string][]wireMatch{"matches": matches})
}
