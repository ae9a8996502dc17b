package production

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/glob"
)

const everyNode = -1

// A cause is one thing that goes wrong, with what an incident must say of it.
type cause struct {
	begins, ends float64
	node         int // where bystanders suffer

	named    []field    // what the incident must name; with none, it must blame nobody
	kind     alert.Kind // if only one will do
	gradual  bool
	pulses   bool
	harmless bool // only its own requests suffer, so a notice will do

	harm   harm
	sample []*request // of all that were sent while it lasted
	seen   int
}

// A field is one way in which an incident names a culprit.
type field string

const (
	byKey     field = "key"
	byFamily  field = "family" // or a prefix
	byTenant  field = "tenant"
	byClient  field = "client" // or its only version
	byVersion field = "version"
	byCaller  field = "caller"
	byOp      field = "op"
)

func namesIn(in alert.Incident) map[field]string {
	return map[field]string{
		byKey: in.Key, byFamily: in.Family + in.Prefix, byTenant: in.Tenant, byClient: in.Client + in.Version,
		byVersion: in.Version, byCaller: in.Caller, byOp: in.Op,
	}
}

func blamesAnyone(in alert.Incident) bool {
	for _, name := range namesIn(in) {
		if name != "" {
			return true
		}
	}
	return false
}

// blames reports whether a request has every name that an update gives.
func blames(in alert.Incident, r *request) bool {
	is := func(name string, value []byte) bool { return name == "" || name == string(value) }
	return is(in.Key, r.Key) && is(in.Tenant, r.Tenant) && is(in.Client, r.Client) && is(in.Version, r.Version) &&
		is(in.Caller, r.Caller) && (in.Op == "" || strings.EqualFold(in.Op, r.route.op)) &&
		(in.Family == "" || glob.Match(in.Family, string(r.Key))) &&
		strings.Contains(string(r.Key), strings.TrimSuffix(in.Prefix, "*"))
}

func (c *cause) activeAt(second float64) bool { return c.begins <= second && second < c.ends }

func (c *cause) remember(r *request, rng *rand.Rand) {
	const sampleSize = 5000
	if c.seen++; len(c.sample) < sampleSize {
		c.sample = append(c.sample, r)
	} else if i := rng.IntN(c.seen); i < sampleSize {
		c.sample[i] = r
	}
}

// fit returns the guilty part of the work that an update blames, and the blamed part of the guilty work.
func (c *cause) fit(in alert.Incident) (precision, recall float64) {
	var blamed, guilty, both float64
	for _, r := range c.sample {
		isBlamed := blames(in, r)
		if isBlamed {
			blamed += r.Work
		}
		if r.cause == c {
			guilty += r.Work
			if isBlamed {
				both += r.Work
			}
		}
	}
	if both == 0 {
		return 0, 0
	}
	return both / blamed, both / guilty
}

const mostly = 0.7

func (c *cause) isGuilty(in alert.Incident) bool {
	precision, _ := c.fit(in)
	return precision >= mostly
}

// isToldBy reports whether an update tells the whole of this cause, and nothing else.
func (w *world) isToldBy(c *cause, in alert.Incident) bool {
	if c.kind != "" && in.Kind != c.kind {
		return false
	}
	if len(c.named) == 0 {
		return !blamesAnyone(in) && (c.node == everyNode || in.Partition == string(w.nodeNames[c.node]))
	}
	names := namesIn(in)
	for _, f := range c.named {
		if names[f] == "" {
			return false
		}
	}
	precision, recall := c.fit(in)
	return precision >= mostly && recall >= mostly
}

func (c *cause) String() string {
	where := "every node"
	if c.node != everyNode {
		where = fmt.Sprint("node-", c.node+1)
	}
	text := fmt.Sprintf("from %.0f to %.0f s on %s; %v", c.begins, c.ends, where, c.harm)
	for _, r := range c.sample {
		if r.cause == c {
			return fmt.Sprintf("%s; to blame: the %v of %s %s, from %s, %s %s, %s",
				text, c.named, r.route.op, r.Key, r.Tenant, r.Client, r.Version, r.Caller)
		}
	}
	return text + "; nobody is to blame"
}
