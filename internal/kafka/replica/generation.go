package replica

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
)

var errReshaped = errors.New("the policy has other sources, stores, topics, windows or sinks")

// A shape is the part of a policy that the stages are built on. They take up any other change as they run.
type shape struct {
	sources      map[string]sourceShape
	changeTopics []string
	takesPosts   bool
	acls         []admin.ACL
	sinks        []string
}

type sourceShape struct {
	accessTopics, metricTopics []string
	window                     time.Duration
	collect                    *policy.Collect
}

func shapeOf(config policy.Kafka, p *policy.Policy) shape {
	s := shape{sources: map[string]sourceShape{}, changeTopics: p.Changes.Topics, takesPosts: admin.UsesRecordsTopic(p), acls: admin.ACLs(config, p), sinks: sink.InUse(p.Notify)}
	for _, source := range p.Sources {
		s.sources[source.Name] = sourceShape{source.Access.Topics, source.Metrics.Topics, p.DetectFor(source).Window, source.Collect}
	}
	slices.SortFunc(s.acls, func(x, y admin.ACL) int { return strings.Compare(x.String(), y.String()) })
	return s
}

// A generation is one build of the stages. It ends when the replica connects again with another policy, as it
// does when the shape changes.
type generation struct {
	built     *policy.Policy // the stages are built from it, and none of them is given it
	started   time.Time
	reporters map[string]*instrument.Source
	latest    atomic.Pointer[policy.Policy] // of the same shape
}

func newGeneration(s *supervisor, p *policy.Policy) *generation {
	g := &generation{built: p, started: time.Now(), reporters: map[string]*instrument.Source{}}
	for _, source := range p.Sources {
		g.reporters[source.Name] = instrument.NewSource(s.metrics, source.Name, s.log)
	}
	g.latest.Store(p)
	return g
}

// next returns the generation for a policy, and forgets what was reported of this one if that is another. No stage may be running.
func (g *generation) next(s *supervisor, p *policy.Policy) *generation {
	if p == g.built {
		return g
	}
	next := newGeneration(s, p)
	for name := range g.reporters {
		if next.reporters[name] == nil {
			s.metrics.Lag.DeleteLabelValues(name)
		}
	}
	s.health.forgetActivities()
	return next
}

// inForce returns the policy that the stages should go by.
func (g *generation) inForce() *policy.Policy { return g.latest.Load() }

// follow hands the stages each new policy, until one has another shape or ctx ends.
func (g *generation) follow(ctx context.Context, config policy.Kafka, current *policy.Current) error {
	built := shapeOf(config, g.built)
	for {
		p, replaced := current.Watch()
		if !reflect.DeepEqual(shapeOf(config, p), built) {
			return errReshaped
		}
		g.latest.Store(p)
		select {
		case <-replaced:
		case <-ctx.Done():
			return nil
		}
	}
}

// A stagePolicy is the one policy that a stage sees. It changes only when the stage calls refresh, and always
// has the shape that the stage was built on. It is for one goroutine.
type stagePolicy struct {
	*policy.Policy
	inForce func() *policy.Policy
}

// refresh takes up the policy in force, and reports whether that is another.
func (p *stagePolicy) refresh() (changed bool) {
	before := p.Policy
	p.Policy = p.inForce()
	return p.Policy != before
}
