package admin

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
)

// History reads the roll-ups and spells of harm of one source or, if that is empty, of all. What it has read is returned with any error.
func (s *StateClient) History(ctx context.Context, source string) (history.History, error) {
	past := history.New()
	return past, s.read(ctx, s.names.History(), func(record *kgo.Record) error {
		if r := (history.Record{Key: string(record.Key), Value: record.Value}); source == "" || r.IsOf(source) {
			return past.Put(r, time.Now())
		}
		return nil
	})
}

// Board reads one source's latest status. It looks as far back as a replica does, but only if the last moments have none.
func (s *StateClient) Board(ctx context.Context, source string) (*status.Board, error) {
	board := status.NewBoard()
	for _, age := range []time.Duration{10 * time.Second, 15 * time.Minute} {
		value, err := s.latestStatus(ctx, source, time.Now().Add(-age))
		if err != nil {
			return nil, err
		}
		if value == nil {
			continue
		}
		var snapshot status.Snapshot
		if stored.Unpack(status.Format, value, &snapshot) == nil {
			board.Put(snapshot)
		} else {
			s.Unreadable++
		}
		break
	}
	return board, nil
}

func (s *StateClient) latestStatus(ctx context.Context, source string, since time.Time) (value []byte, err error) {
	topic := s.names.Status()
	partitions, err := s.partitionsOf(ctx, topic)
	for partition := int32(0); err == nil && partition < partitions; partition++ {
		err = conn.ScanSince(ctx, s.client, topic, partition, since, func(record *kgo.Record) {
			if string(record.Key) == source {
				value = record.Value
			}
		})
	}
	return value, err
}
