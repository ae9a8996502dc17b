package keyheattest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/ingest"
)

const maxPostBytes = 4 << 20

// A Record is a posted line, as package ingest reads it.
type Record struct {
	Key, Partition, Client, Version, Remedy, Op string

	Rest, Write, Hit, Miss, Throttled, Failed bool

	Count, Absorbed  uint64
	Bytes            uint64  // of each request
	LatencyMS, Units float64 // of each request
	End              time.Time
	Span             time.Duration
}

// Records are posted lines, oldest first.
type Records []Record

// Where returns those for which keep holds.
func (rs Records) Where(keep func(Record) bool) Records {
	return slices.DeleteFunc(slices.Clone(rs), func(r Record) bool { return !keep(r) })
}

// Of returns those that name key.
func (rs Records) Of(key string) Records {
	return rs.Where(func(r Record) bool { return r.Key == key })
}

// Load returns how many of their requests reached the store.
func (rs Records) Load() (n uint64) {
	for _, r := range rs {
		n += r.Count - r.Absorbed
	}
	return n
}

// LoadByOp is Load for each operation.
func (rs Records) LoadByOp() map[string]uint64 {
	load := map[string]uint64{}
	for _, r := range rs {
		load[r.Op] += r.Count - r.Absorbed
	}
	return load
}

// Absorbed returns how many of their requests action answered or refused.
func (rs Records) Absorbed(action core.Action) (n uint64) {
	for _, r := range rs {
		if r.Remedy == action.String() {
			n += r.Absorbed
		}
	}
	return n
}

// Records has the clients that NewClient made post now, and returns all that was ever posted.
func (s *Server) Records() Records {
	s.t.Helper()
	s.eachClient((*core.Client).Flush)
	return s.Posted()
}

// Posted returns all that has been posted, and prompts no post.
func (s *Server) Posted() Records {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}

// TakeRecords is the usual handler of RecordsPath, for an override to call.
func (s *Server) TakeRecords(w http.ResponseWriter, r *http.Request) {
	records, err := readPost(r.Body)
	if err != nil {
		s.t.Errorf("keyheattest: %v", err)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, records...)
	w.WriteHeader(http.StatusNoContent)
}

// readPost parses the body of a post.
func readPost(body io.Reader) (Records, error) {
	unzipped, err := gzip.NewReader(body)
	if err != nil {
		return nil, err
	}
	lines, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, err
	}
	if len(lines) == 0 || len(lines) > maxPostBytes {
		return nil, fmt.Errorf("a post of %d bytes", len(lines))
	}
	parser, err := ingest.NewParser(ingest.Config{Format: "json"})
	if err != nil {
		return nil, err
	}
	var records Records
	for line := range bytes.Lines(lines) {
		record, err := readLine(parser, line)
		if err != nil {
			return nil, fmt.Errorf("%w: %.200q", err, line)
		}
		records = append(records, record)
	}
	return records, nil
}

func readLine(parser *ingest.Parser, line []byte) (Record, error) {
	defer parser.Release()
	parsed, err := parser.Parse(line, nil)
	if err != nil {
		return Record{}, err
	}
	if len(parsed) != 1 {
		return Record{}, fmt.Errorf("%d records in a line", len(parsed))
	}
	var words struct {
		Remedy string
		OpName string `json:"op_name"`
	}
	if err := json.Unmarshal(line, &words); err != nil {
		return Record{}, err
	}
	r := parsed[0]
	if words.OpName == "" {
		r.Op = nil // it is only read or write
	}
	return Record{
		Key: string(r.Key), Partition: string(r.Partition), Client: string(r.Client), Version: string(r.Version),
		Op: string(r.Op), Remedy: words.Remedy, Rest: r.Rest, Write: r.Write, Throttled: r.Throttled, Failed: r.Failed,
		Hit: r.Cache == ingest.CacheHit, Miss: r.Cache == ingest.CacheMiss,
		Count: r.Count, Absorbed: r.Absorbed, Bytes: r.Bytes, LatencyMS: r.LatencyMS, Units: r.Units,
		End: time.Unix(0, r.UnixNano), Span: time.Duration(r.SpanMS * float64(time.Millisecond)),
	}, nil
}
