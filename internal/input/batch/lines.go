package batch

import (
	"bytes"
	"fmt"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

// An Intake says what came of a post.
type Intake struct {
	Accepted, Rejected int
	// HasLoad says that some accepted request reached the store.
	HasLoad bool
	// Problem is with the first record that was rejected. It does not repeat the record.
	Problem error
}

// AddLines takes native records, one a line. One with no time gets the present. Past MaxBytes, its error is ErrTooLarge.
func (w *Writer) AddLines(text []byte, throttleStatuses []string, now time.Time, horizon time.Duration) (Intake, error) {
	parser, err := ingest.NewParser(ingest.Config{Format: "json", ThrottleStatuses: throttleStatuses})
	if err != nil {
		return Intake{}, err
	}
	p, number := post{Writer: w, parser: parser, now: now, horizon: horizon}, 0
	p.refuse = func(why ingest.Reason) {
		if p.Rejected++; p.Problem == nil {
			p.Problem = fmt.Errorf("line %d is rejected as %w", number, why)
		}
	}
	for line := range bytes.Lines(text) {
		number++
		if err := p.add(bytes.TrimRight(line, "\r\n")); err != nil {
			return Intake{}, err
		}
	}
	return p.Intake, nil
}

// AddOTLP is AddLines for a message of logs or spans. An item that is no request, such as an internal span, is no fault of the sender's.
func (w *Writer) AddOTLP(message []byte, config ingest.Config, now time.Time, horizon time.Duration) (Intake, error) {
	if config.Format == "" || config.Format == policy.KafkaFormat { // any other is that of the logs' bodies
		config.Format = "otlp"
	}
	parser, err := ingest.NewParser(config)
	if err != nil {
		return Intake{}, err
	}
	p := post{Writer: w, parser: parser, now: now, horizon: horizon}
	p.refuse = func(why ingest.Reason) {
		if why == ingest.NotRequest {
			return
		}
		if p.Rejected++; p.Problem == nil {
			p.Problem = fmt.Errorf("the first is rejected as %w", why)
		}
	}
	if err := p.add(message); err != nil {
		return Intake{}, err
	}
	if advice := parser.Explain(); advice != nil && p.Problem != nil {
		p.Problem = fmt.Errorf("%w: %w", p.Problem, advice)
	}
	return p.Intake, nil
}

type post struct {
	*Writer
	Intake
	parser  *ingest.Parser
	records []ingest.Record
	now     time.Time
	horizon time.Duration
	refuse  func(ingest.Reason)
}

func (p *post) drop(why ingest.Reason) {
	p.Reject(why)
	p.refuse(why)
}

func (p *post) add(line []byte) (err error) {
	defer p.parser.Release()
	if p.records, err = p.parser.Parse(line, p.records[:0]); err != nil {
		p.drop(reject.ReasonOf(err))
	}
	for _, why := range p.parser.Skipped() {
		p.drop(why)
	}
	if name := p.parser.Format(); name == "otlp" && len(p.records) > 0 { // before the records, which it gives longer to come
		p.section(formatTag, func() {
			p.body.Text(name)
			p.body.Numbers(uint64(len(p.records)))
		})
	}
	for i := range p.records {
		record := &p.records[i]
		if record.Has&ingest.FieldTime == 0 {
			record.UnixNano, record.Has = p.now.UnixNano(), record.Has|ingest.FieldTime
		}
		if record.UnixNano > p.now.Add(p.horizon).UnixNano() {
			p.drop(eventtime.Future)
			continue
		}
		p.Add(record, Where{})
		if p.MaxBytes > 0 && p.bytes > p.MaxBytes {
			return ErrTooLarge
		}
		p.Accepted++
		p.HasLoad = p.HasLoad || record.Count == 0 || record.Absorbed < record.Count
	}
	return nil
}
