package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	maxMembers   = 1000 // Redis's own advice for the size of a cluster
	membersEvery = 2 * time.Second
)

// A member is a node to poll. Replicas are members too, since they can serve a hot key's reads.
type member struct {
	address  string
	hostname string // that it announces, if any
}

func (m member) compare(other member) int { return cmp.Compare(m.address, other.address) }

// A role is 0 for a node that is no member. The node that a URL names outside a cluster counts as a primary, whatever it is.
type role int

const (
	primary role = iota + 1
	replica
)

type members map[member]role

func (all members) sorted() []member { return slices.SortedFunc(maps.Keys(all), member.compare) }

// A layout is what one node says of the cluster, or of its replicas.
type layout struct {
	server    info
	members   members
	clustered bool
	refusal   error // why a cluster's node does not list the others
	unlisted  int   // replicas that are no members
}

func loneLayout(server info, self member) layout {
	found := layout{server: server}
	found.members, found.unlisted = server.withReplicas(self)
	return found
}

// followLayout yields the nodes to poll, time after time, until ctx ends. It asks the next node when one fails.
func (c *Collector) followLayout(ctx context.Context, emit func(collect.Poll)) iter.Seq[layout] {
	return func(yield func(layout) bool) {
		seed := member{address: c.seed.address}
		var known members
		for attempt := 0; ctx.Err() == nil; attempt++ {
			candidates := append(known.sorted(), seed)
			asked := candidates[attempt%len(candidates)]
			for found, err := range c.layouts(ctx, asked) {
				switch {
				case err == nil:
					known = found.members
					c.answered.Store(true)
					if !yield(found) {
						return
					}
				case known == nil && ctx.Err() == nil: // otherwise each node's own poll tells
					emit(collect.Poll{Node: seed.address, Until: time.Now(), Err: c.explain(seed.address, err)})
				}
			}
			collect.Pause(ctx, collect.Period)
		}
	}
}

// layouts asks one node until it fails. One that stands alone is asked once.
func (c *Collector) layouts(ctx context.Context, asked member) iter.Seq2[layout, error] {
	return func(yield func(layout, error) bool) {
		client := c.clientOf(asked)
		defer client.close()
		for ctx.Err() == nil {
			found, err := readLayout(ctx, client, asked)
			if !yield(found, err) || err != nil {
				return
			}
			if !found.clustered {
				client.close()
				<-ctx.Done()
			}
			if found.refusal != nil {
				collect.Pause(ctx, askAgainAfter)
			}
			collect.Pause(ctx, membersEvery)
		}
	}
}

func readLayout(ctx context.Context, client *client, asked member) (layout, error) {
	reply, err := client.ask(ctx, "info")
	if err != nil {
		return layout{}, err
	}
	server := parseInfo(reply)
	if cmp.Or(server["server_mode"], server["redis_mode"]) == "sentinel" {
		return layout{}, errors.New("it is a Sentinel: give the address of the server itself")
	}
	if !server.clustered() {
		return loneLayout(server, asked), nil
	}
	found := layout{server: server, members: members{asked: primary}, clustered: true}
	nodes, err := client.ask(ctx, "cluster", "nodes")
	switch {
	case err == nil:
		found.members = parseMembers(nodes, asked)
	case isRefusal(err):
		found.refusal = err
	default:
		return layout{}, err
	}
	if len(found.members) > maxMembers {
		return layout{}, fmt.Errorf("its cluster has more than %d nodes", maxMembers)
	}
	return found, nil
}

// parseMembers reads CLUSTER NODES. A failed node stays a member for as long as no other has taken its slots.
func parseMembers(text string, asked member) members {
	const addressColumn, flagsColumn, firstSlotColumn = 1, 2, 8
	found := members{}
	for line := range strings.Lines(text) {
		columns := strings.Fields(line)
		if len(columns) < firstSlotColumn {
			continue
		}
		flags := strings.Split(columns[flagsColumn], ",")
		replaced := slices.Contains(flags, "fail") && len(columns) == firstSlotColumn
		if replaced || slices.Contains(flags, "noaddr") || slices.Contains(flags, "handshake") {
			continue
		}
		names := append(strings.Split(columns[addressColumn], ","), "") // ip:port@bus, hostname, and more
		address, _, _ := strings.Cut(names[0], "@")
		colon := strings.LastIndexByte(address, ':') // an IPv6 address has no brackets
		if colon < 0 {
			continue
		}
		host := cmp.Or(address[:colon], hostOf(asked.address)) // one that has met no other does not know its own
		m := member{net.JoinHostPort(host, address[colon+1:]), names[1]}
		if found[m] = primary; slices.Contains(flags, "slave") {
			found[m] = replica
		}
	}
	return found
}
