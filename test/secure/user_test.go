//go:build integration

package secure

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

const password = "the-right-password"

type cluster struct {
	*kafkatest.SecuredKafka
	binary string
	users  atomic.Int32
}

// A user is a rig whose keyheat logs in under the name of its group, at first with no ACL.
type user struct {
	*rig.Rig
	t       *testing.T
	cluster *cluster
}

// userAt returns a user that has no topics and no way to log in yet.
func (c *cluster) userAt(t *testing.T, addr string) *user {
	site := &rig.Site{Addr: addr, Binary: c.binary, Options: []kgo.Opt{kgo.SeedBrokers(c.AdminAddr)}}
	u := &user{Rig: site.Bare(t), t: t, cluster: c}
	u.Group = fmt.Sprintf("user%02d", c.users.Add(1))
	u.Access, u.Metrics, u.Changes = u.Group+"-access", u.Group+"-metrics", u.Group+"-changes"
	return u
}

func (u *user) createInputs() {
	u.CreateTopics(2, nil, u.Access)
	u.CreateTopics(1, nil, u.Metrics, u.Changes)
}

// scramUser returns a user with input topics and a password.
func (c *cluster) scramUser(t *testing.T, mechanism kadm.ScramMechanism) *user {
	u := c.userAt(t, c.SCRAMAddr)
	altered, err := u.Admin.AlterUserSCRAMs(u.Context(), nil, []kadm.UpsertSCRAM{{User: u.Group, Mechanism: mechanism, Iterations: 4096, Password: password}})
	testkit.Must(t, cmp.Or(err, altered.Error()))
	u.createInputs() // once the broker knows of these, it knows of the password
	u.Policy.Kafka = fmt.Sprintf("tls: {ca_file: %q}, sasl: {mechanism: %s, username: %s, password: %s}", c.CAFile, mechanism, u.Group, password)
	return u
}

// An acl is a row of check's table. Its name has GROUP for the user's group.
type acl struct{ resource, name, operation string }

func (a acl) String() string { return a.operation + " on " + a.resource + " " + a.name }

// named is the ACL as keyheat names it to this user.
func (u *user) named(a acl) string { return strings.ReplaceAll(a.String(), "GROUP", u.Group) }

func (u *user) builder(a acl) *kadm.ACLBuilder {
	operation, err := kmsg.ParseACLOperation(a.operation)
	testkit.Must(u.t, err)
	builder := kadm.NewACLs().Allow("User:" + u.Group).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
	name, prefixed := strings.CutPrefix(strings.ReplaceAll(a.name, "GROUP", u.Group), "prefix ")
	if prefixed {
		builder.ResourcePatternType(kadm.ACLPatternPrefixed)
	}
	on := map[string]func(...string) *kadm.ACLBuilder{"topic": builder.Topics, "group": builder.Groups, "transactional id": builder.TransactionalIDs}
	return on[a.resource](name)
}

func (u *user) grant(acls ...acl) {
	u.t.Helper()
	for _, a := range acls {
		created, err := u.Admin.CreateACLs(u.Context(), u.builder(a))
		testkit.Must(u.t, err)
		testkit.Must(u.t, created[0].Err)
	}
	u.awaitBindings(acls[len(acls)-1], 1)
}

func (u *user) revoke(a acl) {
	u.t.Helper()
	_, err := u.Admin.DeleteACLs(u.Context(), u.builder(a))
	testkit.Must(u.t, err)
	u.awaitBindings(a, 0)
}

// awaitBindings waits for the broker to hear from the controller.
func (u *user) awaitBindings(a acl, want int) {
	u.t.Helper()
	u.Eventually(func() error {
		found, err := u.Admin.DescribeACLs(u.Context(), u.builder(a))
		if err == nil && len(found[0].Described) != want {
			return fmt.Errorf("the broker has %d of %s, want %d", len(found[0].Described), a, want)
		}
		return err
	})
}

// check runs keyheat check, and returns its report and its errors.
func (u *user) check(wantCode int) (report, errors string) {
	u.t.Helper()
	p := testkit.Start(u.t, u.Command("check"))
	if code := p.Wait(); code != wantCode {
		u.t.Errorf("check exited with %d, want %d", code, wantCode)
	}
	return p.Stdout(), p.Stderr()
}

// requireAllWorks has every one of a replica's clients at work, and ends the traffic.
func (u *user) requireAllWorks(replica *rig.Replica, traffic *rig.Traffic) {
	u.t.Helper()
	replica.AwaitReady()
	traffic.Heat(hot, overloaded)
	testkit.ExpectParts(u.t, u.AwaitMessages(1)[0].Title(), hotKey)
	replica.AwaitBody("/api/v1/hotlist", hotKey)
	u.RequireCountedOnce(traffic.Stop())
}
