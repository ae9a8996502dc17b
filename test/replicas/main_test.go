//go:build integration

package replicas

import (
	"flag"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

const replicaCount, kafkaPartitions = 3, 6

func TestMain(m *testing.M) {
	// These tests mostly wait for windows to close, so more can run than there are cores.
	if err := flag.Set("test.parallel", "9"); err != nil {
		panic(err)
	}
	m.Run()
}

// TestKafka shares one broker, since Apache Kafka takes seconds to start.
func TestKafka(t *testing.T) {
	site := rig.NewSite(t, kafkatest.Broker(t).Addr)
	for name, test := range map[string]func(*testing.T, *rig.Site){
		"CostlyKeyIsDiagnosedAsInReplay":       costlyKeyIsDiagnosedAsInReplay,
		"HostsBufferAndReturnOneByOne":         hostsBufferAndReturnOneByOne,
		"OneHostOfTwentyIsTenMinutesSlow":      oneHostOfTwentyIsTenMinutesSlow,
		"PartitionsThatRunAheadInACatchUpWait": partitionsThatRunAheadInACatchUpWait,
		"ANightOnCall":                         aNightOnCall,
		"AReopeningOutlivesAReplica":           aReopeningOutlivesAReplica,
		"ARemovedSourcesIncidentIsClosed":      aRemovedSourcesIncidentIsClosed,
		"OnCallTopicsMadeAnew":                 onCallTopicsMadeAnew,
		"UpgradeDetectorFirst":                 upgradeDetectorFirst,
		"UpgradeWhileOthersWait":               upgradeWhileOthersWait,
		"UpgradeWithAStepBack":                 upgradeWithAStepBack,
		"UpgradeDetectorLast":                  upgradeDetectorLast,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, site)
		})
	}
}

func idsOf(updates []alert.Incident) (ids []string) {
	for _, in := range updates {
		if !slices.Contains(ids, in.ID) {
			ids = append(ids, in.ID)
		}
	}
	return ids
}
