package core

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// The client distrusts the hotlist. It reads no more than these counts, and clamps to these sizes.
const (
	maxEntries         = 1024
	maxActionsPerEntry = 32
	maxTTL             = time.Hour
	maxBatchDelay      = 5 * time.Second
	maxShards          = 256
	minRate            = 0.001 // a lower one is ignored
	maxRate            = 1e9
)

// An entry is what the client will do about one key of the hotlist.
type entry struct {
	key       string // the hashed form, if redacted
	redacted  bool
	expiresAt time.Time
	remedies  Remedies
	rate      float64 // the fleet's limit, if remedies.Limited
	scope     scope   // of that limit
	demand    float64 // the fleet's, or 0 if unknown
}

// wireEntry has arrays, since decoding drops what does not fit in one.
type wireEntry struct {
	Source    string                         `json:"source"`
	Key       string                         `json:"key"`
	KeyBase64 []byte                         `json:"key_base64"`
	Redacted  bool                           `json:"redacted"`
	Class     string                         `json:"class"`
	Apply     [maxActionsPerEntry]string     `json:"apply"`
	Remedies  [maxActionsPerEntry]wireRemedy `json:"remedies"`
	Demand    float64                        `json:"demand"`
	ExpiresAt time.Time                      `json:"expires_at"`
}

type wireRemedy struct {
	Action string  `json:"action"`
	TTLMS  float64 `json:"ttl_ms"`
	Rate   float64 `json:"rate"`
	Shards float64 `json:"shards"`
	Of     string  `json:"of"`
	Op     string  `json:"op"`
}

// A listing is one answer of the hotlist.
type listing struct {
	entries []entry
	stale   bool // keyheat does not know the present, so a key that it leaves out may still be hot
	// startedAt is set by a keyheat that forgets its incidents when it stops.
	startedAt time.Time
}

// parseHotlist returns source's entries, passing over any that it cannot read.
func parseHotlist(body []byte, source string) (listing, error) {
	var list struct {
		Stale     bool                        `json:"stale"`
		StartedAt time.Time                   `json:"started_at"`
		Keys      [maxEntries]json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(body, &list) != nil {
		return listing{}, errors.New("the answer is not a hotlist")
	}
	var entries []entry
	for _, raw := range &list.Keys {
		if raw == nil {
			break
		}
		var wire wireEntry
		if json.Unmarshal(raw, &wire) != nil || cmp.Or(wire.Source, source) != source {
			continue
		}
		e := wire.entry()
		if e.key != "" && len(e.key) <= MaxKeyBytes {
			entries = append(entries, e)
		}
	}
	return listing{entries, list.Stale, list.StartedAt}, nil
}

func (w *wireEntry) entry() entry {
	e := entry{
		key:       w.Key,
		redacted:  w.Redacted,
		expiresAt: w.ExpiresAt,
		demand:    max(w.Demand, 0),
	}
	if len(w.KeyBase64) > 0 {
		e.key = string(w.KeyBase64)
	}
	if limit := w.numbers(LimitKey); limit.Rate >= minRate {
		e.remedies.Limited = true
		e.rate = min(limit.Rate, maxRate)
		e.scope = scope{sparesReads: limit.Of == "writes", sparesWrites: limit.Of == "reads", op: limit.Op}
	}
	switch w.Class {
	case "counter":
		w.addWriteRemedies(&e.remedies)
		w.addReadRemedies(&e.remedies)
	case "immutable", "mutable":
		w.addReadRemedies(&e.remedies)
	}
	return e
}

func (w *wireEntry) addReadRemedies(r *Remedies) {
	r.LocalTTL = w.duration(LocalCache, maxTTL)
	r.StaleFor = w.duration(StaleWhileRevalidate, maxTTL)
	r.AbsentTTL = w.duration(CacheAbsent, maxTTL)
	r.Coalesce = w.applies(Coalesce)
	r.Jitter = w.applies(TTLJitter)
	r.EarlyRefresh = w.applies(EarlyRefresh)
	r.Lease = w.applies(Lease)
}

func (w *wireEntry) addWriteRemedies(r *Remedies) {
	r.BatchDelay = w.duration(BatchWrites, maxBatchDelay)
	if shards := w.numbers(SplitKey).Shards; shards >= 2 {
		r.Shards = int(min(shards, maxShards))
	}
}

func (w *wireEntry) applies(action Action) bool {
	return slices.Contains(w.Apply[:], action.String())
}

// numbers returns those of an action that applies. Advice with none is passed over.
func (w *wireEntry) numbers(action Action) wireRemedy {
	if !w.applies(action) {
		return wireRemedy{}
	}
	bare := wireRemedy{Action: action.String()}
	for _, r := range &w.Remedies {
		if r.Action == bare.Action && r != bare {
			return r
		}
	}
	return bare
}

func (w *wireEntry) duration(action Action, limit time.Duration) time.Duration {
	ms := min(w.numbers(action).TTLMS, float64(limit.Milliseconds()))
	return time.Duration(max(ms, 0)) * time.Millisecond
}
