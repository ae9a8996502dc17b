//go:build integration

package secure

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// byPrefix is the short list that the operations page gives.
var byPrefix = []acl{
	{"topic", "prefix GROUP-", "Read"},
	{"topic", "prefix GROUP.", "Read"}, {"topic", "prefix GROUP.", "Write"}, {"topic", "prefix GROUP.", "Create"},
	{"group", "prefix GROUP", "Read"}, {"transactional id", "prefix GROUP.", "Write"},
}

// requireRefused tries each mistake in the policy's kafka section, and wants that advice for it.
func (u *user) requireRefused(mistakes map[string]string) {
	right := u.Policy.Kafka
	for mistake, advice := range mistakes {
		u.Policy.Kafka = mistake
		report, errors := u.check(1)
		testkit.ExpectParts(u.t, errors, "cannot reach Kafka", advice)
		if strings.Contains(report+errors, password) {
			u.t.Errorf("the password is in:\n%s%s", report, errors)
		}
	}
	u.Policy.Kafka = right
}

func mutualTLS(t *testing.T, c *cluster) {
	u := c.userAt(t, c.MutualTLSAddr)
	u.createInputs()
	u.grant(byPrefix...)
	certFile, keyFile := c.ClientCertificate(u.Group)
	u.Policy.Kafka = fmt.Sprintf("protocol: consumer, tls: {ca_file: %q, cert_file: %q, key_file: %q}", c.CAFile, certFile, keyFile)
	u.requireRefused(map[string]string{"tls: {}": "check kafka.tls.ca_file", fmt.Sprintf("tls: {ca_file: %q}", c.CAFile): "check kafka.tls"})
	replica := u.Start(1)[0]
	u.check(0)
	u.requireAllWorks(replica, u.Traffic(rig.Load{}))
}

// The other tests log in with SCRAM-SHA-512.
func scram(t *testing.T, c *cluster) {
	u := c.scramUser(t, kadm.ScramSha256)
	u.grant(byPrefix...)
	u.requireRefused(map[string]string{
		strings.Replace(u.Policy.Kafka, password, "not-"+password, 1): "kafka.sasl",
		fmt.Sprintf("tls: {ca_file: %q}", c.CAFile):                   "kafka.sasl",
	})
	replicas := u.Start(2)
	u.requireAllWorks(replicas[0], u.Traffic(rig.Load{}))
}
