package e2e

import (
	"flag"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

const (
	hotKey     = "likes:post:7"
	hot        = `"key":"` + hotKey + `"`
	overloaded = 4 * rig.Capacity

	detectTask, slackTask = "detect." + rig.Source, "notify.slack"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for windows to close, so more can run than there are cores.
	parallel := "16"
	if kafkatest.RealKafka { // which needs much of the CPU itself
		parallel = "10"
	}
	if err := flag.Set("test.parallel", parallel); err != nil {
		panic(err)
	}
	m.Run()
}

// TestKafka shares one broker, since Apache Kafka takes seconds to start.
func TestKafka(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, kafkatest.Broker(t).Addr)
	for name, test := range map[string]func(*testing.T, *rig.Site){
		"HotKeyIsPostedOnce":        hotKeyIsPostedOnce,
		"BadRecords":                badRecords,
		"SIGTERM":                   sigterm,
		"FeedsReachTheIncident":     feedsReachTheIncident,
		"MessageSurvivesReplica":    messageSurvivesReplica,
		"Redaction":                 redaction,
		"HostileKey":                hostileKey,
		"Pieces":                    pieces,
		"OwnTopicsAreCreated":       ownTopicsAreCreated,
		"PremadeTopicsAreUsed":      premadeTopicsAreUsed,
		"CompressionIsChosen":       compressionIsChosen,
		"HorizonFitsTheRetention":   horizonFitsTheRetention,
		"BatchedFormatIsWaitedFor":  batchedFormatIsWaitedFor,
		"MissingTopic":              missingTopic,
		"TopicsMadeAnew":            topicsMadeAnew,
		"SharedInstanceID":          sharedInstanceID,
		"UnreadableRecords":         unreadableRecords,
		"CorruptCheckpoint":         corruptCheckpoint,
		"NewerCheckpoint":           newerCheckpoint,
		"CheckpointsDeleted":        checkpointsDeleted,
		"AllStateDeleted":           allStateDeleted,
		"PartitionAddedUnseen":      partitionAddedUnseen,
		"DeletedGroupStartsAfresh":  deletedGroupStartsAfresh,
		"SilenceComesAndGoes":       silenceComesAndGoes,
		"SpellsOutlastReplicas":     spellsOutlastReplicas,
		"ReloadRetunes":             reloadRetunes,
		"ReloadAddsASink":           reloadAddsASink,
		"ReloadMovesAlerts":         reloadMovesAlerts,
		"RestartDropsASink":         restartDropsASink,
		"ReloadMovesToAnotherTopic": reloadMovesToAnotherTopic,
		"ReplayMergesPartitions":    replayMergesPartitions,
		"ReplayTakesEverySource":    replayTakesEverySource,
		"ValuesWaitForTheRegistry":  valuesWaitForTheRegistry,
		"HeldValuesComeLate":        valuesHeldPastTheHorizonAreLate,
		"WatchedTopicHasAvro":       watchedTopicNeedsNoRegistry,
		"ManySchemasCountOnce":      manySchemasCountOnce,
		"PostedRecords":             postedRecords,
		"TopicIsWatchedByItsKeys":   topicIsWatchedByItsKeys,
		"SpansAlonePage":            spansAlonePage,
		"PostedSpansAreWaitedFor":   postedSpansAreWaitedFor,
		"PostedMetricsMeetTheLog":   postedMetricsMeetTheLog,
		"Check":                     check,
		"CheckFindsProblems":        checkFindsProblems,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, site)
		})
	}
}

// finish runs a command to its end, and returns all that it printed.
func finish(t *testing.T, r *rig.Rig, wantCode int, args ...string) string {
	t.Helper()
	return testkit.RunToExit(t, r.Command(args...), wantCode)
}
