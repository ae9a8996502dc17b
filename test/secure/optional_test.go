//go:build integration

package secure

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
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

func logsAreWatchedWithoutTheTopicOfRecords(t *testing.T, c *cluster) {
	u := c.scramUser(t, kadm.ScramSha512)
	u.grant(append(slices.Clone(needed), acl{"transactional id", "GROUP.detect.posted", "Write"})...)
	u.Policy.MoreSources = "{name: posted}"
	replica := u.Start(1)[0]
	replica.AwaitOutput("a feature is off: collected and posted records")
	u.requireAllWorks(replica, u.Traffic(rig.Load{}))
	post := func() int {
		response, err := http.Post(replica.URL+"/api/v1/records?source=posted", "", strings.NewReader(`{"key":"a"}`))
		testkit.Must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	if code := post(); code != http.StatusServiceUnavailable {
		t.Errorf("a post with nowhere to go got %d", code)
	}

	u.grant(acl{"topic", "GROUP.records", "Read"}, acl{"topic", "GROUP.records", "Write"}, acl{"topic", "GROUP.records", "Create"})
	u.Eventually(func() error {
		if code := post(); code != http.StatusNoContent {
			return fmt.Errorf("a post got %d", code)
		}
		return nil
	})
	u.AwaitMetric([]*rig.Replica{replica}, 1, "keyheat_records_total", "posted")
}
