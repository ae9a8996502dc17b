package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/command/reload"
	"github.com/keyheat/keyheat/internal/command/watch"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/grouping"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/web"
)

type watchFlags struct {
	console console
	input   inputFlags
	output  outputFlag
	logs    logFlags
	listen  string
	metrics string
	plan    watchPlan
}

func watchCommand(console console) *cobra.Command {
	f := watchFlags{console: console}
	cmd := &cobra.Command{
		Use:   "watch [URL]",
		Short: "Detect, alert and serve HTTP from a live log, Redis or PostgreSQL, with no Kafka",
		Long: "Detect, alert and serve HTTP, with no Kafka. It watches the store at a URL, or else each of the policy's sources, or the one in --source.\n" +
			"A source with collect is polled, and any other takes POST /api/v1/records. Standard input, the format flags and --metrics\n" +
			"go to the first source with access settings, or else to the first that is not collected.\n" +
			"With one source, watch ends when its piped log does. With several, or with a policy and nothing piped, it goes on.",
		Example: `  tail -F access.log | keyheat watch
  tail -F access.log | keyheat watch --config keyheat.yaml
  keyheat watch redis://127.0.0.1:6379
  keyheat watch postgres://keyheat@127.0.0.1/shop --config keyheat.yaml`,
		Args: noneOrURL,
		RunE: f.run,
	}
	f.input.register(cmd)
	f.input.store.register(cmd)
	f.output.register(cmd)
	f.logs.register(cmd, "warn", "text")
	listenFlag(cmd, &f.listen)
	cmd.Flags().StringVar(&f.metrics, "metrics", "", "a `file` or pipe of partition metrics, which is followed as it grows")
	return cmd
}

// noneOrURL never repeats an argument, which may hold a password.
func noneOrURL(_ *cobra.Command, arguments []string) error {
	if len(arguments) > 1 || (len(arguments) == 1 && !isURL(arguments[0])) {
		return usagef("watch takes one URL, such as redis://HOST, or reads standard input: tail -F FILE | keyheat watch")
	}
	return nil
}

func (f *watchFlags) run(cmd *cobra.Command, arguments []string) (err error) {
	f.input.store.url = cmp.Or(arguments...)
	var hangups <-chan os.Signal
	if f.input.config != "" { // with nothing to reload, a hangup is the terminal's
		hangups = catchHangups()
	}
	p, err := f.start()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	metrics := telemetry.New()
	live := f.console.live(f.logs, metrics)
	defer func() { err = errors.Join(err, live.close(cmd.Context())) }()

	log, show := live.log, live.printer(f.output)
	options := newOptions(p, f.listen, metrics, log)
	var deliver func(alert.Incident) // once the page has an address for alerts to link to
	var relater grouping.Relater
	watchers := watch.NewSet(p, metrics, log, watch.Setup{
		Board: options.Board, History: options.History,
		Emit: func(in alert.Incident) error {
			deliver(in)
			return show(relater.Relate(options.Policy.Get(), in))
		},
	})
	inputs, err := f.openInputs(ctx, p, watchers, cmd.InOrStdin(), live.err)
	if err != nil {
		return err
	}
	options.Post = watchers.Post
	options.Changes = changeHook(options.Policy, watchers.AddChange, log)
	if f.input.config != "" {
		reloader := f.followPolicy(ctx, options, watchers)
		options.Reload = reloader.Status
		go reloader.Run(ctx, hangups)
	}
	server, err := listen(options, f.input.config == "" && f.listen == "")
	if err != nil {
		return err
	}
	warnOfEachPolicy(ctx, options, server)
	defer startButtons(ctx, options)()
	deliver, finishDeliveries := startSinks(ctx, notify.Setup{Policy: options.Policy, Decisions: options.Decisions, Metrics: metrics, Log: log, StatusURL: server.SharedURL()})
	defer finishDeliveries()
	if f.metrics != "" {
		err := watchers.Of(f.plan.flagged).FollowMetrics(ctx, f.metrics)
		if err != nil {
			return err
		}
	}
	go func() {
		if err := server.Run(ctx); err != nil {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	fmt.Fprintf(live.err, "Watching %s. Status page: %s\n", inputs, server.URL())
	return inputs.run(ctx)
}

// followPolicy has the watchers and the on-call decisions take up each policy that the reloader accepts.
func (f *watchFlags) followPolicy(ctx context.Context, o web.Options, watchers *watch.Set) *reload.Reloader {
	record := func(p, before *policy.Policy) {
		entry, isNew := o.Decisions.Accept(p, before, time.Now())
		if !isNew {
			return
		}
		o.Decisions.Add(entry)
		if change, matters := entry.Policy.Change(); matters {
			_ = watchers.AddChange(ctx, change) // one among thousands at once would explain nothing
		}
	}
	record(o.Policy.Get(), nil)
	onReload(ctx, o.Policy, func(p, before *policy.Policy) {
		watchers.Retune(p)
		record(p, before)
	})
	fixed := append(fixedForServing(f.listen), "detect.window")
	for _, source := range o.Policy.Get().Sources {
		at := policy.SourcePath(source.Name)
		fixed = append(fixed, at+".window", at+".detect.window", at+".access", at+".collect", at+".metrics")
	}
	return reload.New(reload.Options{Path: f.input.config, Policy: o.Policy, Load: f.load, Fixed: fixed, FixedSources: true, Metrics: o.Metrics, Log: o.Log})
}

// startSinks runs the dispatchers. finish lets them deliver what is pending.
func startSinks(ctx context.Context, setup notify.Setup) (deliver func(alert.Incident), finish func()) {
	var running sync.WaitGroup
	queues := make([]chan alert.Incident, len(sink.Names))
	for i, name := range sink.Names { // all of them, since a reload may turn one on
		dispatcher := notify.New(name, setup)
		queues[i] = make(chan alert.Incident)
		running.Go(func() { dispatcher.Run(ctx, queues[i]) })
	}
	deliver = func(in alert.Incident) {
		for _, queue := range queues {
			select {
			case queue <- in:
			case <-ctx.Done():
			}
		}
	}
	return deliver, func() {
		for _, queue := range queues {
			close(queue)
		}
		running.Wait()
	}
}
