//go:build integration

package secure

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

var (
	readAccess     = acl{"topic", "GROUP-access", "Read"}
	createStatus   = acl{"topic", "GROUP.status", "Create"}
	writeIncidents = acl{"topic", "GROUP.incidents", "Write"}
	joinMain       = acl{"group", "GROUP", "Read"}
	joinDetect     = acl{"group", "GROUP.detect", "Read"}
	commitReading  = acl{"transactional id", "prefix GROUP.summarize.", "Write"}
	commitDetect   = acl{"transactional id", "GROUP.detect." + rig.Source, "Write"}
	commitSlack    = acl{"transactional id", "GROUP.notify.slack", "Write"}

	needed = []acl{
		readAccess, {"topic", "GROUP-changes", "Read"}, {"topic", "GROUP-metrics", "Read"},
		{"topic", "GROUP.summaries", "Read"}, {"topic", "GROUP.summaries", "Write"}, {"topic", "GROUP.summaries", "Create"},
		{"topic", "GROUP.checkpoints", "Read"}, {"topic", "GROUP.checkpoints", "Write"}, {"topic", "GROUP.checkpoints", "Create"},
		{"topic", "GROUP.incidents", "Read"}, writeIncidents, {"topic", "GROUP.incidents", "Create"},
		{"topic", "GROUP.status", "Read"}, {"topic", "GROUP.status", "Write"}, createStatus,
		joinMain, joinDetect, {"group", "GROUP.notify.slack", "Read"},
		commitReading, commitDetect, commitSlack,
	}
)

func forgettable() []acl {
	if *everyACL {
		return needed
	}
	return []acl{readAccess, createStatus, writeIncidents, joinMain, joinDetect, commitSlack}
}

func allBut(left acl) []acl {
	return slices.DeleteFunc(slices.Clone(needed), func(a acl) bool { return a == left })
}

// listed returns the rows of the report's table of ACLs, but for the optional ones.
func (u *user) listed(report string) (acls []acl) {
	_, table, _ := strings.Cut(strings.ReplaceAll(report, u.Group, "GROUP"), "\nACLs\n")
	for _, row := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		cells := regexp.MustCompile(` {2,}`).Split(strings.TrimSpace(row), -1)
		if !strings.Contains(row, "optional") {
			acls = append(acls, acl{cells[0], cells[1], cells[2]})
		}
	}
	return acls
}

// members describes who is in the user's groups, and what each holds.
func (u *user) members() (members []string) {
	groups, err := u.Admin.DescribeGroups(u.Context(), u.Group, u.Own("detect"), u.Own("notify.slack"))
	testkit.Must(u.t, cmp.Or(err, groups.Error()))
	for _, group := range groups.Sorted() {
		for _, member := range group.Members {
			members = append(members, fmt.Sprint(group.Group, group.State, member.MemberID))
		}
	}
	return members
}

func (u *user) requireNoTrace() {
	topics, topicsErr := u.Admin.ListTopics(u.Context())
	groups, groupsErr := u.Admin.ListGroups(u.Context())
	transactions, transactionsErr := u.Admin.ListTransactions(u.Context(), nil, nil)
	testkit.Must(u.t, cmp.Or(topicsErr, groupsErr, transactionsErr))
	for _, name := range slices.Concat(topics.Names(), groups.Groups(), transactions.TransactionalIDs()) {
		if name == u.Group || strings.HasPrefix(name, u.Group+".") {
			u.t.Errorf("check has made %s", name)
		}
	}
}

