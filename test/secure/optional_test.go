//go:build integration

package secure

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// A user whose ACLs are those of the first release loses nothing by an upgrade, and gains the rest without a restart.
func optionalTopicsWaitForTheirACLs(t *testing.T, c *cluster) {
	u := c.scramUser(t, kadm.ScramSha512)
	u.grant(needed...)
	replica := u.Start(1)[0]
	replica.AwaitBody("/", "Silences and acknowledgements are not available: missing ACL: "+u.named(acl{"topic", "GROUP.oncall", "Read"}))
	refused := testkit.Start(t, u.Command("silence", "--for", "1h", "--reason", "a test"))
	if code := refused.Wait(); code != 1 {
		t.Errorf("silence exits with %d", code)
	}

	u.PagerDuty()
	u.Rewrite(replica)
	replica.AwaitBody("/api/v1/policy", "missing ACL: "+u.named(acl{"group", "GROUP.notify.pagerduty", "Read"}))
	u.requireAllWorks(replica, u.Traffic(rig.Load{}))

	for _, topic := range []string{"GROUP.oncall", "GROUP.history"} {
		u.grant(acl{"topic", topic, "Read"}, acl{"topic", topic, "Write"}, acl{"topic", topic, "Create"})
	}
	u.AwaitMetric([]*rig.Replica{replica}, 3, "keyheat_feature_available")
	u.Run("silence", "--for", "1h", "--reason", "a test")
	replica.AwaitBody("/api/v1/silences", "a test")
}
