//go:build integration

package secure

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// createOnNodes makes the access topic, with a Kafka partition on each of the nodes.
func (u *user) createOnNodes(nodes ...int32) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: u.Access, NumPartitions: -1, ReplicationFactor: -1}
	for partition, node := range nodes {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: []int32{node}})
	}
	request, client := kmsg.NewPtrCreateTopicsRequest(), u.Client()
	request.Topics = append(request.Topics, topic)
	u.Eventually(func() error { // it is refused until every node has joined
		response, err := request.RequestWith(u.Context(), client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	})
}

func leaderlessPartition(t *testing.T, c *cluster) {
	u := c.userAt(t, c.AdminAddr)
	otherTopic := u.Group + "-other"
	u.CreateTopics(1, nil, u.Metrics, u.Changes, otherTopic)
	// This closes the first source, and leaves a second one open.
	u.Policy.Source = fmt.Sprintf("lateness: 1s}, {name: other, access: {topics: [%s]}, capacity: {requests: 10}, lateness: 1s", otherTopic)
	// The coordinators' topics are made on first use, and must not land on the second node.
	testkit.Must(t, cmp.Or(u.Admin.FindGroupCoordinators(u.Context(), u.Group).Error(), u.Admin.FindTxnCoordinators(u.Context(), u.Group).Error()))
	startSecond := c.SecondNode()
	second := startSecond()
	u.createOnNodes(1, 2)
	u.sendOld()
	// Stamped after the replica's start, these stand for records that came just before the leader went.
	const waiting, flowing = 7, 5
	for range waiting {
		u.Produce(&kgo.Record{Topic: u.Access, Partition: 1, Timestamp: time.Now().Add(time.Hour), Value: fmt.Appendf(nil, `{"key":"a","ts":%d}`, time.Now().Unix())})
	}
	second.Stop()

	first := u.Start(1)
	for range flowing {
		u.Send(u.Access, `{"key":"a"}`)
	}
	if got := u.AwaitMetric(first, flowing, "keyheat_records_total", rig.Source); got != flowing {
		t.Errorf("counted %v records while one Kafka partition had no leader, want %d", got, flowing)
	}
	first[0].AwaitOutput("Kafka partition 1 of " + u.Access)
	u.Send(otherTopic, slices.Repeat([]string{"{" + hot + `,"partition":"p1"}`}, 200)...)
	testkit.ExpectParts(t, u.AwaitMessages(1)[0].Title(), hotKey, "other")

	startSecond()
	if got := u.AwaitMetric(first, flowing+waiting, "keyheat_records_total", rig.Source); got != flowing+waiting {
		t.Errorf("counted %v records, want %d", got, flowing+waiting)
	}
	first[0].AwaitReady()
}