func listedACLsAreExact(t *testing.T, c *cluster) {
	u := c.scramUser(t, kadm.ScramSha512)
	u.Policy.Kafka += ", instance_id: only" // so check asks about the very id that the replica has
	report, _ := u.check(1)
	if got := u.listed(report); !slices.Equal(got, needed) {
		t.Fatalf("check lists %v, want %v", got, needed)
	}
	u.grant(needed...)
	for _, a := range needed {
		u.revoke(a)
		_, errors := u.check(1)
		if !strings.Contains(errors, "missing ACL: "+u.named(a)+"\n") || strings.Count(errors, "missing ACL") != 1 {
			t.Errorf("without %s, check says:\n%s", a, errors)
		}
		u.grant(a)
	}
	report, _ = u.check(0)
	t.Log(report)
	u.requireNoTrace()

	replica := u.Start(1)[0]
	traffic := u.Traffic(rig.Load{})
	u.AwaitMetric([]*rig.Replica{replica}, 1, "keyheat_transactions_total", "notify", "committed")
	before := u.members()
	u.revoke(createStatus) // the topic exists now
	for range 3 {
		u.check(0)
	}
	u.requireAllWorks(replica, traffic)
	if after := u.members(); len(after) != 3 || !slices.Equal(before, after) {
		t.Errorf("the members were %v before check, and are %v", before, after)
	}
	for _, refusal := range []string{"FENCED", "INVALID_PRODUCER_EPOCH", "AUTHORIZATION_FAILED"} {
		if strings.Contains(replica.Stderr(), refusal) {
			t.Errorf("the replica was told %s", refusal)
		}
	}
}

// sendOld puts records from an hour ago, which no new group may read, in each Kafka partition of the access topic.
func (u *user) sendOld() {
	for partition := range int32(2) {
		u.Produce(&kgo.Record{Topic: u.Access, Partition: partition, Timestamp: time.Now().Add(-time.Hour), Value: []byte(`{"key":"old"}`)})
	}
}

func forgottenACL(t *testing.T, c *cluster, forgotten acl) {
	u := c.scramUser(t, kadm.ScramSha512)
	u.grant(allBut(forgotten)...)
	u.sendOld()
	replica := u.Launch()
	replica.AwaitUnready("missing ACL: " + u.named(forgotten))
	traffic := u.Traffic(rig.Load{})
	traffic.Heat(hot, overloaded)
	u.awaitTraffic()
	// Kafka itself shows that the ACL is needed. A replica does not try to read what it may not, and words a refused Create itself.
	if forgotten.operation != "Create" && !strings.HasPrefix(forgotten.name, "GROUP-") {
		replica.AwaitOutput("AUTHORIZATION_FAILED")
	}
	replica.AwaitUnready("missing ACL: " + u.named(forgotten))
	u.grant(forgotten)
	u.requireAllWorks(replica, traffic)
}

// awaitTraffic waits until the access topic holds about a second of it.
func (u *user) awaitTraffic() {
	u.Eventually(func() error {
		ends, err := u.Admin.ListEndOffsets(u.Context(), u.Access)
		if err == nil && ends[u.Access][0].Offset < 100 {
			return fmt.Errorf("the access topic ends at %v", ends)
		}
		return err
	})
}

func revokedACL(t *testing.T, c *cluster) {
	u := c.scramUser(t, kadm.ScramSha512)
	u.grant(needed...)
	replica := u.Start(1)[0]
	traffic := u.Traffic(rig.Load{})
	revoked := []acl{commitDetect, joinDetect, readAccess}
	for _, a := range revoked {
		u.revoke(a)
	}
	for _, a := range revoked {
		replica.AwaitUnready(u.named(a))
	}
	u.grant(revoked...)
	u.requireAllWorks(replica, traffic)
}

// The missing ACL makes sure that the first replica commits nothing.
func ownerDiesBeforeItCommits(t *testing.T, c *cluster) {
	u := c.scramUser(t, kadm.ScramSha512)
	u.grant(allBut(commitReading)...)
	u.sendOld()
	first := u.Launch()
	first.AwaitOutput("TRANSACTIONAL_ID_AUTHORIZATION_FAILED")
	checkpoints := u.Follow("checkpoints")
	u.Eventually(func() error { // until then, the group has not begun
		if !slices.ContainsFunc(checkpoints(), func(r *kgo.Record) bool { return string(r.Key) == "start."+u.Access }) {
			return errors.New("no start mark is stored")
		}
		return nil
	})
	traffic := u.Traffic(rig.Load{})
	u.awaitTraffic()
	first.Kill()
	u.grant(commitReading)
	u.Launch()
	u.RequireCountedOnce(traffic.Stop())
}
