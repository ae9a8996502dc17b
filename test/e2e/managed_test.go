//go:build !integration

package e2e

import (
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/keyheat/keyheat/internal/testkit"
)

// refuseTopics has the cluster answer as a managed one does. refusal gives its reason, or "" to let a topic be made.
func refuseTopics(cluster *kfake.Cluster, code *kerr.Error, refusal func(setting, value string) string) {
	cluster.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		for _, topic := range request.(*kmsg.CreateTopicsRequest).Topics {
			for _, setting := range topic.Configs {
				if reason := refusal(setting.Name, *setting.Value); reason != "" {
					response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: code.Code, ErrorMessage: &reason}}
					return response, nil, true
				}
			}
		}
		return nil, nil, false
	})
}

func TestTopicsAreMadeWithWhatTheClusterAllows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		code    *kerr.Error
		refusal func(setting, value string) string
		said    string
		want    map[string]string // of the checkpoints
	}{
		"a least size of segment": {kerr.PolicyViolation, func(setting, value string) string {
			if size, _ := strconv.Atoi(value); setting == "segment.bytes" && size < 52428800 {
				return "segment.bytes must be at least 52428800"
			}
			return ""
		}, "must be at least 52428800", map[string]string{"cleanup.policy": "compact", "segment.bytes": "52428800", "segment.ms": "600000"}},
		"three settings, with no word of which": {kerr.InvalidConfig, func(setting, _ string) string {
			if slices.Contains([]string{"segment.ms", "segment.bytes", "min.compaction.lag.ms"}, setting) {
				return "that is not allowed here"
			}
			return ""
		}, "that is not allowed here", map[string]string{"cleanup.policy": "compact"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, site := faultyCluster(t, 1)
			refuseTopics(cluster, c.code, c.refusal)
			r := site.Rig(t, 1)
			testkit.ExpectParts(t, r.Start(1)[0].Stderr(), c.said)
			got := settingsOf(t, r, r.Own("checkpoints"))
			for setting, value := range c.want {
				if got[setting] != value {
					t.Errorf("%s is %s, want %s", setting, got[setting], value)
				}
			}
		})
	}
}

func TestAClusterThatCannotCompactGivesItsReason(t *testing.T) {
	t.Parallel()
	cluster, site := faultyCluster(t, 1)
	refuseTopics(cluster, kerr.PolicyViolation, func(_, value string) string {
		if value == "compact" {
			return "compaction needs a higher tier"
		}
		return ""
	})
	site.Rig(t, 1).Launch().AwaitUnready("compaction needs a higher tier")
}
