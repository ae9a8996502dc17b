package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/command/top"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
)

type topFlags struct {
	input   inputFlags
	output  outputFlag
	by, of  string
	length  time.Duration
	options top.Options
}

func topCommand() *cobra.Command {
	var f topFlags
	cmd := &cobra.Command{
		Use:   "top FILE... | URL",
		Short: "List the heaviest keys or groups in logs, Redis or PostgreSQL",
		Long: "List the heaviest keys or groups in logs, of the whole input unless --window is given.\nFiles may be gzip or zstd, and - is standard input.\n" +
			"A store at a URL, or in the policy's collect, is sampled for a few seconds. It is ranked by time, or with --monitor by requests.",
		Example: `  keyheat top access.log
  keyheat top --by bytes -n 20 --window 10s access.log.1.gz access.log
  keyheat top --by time --of family access.log
  keyheat top --field key=request.uri --output json app.jsonl
  keyheat top redis://127.0.0.1:6379`,
		RunE: f.run,
	}
	f.input.register(cmd)
	f.input.store.register(cmd)
	f.output.register(cmd)
	var measures []string
	for _, m := range measure.All {
		measures = append(measures, m.String())
	}
	choiceFlag(cmd, &f.by, "by", measure.Requests.String(), "what to rank by", measures...)
	choiceFlag(cmd, &f.of, "of", top.Keys.String(), "what to rank", top.SubjectNames()...)
	cmd.Flags().IntVarP(&f.options.N, "number", "n", 10, "how many to list")
	cmd.Flags().DurationVar(&f.options.Window, "window", 0, "list each window of this length, such as 10s")
	cmd.Flags().DurationVar(&f.length, "for", 5*time.Second, "how long to sample a store")
	return cmd
}

func (f *topFlags) run(cmd *cobra.Command, files []string) error {
	if slices.ContainsFunc(files, isURL) {
		if len(files) > 1 {
			return usagef("name files, or one URL")
		}
		f.input.store.url, files = files[0], nil
	}
	if len(files) == 0 && f.input.store.url == "" && f.input.config == "" {
		return needFiles(files)
	}
	p, source, err := f.input.load()
	if err != nil {
		return err
	}
	o := &f.options
	o.By, _ = measure.Parse(f.by)
	o.Of = top.Subject(slices.Index(top.SubjectNames(), f.of))
	o.Families.Patterns, o.JSON = source.Families, f.output.json()
	if err := o.Validate(); err != nil {
		return usageError{err}
	}
	if len(files) == 0 && source.Collected() {
		return f.sampleStore(cmd, p, source)
	}
	if err := needFiles(files); err != nil {
		return err
	}
	return f.readFiles(cmd, p, source, files)
}

func (f *topFlags) readFiles(cmd *cobra.Command, p *policy.Policy, source *policy.Source, files []string) error {
	o := f.options
	o.HorizonOf, o.Warnings = source.HorizonOf, cmd.ErrOrStderr()
	o.Placer = place.NewPlacer(source, p.Secret())
	if source.Store == policy.RedisCluster {
		cluster := top.NewCluster(source, o.Placer)
		o.Placer, o.Locate = cluster, cluster.Locate
	}
	reading := logfile.Options{Config: source.Access.Config, Stdin: cmd.InOrStdin(), Progress: os.Stderr}
	if o.Window > 0 {
		reading.Horizon, reading.HorizonOf = source.Horizon, source.HorizonOf
	}
	log, err := logfile.Open(cmd.Context(), files, reading)
	if err != nil {
		return err
	}
	defer log.Close()
	err = top.Run(log, o, cmd.OutOrStdout())
	fmt.Fprint(cmd.ErrOrStderr(), log.Counts().Report())
	return err
}

func (f *topFlags) sampleStore(cmd *cobra.Command, p *policy.Policy, source *policy.Source) error {
	if f.length < collect.Period {
		return usagef("--for must be at least %v, which one poll takes", collect.Period)
	}
	collector, err := collectorOf(source)
	if err != nil {
		return err
	}
	survey, err := collector.Survey(cmd.Context())
	if err != nil {
		return err
	}
	fmt.Fprint(cmd.ErrOrStderr(), survey)
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	log := top.Sample(ctx, collector, place.NewPlacer(source, p.Secret()), f.length)
	o := f.options
	o.Horizon, o.Locate = 2*collect.Period, log.Locate
	if !cmd.Flags().Changed("by") && source.Collect.Monitor != policy.MonitorAlways {
		o.By = measure.Time
	}
	return top.Run(log, o, cmd.OutOrStdout())
}

func needFiles(files []string) error {
	if len(files) == 0 {
		return usagef("name at least one file, or - for standard input")
	}
	return nil
}
