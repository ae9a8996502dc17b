package core

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

const (
	// A post ends with the line that passes this. keyheat takes 4 MiB.
	fullPostBytes = 2 << 20
	// How long to send only absorbed records after a 409.
	conflictPause = time.Minute
	// A busy keyheat asks for a second's pause, but by then the records would soon be late.
	maxPostTries                      = 4
	leastRetryPause, retryPauseSpread = 100 * time.Millisecond, 300 * time.Millisecond
)

var errConflict = errors.New("the answer was 409 Conflict: the source has a log or a collector")

// reporter is the state of posting. Its turn guards the rest.
type reporter struct {
	turn              turn
	service, version  string
	spanStart         time.Time
	onlyAbsorbedUntil time.Time
	zipper            *gzip.Writer
}

// Flush ends the present span and posts it. What keyheat is too busy for is tried again for a moment.
// What else fails is dropped, since it would be late or counted twice. The client calls this once a second.
func (c *Client) Flush(ctx context.Context) error {
	r := &c.reporter
	r.turn.take()
	defer r.turn.release()

	c.meters.empty()
	records := c.tally.drain()
	from, to := r.spanStart, time.Now()
	r.spanStart = to
	c.history.add(from, to, records)
	c.caches.tidy()

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	common := appendCommonFields(nil, from, to, r.service, r.version)
	if err := c.postSpan(ctx, common, records); err != nil {
		return fmt.Errorf("keyheat: posting records: %w", err)
	}
	return nil
}

// postSpan posts records, or only the absorbed ones if keyheat sees the load by other means.
func (c *Client) postSpan(ctx context.Context, common []byte, records []record) error {
	r := &c.reporter
	isLoad := func(r record) bool { return r.remedy == noAction }
	if slices.ContainsFunc(records, isLoad) && !time.Now().Before(r.onlyAbsorbedUntil) {
		err := c.postRecords(ctx, common, records)
		if !errors.Is(err, errConflict) {
			return err
		}
		r.onlyAbsorbedUntil = time.Now().Add(conflictPause)
	}
	return c.postRecords(ctx, common, slices.DeleteFunc(records, isLoad))
}

func (c *Client) postRecords(ctx context.Context, common []byte, records []record) error {
	var lines []byte
	for i := range records {
		lines = append(lines, common...)
		lines = records[i].appendFields(lines)
		if len(lines) < fullPostBytes && i < len(records)-1 {
			continue
		}
		if err := c.postLines(ctx, lines); err != nil {
			return err
		}
		lines = lines[:0]
	}
	return nil
}

func (c *Client) postLines(ctx context.Context, lines []byte) error {
	body, err := c.reporter.zip(lines)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/x-ndjson"}, "Content-Encoding": {"gzip"}}
	answer, err := c.api.call(ctx, http.MethodPost, "records", header, body)
	for try := 1; err == nil && answer.status == http.StatusTooManyRequests && try < maxPostTries; try++ { // it has kept none of them
		select {
		case <-time.After(leastRetryPause + rand.N(retryPauseSpread)):
			answer, err = c.api.call(ctx, http.MethodPost, "records", header, body)
		case <-ctx.Done():
			return answer.refusal()
		}
	}
	switch {
	case err != nil:
		return err
	case answer.status == http.StatusConflict:
		return errConflict
	case answer.status != http.StatusNoContent:
		return answer.refusal()
	}
	return nil
}

func (r *reporter) zip(lines []byte) ([]byte, error) {
	var zipped bytes.Buffer
	if r.zipper == nil {
		r.zipper = gzip.NewWriter(&zipped)
	}
	r.zipper.Reset(&zipped)
	_, writeErr := r.zipper.Write(lines)
	closeErr := r.zipper.Close()
	return zipped.Bytes(), errors.Join(writeErr, closeErr)
}
