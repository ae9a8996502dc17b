package stream

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/keyheat/keyheat/internal/testkit"
)

func TestAStepEndsThoughItsRecordsAreInDoubt(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "topic"))
	testkit.Must(t, err)
	defer broker.Close()
	line := newLifeline()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("topic"), line.option())
	testkit.Must(t, err)
	defer line.close(client)
	step := func(ctx context.Context) error { return produce(ctx, client, []*kgo.Record{{}}) }
	testkit.Must(t, line.within(testkit.Patience, step))

	broker.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return nil, errors.New("hang up"), true
	})
	ended := make(chan error, 1)
	go func() { ended <- line.within(100*time.Millisecond, step) }()
	select {
	case err := <-ended:
		if err == nil || !strings.Contains(err.Error(), "no answer from Kafka") {
			t.Errorf("the step gave %v", err)
		}
	case <-time.After(testkit.Patience):
		t.Error("the step never ended")
	}
}
