//go:build integration

package secure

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
)

var everyACL = flag.Bool("every-acl", false, "start a replica without each ACL in turn, and not only without one of each kind")

func TestMain(m *testing.M) {
	// These tests mostly wait for windows to close, so more can run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// TestSecured shares one broker, since Apache Kafka takes seconds to start.
func TestSecured(t *testing.T) {
	c := &cluster{SecuredKafka: kafkatest.SecuredBroker(t), binary: testkit.Binary(t)}
	t.Run("OneNode", func(t *testing.T) {
		tests := map[string]func(*testing.T, *cluster){
			"MutualTLS":                      mutualTLS,
			"SCRAM":                          scram,
			"OAuth":                          oauth,
			"ListedACLsAreExact":             listedACLsAreExact,
			"OptionalTopicsWaitForTheirACLs": optionalTopicsWaitForTheirACLs,
			"LogsAreWatchedWithoutRecords":   logsAreWatchedWithoutTheTopicOfRecords,
			"RevokedACL":                     revokedACL,
			"OwnerDiesBeforeItCommits":       ownerDiesBeforeItCommits,
		}
		for _, forgotten := range forgettable() {
			tests["Forgotten/"+forgotten.String()] = func(t *testing.T, c *cluster) { forgottenACL(t, c, forgotten) }
		}
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, c)
			})
		}
	})
	// This comes last, or the other tests' topics would land on its second node.
	t.Run("LeaderlessPartition", func(t *testing.T) { leaderlessPartition(t, c) })
}
