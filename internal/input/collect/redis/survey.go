package redis

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
)

// A survey waits no longer than this for a replica, since a firewall may never answer.
const replicaPatience = 2 * time.Second

// Survey asks the node that the URL names. The others are taken to be like it.
func (c *Collector) Survey(ctx context.Context) (collect.Survey, error) {
	seed := member{address: c.seed.address}
	n := c.nodeOf(seed)
	defer n.client.close()
	found, err := readLayout(ctx, n.client, seed)
	if err == nil {
		err = n.tryMeans(ctx, found)
	}
	if err != nil {
		return collect.Survey{}, c.explain(seed.address, err)
	}
	line, err := (&probing{standing: serving}).connect(ctx, n.client.endpoint, new(net.Dialer).DialContext)
	if err == nil {
		line.Close()
	}

	survey := n.sight(err == nil || hasCode(err, "LOADING"))
	survey.Misses = append(survey.Misses, found.unseenNodes(c.tryReplicas(ctx, found))...)
	survey.Server = phrase.Line(found.server.product()) + " at " + seed.address
	switch replicas := len(found.members) - 1 + found.unlisted; {
	case found.clustered && found.refusal == nil:
		survey.Server += ", in a cluster of " + phrase.Count(len(found.members), "node")
	case replicas > 0:
		survey.Server += ", with " + phrase.Count(replicas, "replica")
	}
	return survey, nil
}

// tryMeans has a node learn what its server offers, by a poll that begins nothing.
func (n *node) tryMeans(ctx context.Context, found layout) error {
	monitor := n.monitor
	n.server, n.monitor = found.server, policy.MonitorNever
	n.hotKeys.starts.refuse()
	_, err := n.poll(ctx)
	n.monitor, n.hotKeys.starts = monitor, means{}
	if err != nil && n.server["loading"] != "1" { // which will pass
		return err
	}
	if monitor == policy.MonitorAlways {
		if err := n.client.burst(ctx, newSample()); isRefusal(err) {
			n.bursts.refuse()
		}
	}
	if !found.clustered {
		return nil
	}
	var pipe pipeline
	slots := pipe.add("cluster", "slot-stats", "orderby", "cpu-usec", "limit", 1)
	err = n.client.run(ctx, pipe, nil)
	n.slots.took(slots)
	return err
}

// tryReplicas says why each of a lone server's replicas cannot be read, if it cannot.
func (c *Collector) tryReplicas(ctx context.Context, found layout) map[member]string {
	ctx, cancel := context.WithTimeout(ctx, replicaPatience)
	defer cancel()
	var (
		mutex  sync.Mutex
		trying sync.WaitGroup
	)
	unread := map[member]string{}
	for m, role := range found.members {
		if role != replica || found.clustered {
			continue
		}
		trying.Go(func() {
			client := c.clientOf(m)
			defer client.close()
			if err := found.checkReplica(ctx, client); err != nil {
				mutex.Lock()
				defer mutex.Unlock()
				unread[m] = c.problem(err)
			}
		})
	}
	trying.Wait()
	return unread
}
