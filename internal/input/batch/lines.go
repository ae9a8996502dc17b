package batch

import (
	"bytes"
	"fmt"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

// An Intake says what came of some lines.
type Intake struct {
	Accepted, Rejected int
	// HasLoad says that some accepted request reached the store.
	HasLoad bool
	// Problem is with the first line that was rejected. It does not repeat the line.
	Problem error
}

// AddLines takes native records, one a line. One with no time gets the present. Past MaxBytes, its error is ErrTooLarge.
func (w *Writer) AddLines(text []byte, throttleStatuses []string, now time.Time, horizon time.Duration) (Intake, error) {
	parser, err := ingest.NewParser(ingest.Config{Format: "json", ThrottleStatuses: throttleStatuses})
	if err != nil {
		return Intake{}, err
	}
	var (
		intake  Intake
		records []ingest.Record
		number  int
	)
	drop := func(why ingest.Reason) {
		w.Reject(why)
		intake.Rejected++
		if intake.Problem == nil {
			intake.Problem = fmt.Errorf("line %d is rejected as %w", number, why)
		}
	}
	for line := range bytes.Lines(text) {
		number++
		records, err = parser.Parse(bytes.TrimRight(line, "\r\n"), records[:0])
		if err != nil {
			drop(reject.ReasonOf(err))
		}
		for _, why := range parser.Skipped() {
			drop(why)
		}
		for i := range records {
			record := &records[i]
			if record.Has&ingest.FieldTime == 0 {
				record.UnixNano, record.Has = now.UnixNano(), record.Has|ingest.FieldTime
			}
			if record.UnixNano > now.Add(horizon).UnixNano() {
				drop(eventtime.Future)
				continue
			}
			w.Add(record, Where{})
			if w.MaxBytes > 0 && w.bytes > w.MaxBytes {
				return Intake{}, ErrTooLarge
			}
			intake.Accepted++
			intake.HasLoad = intake.HasLoad || record.Count == 0 || record.Absorbed < record.Count
		}
		parser.Release()
	}
	return intake, nil
}
