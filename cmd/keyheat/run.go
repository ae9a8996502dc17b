package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/keyheat/keyheat/internal/command/reload"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/telemetry"
)

type runFlags struct {
	console        console
	config, listen string
	logs           logFlags
}

func runCommand(console console) *cobra.Command {
	f := runFlags{console: console}
	cmd := &cobra.Command{
		Use:   "run --config FILE",
		Short: "Run one replica of the consumer group",
		Long: "Run one replica of the consumer group. Start more with the same policy to share the work.\n" +
			"It reloads the policy when the file changes, and on SIGHUP.",
		Example: "  keyheat run --config keyheat.yaml",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	configFlag(cmd, &f.config, true)
	listenFlag(cmd, &f.listen)
	f.logs.register(cmd, "info", "json")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, _ []string) (err error) {
	hangups := catchHangups()
	p, err := f.load()
	if err != nil {
		return usageError{err}
	}
	metrics := telemetry.New()
	live := f.console.live(f.logs, metrics)
	running, stop := context.WithCancel(cmd.Context())
	defer func() {
		stop() // a replica that fails must exit, whether or not its log is read
		err = errors.Join(err, live.close(running))
	}()
	log := live.log
	options := newOptions(p, f.listen, metrics, log)
	replica, err := newReplica(&options)
	if err != nil {
		return usageError{err}
	}
	reloader := reload.New(reload.Options{
		Path: f.config, Policy: options.Policy, Load: f.load, Vet: replica.Vet, Fixed: append(fixedForServing(f.listen), "kafka"), Metrics: metrics, Log: log,
	})
	options.Reload = reloader.Status
	server, err := listen(options, false)
	if err != nil {
		return err
	}
	replica.StatusURL = server.SharedURL()
	log.Info("started", "version", version(), "url", server.URL(), "policy", p.Hash)
	defer log.Info("stopped")
	group, ctx := errgroup.WithContext(running)
	warnOfEachPolicy(ctx, options, server)
	go reloader.Run(ctx, hangups)
	defer startButtons(ctx, options)()
	group.Go(func() error { return server.Run(ctx) })
	group.Go(func() error { return replica.Run(ctx) })
	return group.Wait()
}

func (f *runFlags) load() (*policy.Policy, error) {
	p, err := policy.Load(f.config)
	if err != nil {
		return nil, err
	}
	return p, errors.Join(p.ValidateForKafka(), vetCollectors(p))
}
