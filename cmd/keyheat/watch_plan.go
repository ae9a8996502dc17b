package main

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/keyheat/keyheat/internal/policy"
)

// A watchPlan is what the first policy settles, whatever sources a later one has.
type watchPlan struct {
	several bool
	// flagged is the source that the flags describe: the only one, or else the one that reads the log, if any does.
	flagged string
	skipped []string // those that need Kafka
}

// start makes the plan, and returns the policy with only the sources that are watched.
func (f *watchFlags) start() (*policy.Policy, error) {
	p, err := f.input.loadPolicy()
	if err != nil {
		return nil, err
	}
	if f.namesOneSource() {
		var source *policy.Source
		if source, err = p.Source(f.input.source); err != nil {
			return nil, usageError{err}
		}
		f.plan.flagged = source.Name
	} else if f.plan, err = f.planFor(p.Sources); err != nil {
		return nil, err
	}
	return p, f.narrow(p)
}

func (f *watchFlags) namesOneSource() bool { return f.input.source != "" || f.input.store.url != "" }

func (f *watchFlags) planFor(sources []*policy.Source) (plan watchPlan, err error) {
	var watched []*policy.Source
	for _, source := range sources {
		if watchesTopic(source) {
			plan.skipped = append(plan.skipped, source.Name)
		} else {
			watched = append(watched, source)
		}
	}
	switch len(watched) {
	case 0: // it is refused, unless --format makes a log of it
		return watchPlan{flagged: plan.skipped[0], skipped: plan.skipped[1:]}, nil
	case 1:
		plan.flagged = watched[0].Name
		return plan, nil
	}
	plan.several, plan.flagged = true, logReader(watched)
	switch {
	case plan.flagged == "" && (f.input.describeLog() || f.metrics != ""):
		err = usagef("the format flags and --metrics are for the source that reads a log, and every source is collected: choose one with --source")
	case f.input.store.monitor != "" && !slices.ContainsFunc(watched, collectsRedis):
		err = usagef("--monitor needs a source that collects from Redis")
	}
	return plan, err
}

// logReader names the first source with access settings, or else the first that is not collected.
func logReader(sources []*policy.Source) (name string) {
	for _, source := range sources {
		switch {
		case source.Collected():
		case !reflect.ValueOf(source.Access).IsZero():
			return source.Name
		default:
			name = cmp.Or(name, source.Name)
		}
	}
	return name
}

func collectsRedis(source *policy.Source) bool {
	return source.Collected() && source.Collect.Store() == policy.Redis
}

// load reads the policy again.
func (f *watchFlags) load() (*policy.Policy, error) {
	p, err := f.input.loadPolicy()
	if err != nil {
		return nil, err
	}
	return p, f.narrow(p)
}

// narrow leaves a policy the sources that would be watched, with the flags applied to them.
func (f *watchFlags) narrow(p *policy.Policy) (err error) {
	p.Sources = slices.DeleteFunc(p.Sources, func(source *policy.Source) bool {
		return source.Name != f.plan.flagged && (f.namesOneSource() || watchesTopic(source))
	})
	for _, source := range p.Sources {
		switch flagged := source.Name == f.plan.flagged; {
		case flagged && !f.plan.several:
			err = f.input.apply(source)
		case flagged:
			err = f.input.applyFormat(source)
		case f.input.store.monitor != "" && collectsRedis(source):
			err = f.input.store.apply(source)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
