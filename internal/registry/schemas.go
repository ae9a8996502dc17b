package registry

import (
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/keyheat/keyheat/internal/policy"
)

const (
	maxCachedSchemas = 1000
	maxCachedBytes   = 16 << 20 // of the schemas' text

	// With lookupTimeout, these bound the lookups that are remembered to 200.
	lookupsPerSecond, lookupBurst = 10, 100
	failureKept                   = 5 * time.Second

	// Readers wait for the registry for this long at once, and for a tenth of their time in the long run.
	longestWait, waitPerSecond = 2 * time.Second, 100 * time.Millisecond
)

var errTooManyLookups = fmt.Errorf("%w: values name more than %d new schema ids a second: see that all come from the registry in kafka.schema_registry",
	UnknownSchema, lookupsPerSecond)

// Schemas holds the schemas of one registry. It is safe for concurrent use.
type Schemas struct {
	fetch    func(schemaID) (*schema, error)
	log      *slog.Logger
	warning  rate.Sometimes
	starts   *rate.Limiter // of lookups
	patience *rate.Limiter // in microseconds of waiting

	mutex       sync.Mutex
	cached      map[schemaID]*schema
	cachedBytes int
	lookups     map[schemaID]*lookup // under way, or failed
}

// A lookup goes on though its readers stop waiting, so that a slow registry is of use too.
type lookup struct {
	done   chan struct{}
	schema *schema
	err    error
	failed time.Time
}

// New reads the files that the policy names. It connects to nothing. With no config it returns nil.
func New(config *policy.SchemaRegistry, log *slog.Logger) (*Schemas, error) {
	if config == nil {
		return nil, nil
	}
	c, err := newClient(*config)
	if err != nil {
		return nil, err
	}
	return newSchemas(c.fetch, log), nil
}

func newSchemas(fetch func(schemaID) (*schema, error), log *slog.Logger) *Schemas {
	return &Schemas{
		fetch: fetch, log: log, warning: rate.Sometimes{Interval: time.Minute},
		starts:   rate.NewLimiter(lookupsPerSecond, lookupBurst),
		patience: rate.NewLimiter(rate.Limit(waitPerSecond.Microseconds()), int(longestWait.Microseconds())),
		cached:   map[schemaID]*schema{}, lookups: map[schemaID]*lookup{},
	}
}

func (s *Schemas) find(id schemaID) (*schema, error) {
	found, l := s.cachedOrLookup(id)
	switch {
	case found != nil:
		return found, nil
	case l == nil:
		return nil, errTooManyLookups
	}
	s.waitFor(l)
	if !l.ended() {
		return nil, fmt.Errorf("%w: kafka.schema_registry is slow to give schema %v, or does not answer", Unavailable, id)
	}
	return l.schema, l.err
}

// cachedOrLookup returns neither if a lookup is needed and may not begin.
func (s *Schemas) cachedOrLookup(id schemaID) (*schema, *lookup) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if found := s.cached[id]; found != nil {
		return found, nil
	}
	if l := s.lookups[id]; l != nil && !l.stale() {
		return nil, l
	}
	if !s.starts.Allow() {
		return nil, nil
	}
	maps.DeleteFunc(s.lookups, func(_ schemaID, l *lookup) bool { return l.stale() })
	l := &lookup{done: make(chan struct{})}
	s.lookups[id] = l
	go s.run(id, l)
	return nil, l
}

func (s *Schemas) run(id schemaID, l *lookup) {
	defer close(l.done)
	l.schema, l.err = s.fetch(id)
	if l.err != nil {
		l.failed = time.Now()
		s.warning.Do(func() { s.log.Warn("a schema cannot be had, so its values are rejected", "error", l.err) })
		return
	}
	s.keep(id, l.schema)
}

func (s *Schemas) keep(id schemaID, found *schema) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.lookups, id)
	for other, evicted := range s.cached { // in no order, since few processes ever get here
		if len(s.cached) < maxCachedSchemas && s.cachedBytes+found.bytes <= maxCachedBytes {
			break
		}
		delete(s.cached, other)
		s.cachedBytes -= evicted.bytes
	}
	s.cached[id] = found
	s.cachedBytes += found.bytes
}

// waitFor returns when the lookup ends, or the readers' patience does.
func (s *Schemas) waitFor(l *lookup) {
	if l.ended() {
		return
	}
	allowed := time.Duration(s.patience.Tokens()) * time.Microsecond
	if allowed < time.Millisecond {
		return
	}
	began := time.Now()
	select {
	case <-l.done:
	case <-time.After(allowed):
	}
	waited := min(time.Since(began), longestWait)
	s.patience.ReserveN(time.Now(), int(waited.Microseconds()))
}

func (l *lookup) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *lookup) stale() bool { return l.ended() && time.Since(l.failed) >= failureKept }
