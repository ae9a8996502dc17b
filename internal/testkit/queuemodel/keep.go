package queuemodel

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/ingest"
)

// A keptLog is a run's records as a file of native JSON lines, with its policy beside it.
type keptLog struct {
	t     *testing.T
	lines *json.Encoder
}

func newKeptLog(t *testing.T, dir string, policy []byte) *keptLog {
	path := filepath.Join(dir, strings.ReplaceAll(t.Name(), "/", "."))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path+".yaml", policy, 0o644); err != nil {
		t.Fatal(err)
	}
	file, err := os.Create(path + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	buffer := bufio.NewWriter(file)
	t.Cleanup(func() {
		if err := errors.Join(buffer.Flush(), file.Close()); err != nil {
			t.Error(err)
		}
	})
	lines := json.NewEncoder(buffer)
	lines.SetEscapeHTML(false)
	return &keptLog{t, lines}
}

type nativeRecord struct {
	Time      time.Time `json:"ts"`
	Key       string    `json:"key"`
	Op        string    `json:"op"`
	Partition string    `json:"partition,omitempty"`
	Tenant    string    `json:"tenant,omitempty"`
	Client    string    `json:"client,omitempty"`
	Version   string    `json:"version,omitempty"`
	Caller    string    `json:"caller,omitempty"`
	Cache     string    `json:"cache,omitempty"`
	LatencyMS float64   `json:"latency_ms"`
	Failed    bool      `json:"failed"`
	Bytes     *uint64   `json:"bytes,omitempty"`
	CostMS    *float64  `json:"cost_ms,omitempty"`
	Throttled *bool     `json:"throttled,omitempty"`
}

func (k *keptLog) write(r *ingest.Record) {
	line := nativeRecord{
		Time: time.Unix(0, r.UnixNano).UTC(), Key: string(r.Key), Op: "read", Partition: string(r.Partition),
		Tenant: string(r.Tenant), Client: string(r.Client), Version: string(r.Version), Caller: string(r.Caller),
		LatencyMS: r.LatencyMS, Failed: r.Failed,
	}
	if len(r.Op) > 0 {
		line.Op = string(r.Op)
	} else if r.Write {
		line.Op = "write"
	}
	switch {
	case r.Bypassed:
		line.Cache = "bypass"
	case r.Cache == ingest.CacheHit:
		line.Cache = "hit"
	case r.Cache == ingest.CacheMiss:
		line.Cache = "miss"
	}
	if r.Has&ingest.FieldBytes != 0 {
		line.Bytes = &r.Bytes
	}
	if r.Has&ingest.FieldCost != 0 {
		line.CostMS = &r.CostMS
	}
	if r.Has&ingest.FieldThrottled != 0 {
		line.Throttled = &r.Throttled
	}
	if err := k.lines.Encode(line); err != nil {
		k.t.Fatal(err)
	}
}
