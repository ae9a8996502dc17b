package redis

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/testkit"
)

const linkedReplica = redis7 + "role:slave master_link_status:up master_replid:a "

func listing(port string) string {
	return "master_replid:a connected_slaves:1 slave0:ip=127.0.0.1,port=" + port + ",state=online,offset=1,lag=0"
}

func figuresOf(s *standIn) func(collect.Poll) bool {
	return func(p collect.Poll) bool { return hasFigures(p) && p.Node == s.address }
}

func TestAReplicasAddress(t *testing.T) {
	self := member{address: "cache.example:6379"}
	for listed, want := range map[string]member{
		"ip=192.0.2.7,port=6380":   {address: "192.0.2.7:6380"},
		"ip=2001:db8::7,port=6380": {address: "[2001:db8::7]:6380"},
		"ip=b.example,port=6379":   {"b.example:6379", "b.example"},
		"ip=127.0.0.1,port=6380":   {address: "cache.example:6380"},
		"ip=127.0.0.1,port=6379":   {},
		"ip=0.0.0.0,port=6379":     {},
		"ip=fe80::7,port=6379":     {},
		"ip=192.0.2.7,port=0":      {},
		"ip=192.0.2.7,port=http":   {},
		"":                         {},
	} {
		all, unlisted := info{"connected_slaves": "1", "slave0": listed}.withReplicas(self)
		wantAll := members{self: primary}
		if want != (member{}) {
			wantAll[want] = replica
		}
		if !maps.Equal(all, wantAll) || len(all)+unlisted != 2 {
			t.Errorf("%s gives %v, and %d more", listed, all, unlisted)
		}
	}
}

func TestReplicasAreFollowedAsTheyComeAndGo(t *testing.T) {
	t.Parallel()
	first, second := startStandIn(t, linkedReplica+"evicted_keys:$MICROS", nil), startStandIn(t, linkedReplica, nil)
	s := startStandIn(t, redis7+listing(first.port()), nil)
	collector := collectorOf(t, "redis://:secret@"+s.address)
	survey, err := collector.Survey(t.Context())
	testkit.Must(t, err)
	testkit.ExpectParts(t, survey.String(), "with 1 replica", "!the replica at")
	collected := startCollecting(t, collector)
	collected.await(1, func(p collect.Poll) bool { return hasProbes(p) && p.Node == first.address })
	if p := collected.await(1, figuresOf(first))[0]; p.Lost != (alert.LostKeys{}) || first.count("auth") == 0 {
		t.Errorf("after %d logins, it has lost %+v", first.count("auth"), p.Lost)
	}

	s.set(listing(second.port()))
	collected.await(1, figuresOf(second))
	asked := first.count("info") + first.count("ping")
	collected.await(2, figuresOf(second))
	if more := first.count("info") + first.count("ping") - asked; more > 0 || len(collected.all(hasFailed)) > 0 {
		t.Errorf("one that has left got %d commands, and these polls failed: %+v", more, collected.all(hasFailed))
	}
}

func TestAReplicaOutOfReachIsABlindSpotAndNoOutage(t *testing.T) {
	t.Parallel()
	const stranger = "another server answers at that address"
	type unread struct {
		server *standIn
		why    string
	}
	together(t, map[string]unread{
		"closed":            {&standIn{address: testkit.FreeAddr(t)}, "the connection is refused"},
		"another login":     {startStandIn(t, linkedReplica, map[string]string{"auth": "-WRONGPASS no"}), "it refuses the login"},
		"another primary":   {startStandIn(t, redis7, nil), stranger},
		"another's replica": {startStandIn(t, linkedReplica+"master_replid:b", nil), stranger},
	}, func(t *testing.T, c unread) {
		s := startStandIn(t, redis7+listing(c.server.port()), nil)
		collector := collectorOf(t, "redis://:secret@"+s.address)
		want := fmt.Sprintf("the replica at %s: %s", c.server.address, c.why)
		survey, err := collector.Survey(t.Context())
		testkit.Must(t, err)
		testkit.ExpectParts(t, survey.String(), "Cannot see "+want)
		collected := startCollecting(t, collector)
		collected.await(1, blindTo(want))
		collected.await(3, hasFigures)
		if polls := collected.all(func(p collect.Poll) bool { return p.Node != s.address }); len(polls) > 0 {
			t.Errorf("it has %+v", polls)
		}
		if sent := c.server.count("hotkeys") + c.server.count("ping"); sent > 0 {
			t.Errorf("it got %d commands beyond INFO", sent)
		}
	})
}

func TestAClustersReplicaOutOfReachIsABlindSpotUntilItIsPromoted(t *testing.T) {
	t.Parallel()
	s, closed := startStandIn(t, redis7+"cluster_enabled:1", nil), testkit.FreeAddr(t)
	nodes := fmt.Sprintf("a %s@1 myself,master - 0 0 1 connected 0-16383\nb %s@1 slave a 0 0 1 connected\n", s.address, closed)
	s.say("cluster", encode(nodes))
	collected := startCollecting(t, collectorOf(t, "redis://"+s.address))
	collected.await(1, blindTo("the replica at "+closed))
	if failed := collected.all(hasFailed); len(failed) > 0 {
		t.Errorf("got %+v", failed)
	}
	s.say("cluster", encode(strings.Replace(nodes, "slave a", "master -", 1)))
	testkit.ExpectParts(t, collected.await(1, hasFailed)[0].Err.Error(), closed, "the connection is refused")
}

func TestAURLMayNameAReplica(t *testing.T) {
	t.Parallel()
	s := startStandIn(t, linkedReplica+"evicted_keys:$MICROS", nil)
	collected := startCollecting(t, collectorOf(t, "redis://"+s.address))
	if p := collected.await(1, blindTo("this replica's primary"))[0]; p.Lost.Evicted == 0 {
		t.Errorf("got %+v", p)
	}
	s.say("info", noPermission)
	collected.await(1, hasFailed)
}

func TestReplicatedWritesAreNoClientsLoad(t *testing.T) {
	n := &node{client: &client{}}
	pollOf(n, 1, "role:slave total_commands_processed:1 total_net_input_bytes:1")
	p := pollOf(n, 2, `role:slave total_commands_processed:1102 total_net_input_bytes:9001 total_net_repl_input_bytes:8000
		cmdstat_incr:calls=1000,usec=30000, cmdstat_get:calls=100,usec=10000, cmdstat_replconf:calls=1,usec=0,`)
	p.Uses = []collect.Use{{Key: "likes", Writes: 1000, TimeMS: 30, Caller: "primary"}, {Key: "menu", Reads: 100, TimeMS: 10, Caller: "web"}}
	p.Uses = append(p.Uses, collect.Use{Key: "source", Op: "SUNIONSTORE", Reads: 5})
	n.copied.discount(p)
	if p.Requests != 100 || p.Bytes != 1000 || p.TimeMS != 40 || p.Uses[0] != (collect.Use{Key: "likes", TimeMS: 30}) || p.Uses[1].Caller != "web" || p.Uses[2].Reads > 0 {
		t.Errorf("got %+v", p)
	}
}
