//go:build !race

package ingest

import "testing"

// The race detector empties a sync.Pool at random, and regexp keeps its state in one.
func TestParsingAllocatesNothing(t *testing.T) {
	escaped := [][]byte{[]byte(`{"key":"a\/b","op":"GetItem","ts":1772373727000,"x":{"y":[1]},"cache":"STALE"}`)}
	summed := [][]byte{[]byte(`{"rest":true,"caller":"cart/get.go:42","failed":"twice","count":9,"absorbed":2,"cost_ms":"high","total_cost_ms":7,"span_ms":1000}`)}
	retried := [][]byte{[]byte(`{"request_uri":"/shop.Cart/Get","http_host":"Shop.example:80","method":"POST","status":499,"upstream_response_time":"1.5, 0.2","size":"n/a"}`)}
	squid := [][]byte{[]byte("1772373727.120     10 192.0.2.1 TCP_HIT/200 900 GET http://shop.example/a - HIER_NONE/- text/html")}
	for _, lines := range [][][]byte{nativeLines(), combinedLines(), escaped, summed, retried, squid} {
		p, _ := NewParser(Config{})
		var records []Record
		allocs := testing.AllocsPerRun(2, func() {
			for _, line := range lines {
				records, _ = p.Parse(line, records[:0])
				p.Release()
			}
		})
		if allocs > 0 || len(records) != 1 {
			t.Errorf("%v allocations and %d records for lines like %s", allocs, len(records), lines[0])
		}
	}
}
