package redis

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/internal/base/rediscmd"
	"github.com/keyheat/keyheat/internal/input/collect"
)

// maxReplicas is of a server that is in no cluster.
const maxReplicas = 32

func (i info) isReplica() bool { return i["role"] == "slave" || i["role"] == "replica" }

// withReplicas lists a server and those that copy it. A replica that it gives no address for is only counted.
func (i info) withReplicas(self member) (all members, unlisted int) {
	all = members{self: primary}
	unlisted = int(min(i.sum("connected_slaves"), maxMembers))
	for index := range min(unlisted, maxReplicas) {
		fields := parseFields(i["slave"+strconv.Itoa(index)])
		if m, usable := replicaAt(fields["ip"], fields["port"], self); usable {
			all[m] = replica
			unlisted--
		}
	}
	return all, unlisted
}

func replicaAt(host, port string, of member) (m member, usable bool) {
	switch ip, err := netip.ParseAddr(host); {
	case host == "":
		return m, false
	case err != nil:
		m.hostname = host
	case ip.IsLoopback(): // it is on its primary's machine, which need not be keyheat's
		host = hostOf(of.address)
	case !ip.IsGlobalUnicast():
		return m, false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	m.address = net.JoinHostPort(host, port)
	return m, err == nil && number > 0 && m.address != of.address
}

// checkReplica fails for a stranger that answers at a replica's address, as one may behind NAT.
func (l layout) checkReplica(ctx context.Context, client *client) error {
	reply, err := client.ask(ctx, "info")
	if err != nil {
		return err
	}
	other := parseInfo(reply)
	ours, theirs := l.server["master_replid"], other["master_replid"]
	linked := other["master_link_status"] == "up" // until then, it has a stream of its own
	if !other.isReplica() || linked && ours != theirs && ours != "" && theirs != "" {
		return errors.New("another server answers at that address")
	}
	return nil
}

// copied is what a node has run for its primary or its replicas, and not for a client.
type copied struct {
	commands float64
	writes   bool // all of them
}

func (i info) copied(run commandStats) copied {
	c := copied{commands: run["replconf"].calls, writes: i.isReplica() && i["slave_read_only"] != "0"}
	for name, stat := range run {
		if c.writes && isReplicated(name) {
			c.commands += stat.calls
		}
	}
	return c
}

// isReplicated leaves out scripts, since a primary sends their effects.
func isReplicated(command string) bool {
	switch command {
	case "multi", "exec", "publish", "sort", "georadius", "georadiusbymember": // the last three may store, so a replica refuses them to clients
		return true
	}
	return rediscmd.Lookup([]byte(command)).Writes()
}

// discount leaves each write to be counted once, on the primary. Its time stays, since that holds up the replica's readers.
func (c copied) discount(p *collect.Poll) {
	p.Requests -= min(uint64(c.commands), p.Requests)
	if !c.writes {
		return
	}
	for i := range p.Uses {
		use := &p.Uses[i]
		switch command := strings.ToLower(cmp.Or(use.Op, use.Command)); {
		case rediscmd.RunsScript(command):
		case isReplicated(command), use.Writes > 0 && use.Reads == 0:
			use.Reads, use.Writes, use.Bytes, use.Client, use.Caller = 0, 0, 0, "", ""
		default:
			use.Writes = 0
		}
	}
}
