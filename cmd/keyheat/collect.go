package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/collect/stores"
	"github.com/keyheat/keyheat/internal/policy"
)

// storeFlags name a store on the command line. They override the policy's source.
type storeFlags struct {
	url     string
	monitor string
}

func (f *storeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.monitor, "monitor", "",
		"sample Redis or Valkey with short bursts of MONITOR: true, false, or by default auto, for only while harm has no culprit")
	cmd.Flags().Lookup("monitor").NoOptDefVal = policy.MonitorAlways.String()
}

func isURL(argument string) bool { return strings.Contains(argument, "://") }

func (f *storeFlags) apply(source *policy.Source) error {
	if f.url == "" && !source.Collected() {
		return usagef("--monitor needs a redis:// URL")
	}
	config := *cmp.Or(source.Collect, &policy.Collect{})
	config.URL = cmp.Or(f.url, config.URL)
	if err := config.Monitor.Set(cmp.Or(f.monitor, config.Monitor.String())); err != nil {
		return usagef("--monitor: %v", err)
	}
	if err := source.CollectFrom(config); err != nil {
		return usageError{err}
	}
	return nil
}

// sourceName is for where there is no policy file.
func (f *storeFlags) sourceName() string { return policy.Collect{URL: f.url}.Store() }

func collectorOf(source *policy.Source) (collect.Collector, error) {
	collector, err := stores.New(source.Collect)
	if err != nil {
		return nil, usageError{fmt.Errorf("source %s: %w", source.Name, err)}
	}
	return collector, nil
}

// vetCollectors finds what only a store's driver can tell of its settings.
func vetCollectors(p *policy.Policy) error {
	for _, source := range p.Sources {
		if !source.Collected() {
			continue
		}
		if _, err := collectorOf(source); err != nil {
			return err
		}
	}
	return nil
}
